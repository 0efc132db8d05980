//! Output: results on standard output, as a table or as JSON, and progress on standard error.

use anyhow::Result;
use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;
use workloads::{Outcome, Setup};

use crate::contest::{HOP_TOLERANCE, RUNS_WANTED};
use crate::machine::Limits;
use crate::rows::Target;
use crate::run::Run;
use crate::score::{Best, Metric, Score, median};

#[derive(Serialize)]
struct JsonRow {
    row: &'static str,
    ringbus: f64,
    peer: Option<f64>,
    unit: &'static str,
    ratio: Option<f64>,
}

pub fn print_json(scores: &[Score]) -> Result<()> {
    let rounded = |best: &Best| (best.value * 100.0).round() / 100.0;
    for score in scores {
        let row = JsonRow {
            row: score.row.name,
            ringbus: rounded(&score.ringbus),
            peer: score.peer.as_ref().map(rounded),
            unit: score.row.metric.unit(),
            ratio: score.ratio(),
        };
        println!("{}", serde_json::to_string(&row)?);
    }
    Ok(())
}

pub fn print_table(scores: &[Score], limits: &Limits) {
    let mut table = Table::new();
    table.load_preset(presets::ASCII_MARKDOWN);
    table.set_header([
        "row",
        "ringbus",
        "peer",
        "ratio",
        "target",
        "hop",
        "ringbus's best",
        "peer's best",
    ]);
    table.add_rows(scores.iter().map(cells));
    for figures in table.column_iter_mut().skip(1).take(5) {
        figures.set_cell_alignment(CellAlignment::Right);
    }
    println!("{table}\n");
    println!(
        "Medians of {RUNS_WANTED} runs, which on shared memory saw the same hop. A ratio above 1 favours ringbus."
    );
    println!(
        "Latencies are one way: half a ping-pong in the spin rows, clock-stamped in the others."
    );
    println!(
        "Between these two cores: cache-line hop {}, memcpy {:.1} GB/s.",
        time(limits.hop_ns),
        limits.copy_bytes_per_second / 1e9,
    );
    println!(
        "Bare loopback TCP: round trip {}, {:.1} GB/s.",
        time(limits.tcp_round_trip_ns),
        limits.tcp_bytes_per_second / 1e9,
    );
}

fn cells(score: &Score) -> [String; 8] {
    let metric = score.row.metric;
    let figure = |best: &Best| quantity(metric, best.value);
    let target = score.row.target.map(|target| {
        let (is_met, target) = match target {
            Target::Ratio(least) => (score.ratio() >= Some(least), least.to_string()),
            Target::Over(least) => (score.ringbus.value > least, quantity(metric, least)),
            Target::Under(limit) => (score.ringbus.value < limit, quantity(metric, limit)),
        };
        format!("{} {target}", if is_met { "met" } else { "short of" })
    });
    [
        score.row.name.to_owned(),
        figure(&score.ringbus),
        score.peer.as_ref().map(figure).unwrap_or_default(),
        score.ratio().map(|ratio| format!("{ratio:.2}")).unwrap_or_default(),
        target.unwrap_or_default(),
        hops(&score.hops_ns),
        winner(&score.ringbus),
        score.peer.as_ref().map(winner).unwrap_or_default(),
    ]
}

/// One figure if the hops were all the same, and otherwise their range.
fn hops(hops_ns: &[f64]) -> String {
    let least = hops_ns.iter().copied().fold(f64::INFINITY, f64::min);
    let most = hops_ns.iter().copied().fold(0.0, f64::max);
    if most <= least * HOP_TOLERANCE {
        time(median(hops_ns.to_vec()))
    } else {
        format!("{} to {}", time(least), time(most))
    }
}

fn winner(best: &Best) -> String {
    match best.runs {
        RUNS_WANTED => best.setup.to_string(),
        runs => format!("{} ({runs} of {RUNS_WANTED} runs)", best.setup),
    }
}

pub fn progress(setup: Setup, run: &Run) {
    let figures = match run.outcome {
        Outcome::Rate { messages_per_second } => rate(messages_per_second),
        Outcome::Latency { p50_ns, p999_ns } => {
            format!("p50 {}, p99.9 {}", time(p50_ns), time(p999_ns))
        }
        Outcome::ServerLoad { core_percent, memory_mib } => {
            let cpu = quantity(Metric::ServerCpu, core_percent);
            format!("{cpu}, {}", quantity(Metric::ServerMemory, memory_mib))
        }
    };
    let [before, after] = run.hops_ns.map(time);
    eprintln!("  {:46}{figures:32}hop {before}, then {after}", setup.to_string());
}

fn quantity(metric: Metric, value: f64) -> String {
    match metric {
        Metric::Rate | Metric::Scanned => rate(value),
        Metric::P50 | Metric::P999 => time(value),
        Metric::ServerCpu => format!("{value:.2}%"),
        Metric::ServerMemory => format!("{value:.1} MiB"),
    }
}

fn rate(messages_per_second: f64) -> String {
    match messages_per_second {
        ..1e6 => format!("{:.1} k msg/s", messages_per_second / 1e3),
        _ => format!("{:.2} M msg/s", messages_per_second / 1e6),
    }
}

fn time(ns: f64) -> String {
    match ns {
        ..1e3 => format!("{ns:.0} ns"),
        ..1e6 => format!("{:.1} µs", ns / 1e3),
        _ => format!("{:.1} ms", ns / 1e6),
    }
}
