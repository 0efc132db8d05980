//! Compares ringbus with its peers. Start it with `benches/compare/run`.
//!
//! - [`rows`] says what is compared; the `workloads` crate, how each figure is measured.
//! - A [`run`] is two processes of one contestant, with whatever [`services`] that contestant needs
//!   started afresh. On shared memory they are pinned to a core each. Over TCP a server works as
//!   hard as they do, so nothing is pinned.
//! - A [`contest`] alternates the contestants, and of pinned runs keeps those that found the
//!   [`machine`] in the same state.
//! - A row's [`score`] is each side's best configuration, by the median of its runs.

mod contest;
mod load;
mod loopback;
mod machine;
mod plot;
mod process;
mod report;
mod rows;
mod run;
mod score;
mod services;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use clap::builder::PossibleValuesParser;

use crate::contest::Contest;
use crate::machine::Cores;
use crate::rows::{ROWS, Row};
use crate::score::Score;
use crate::services::Site;

/// Compares ringbus with its peers. Nothing else should be running.
#[derive(Parser)]
#[command(override_usage = "benches/compare/run [--json] [--plot FILE] [ROW]...")]
struct Arguments {
    /// Print one JSON object a row instead of a table
    #[arg(long)]
    json: bool,
    /// Also draw the ratios in this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// The rows to measure [default: all]
    #[arg(value_name = "ROW", value_parser = PossibleValuesParser::new(ROWS.iter().map(|row| row.name)))]
    rows: Vec<String>,
    #[arg(long, hide = true)]
    ringbus: PathBuf,
    #[arg(long, hide = true)]
    memory_dir: PathBuf,
    #[arg(long, hide = true)]
    disk_dir: PathBuf,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let wanted =
        |row: &&Row| arguments.rows.is_empty() || arguments.rows.contains(&row.name.into());
    let rows: Vec<&Row> = ROWS.iter().filter(wanted).collect();
    let site = Site {
        cores: Cores::first_two()?,
        ringbus: arguments.ringbus,
        memory_dir: arguments.memory_dir,
        disk_dir: arguments.disk_dir,
    };

    let mut scores = Vec::new();
    let mut failed = Vec::new();
    for contest in Contest::covering(&rows) {
        // One failure should not cost the rest of the table.
        match contest.hold(&site) {
            Ok(results) => {
                for row in &contest.rows {
                    scores.push(Score::new(row, &results)?);
                }
            }
            Err(error) => {
                eprintln!("error: {error:#}");
                failed.extend(contest.rows.iter().map(|row| row.name));
            }
        }
    }
    scores.sort_by_key(|score| rows.iter().position(|row| row.name == score.row.name));

    if arguments.json {
        report::print_json(&scores)?;
    } else {
        report::print_table(&scores, &machine::limits(site.cores)?);
    }
    if let Some(file) = &arguments.plot {
        plot::draw(&scores, file)?;
    }
    ensure!(failed.is_empty(), "not measured: {}", failed.join(", "));
    Ok(())
}
