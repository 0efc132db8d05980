//! `ringbus types`: a row for each type that a channel holds, printed as the server sends it.

use crate::args::{Patterns, Target};
use crate::outcome::{Outcome, Result};
use crate::output::Column::{Left, Right};
use crate::output::{Listing, to_the_second};

const AFTER_HELP: &str = "\
Examples:
  ringbus types
  ringbus types '^pick\\.' --json";

/// List the types that a channel holds, with the count, bytes, oldest and newest of each
#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    #[command(flatten)]
    patterns: Patterns,

    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, target: &Target) -> Result<Outcome> {
    let selection = args.patterns.selection()?;
    let types = target.channel()?.types(selection)?;
    let columns = [Left("TYPE"), Right("COUNT"), Right("BYTES"), Left("OLDEST"), Left("NEWEST")];
    Listing::new(args.json, columns)?.show(types, |summary| {
        [
            summary.type_name,
            summary.count.to_string(),
            summary.bytes.to_string(),
            to_the_second(summary.oldest_time),
            to_the_second(summary.newest_time),
        ]
    })?;
    Ok(Outcome::Complete)
}
