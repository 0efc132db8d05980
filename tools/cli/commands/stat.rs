//! `ringbus stat`: a channel's health and extent. Ill health is shown, and is not a failure.

use std::time::Duration;

use crate::args::Target;
use crate::outcome::{Outcome, Result};
use crate::output::{facts, to_the_second};

const AFTER_HELP: &str = "\
Examples:
  ringbus stat
  ringbus stat --json | jq -e .healthy

The exit code is 0 when the server answers, whether the channel is healthy or not.";

/// Show what a channel holds, and whether it is healthy
#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, target: &Target) -> Result<Outcome> {
    let status = target.channel()?.status()?;
    let health = status.problem.as_ref().map(|problem| format!("UNHEALTHY: {problem}"));
    let (server, started) = (&status.server, to_the_second(status.server.started));
    let mut lines = vec![
        ("channel", status.channel.clone()),
        ("health", health.unwrap_or_else(|| "healthy".to_owned())),
    ];
    lines.extend(status.ring.iter().flat_map(facts::of_ring));
    lines.extend([
        ("publishers", status.publishers.to_string()),
        ("readers", status.readers.to_string()),
        ("flush interval", format!("{:?}", Duration::from_millis(status.flush_interval_ms))),
        ("server", format!("ringbus {}, pid {}, since {started}", server.version, server.pid)),
    ]);
    for (name, addresses) in
        [("listening", &server.listening), ("datalink", &server.datalink), ("http", &server.http)]
    {
        lines.extend(addresses.iter().map(|address| (name, address.to_string())));
    }
    facts::show(args.json, &status, lines)?;
    Ok(Outcome::Complete)
}
