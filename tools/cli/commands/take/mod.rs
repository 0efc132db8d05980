//! `ringbus take`: works for named subscribers, by printing their messages or running a command.
//!
//! [`watch`] waits for work and says when to end, and [`handover`] sees one batch out.

mod exec;
mod handover;
mod watch;

use std::ffi::OsString;
use std::time::{Duration, Instant};

use ringbus::MAX_IN_FLIGHT;
use ringbus::server::duration;

use crate::args::{Target, subscriber_name};
use crate::outcome::{Failure, Outcome, Result};
use crate::output::{Format, Printer};
use handover::{Handover, Printout};
use watch::Watch;

/// How long it waits for a message, or for room in the output, before it looks for signals.
const IDLE_WAIT: Duration = Duration::from_millis(200);
/// Batches grow while they go out within this time, and shrink when they do not. So a slow
/// output does not sit on messages that other workers could take.
const BATCH_TIME: Duration = Duration::from_millis(100);
const FIRST_BATCH: usize = 64;

const AFTER_HELP: &str = "\
Examples:
  ringbus take archiver --format raw >> all.log
  ringbus take pager mail --count 1 --timeout 30s --format jsonl
  ringbus take pager --browse --timeout 0s
  ringbus take pager --exec 'logger -t \"$RINGBUS_TYPE\"'

A message is acknowledged once it is written: for a file, synced, and for a pipe, read by the
program at its other end. Use --exec for work that can fail.";

/// Take a subscriber's messages: print them or run a command, and acknowledge them
#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The subscribers to take from, in turns
    #[arg(value_name = "NAME", required = true, value_parser = subscriber_name)]
    names: Vec<String>,

    /// End after N messages
    #[arg(long, value_name = "N")]
    count: Option<u64>,

    /// End after this long without a message; 0s takes only what is there
    #[arg(long, value_name = "D", value_parser = duration)]
    timeout: Option<Duration>,

    /// Only look, and leave the messages to be taken
    #[arg(long)]
    browse: bool,

    /// How to print each message
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Text)]
    format: Format,

    /// Run this shell command for each message, in place of printing it
    ///
    /// It gets the payload on standard input, and RINGBUS_TYPE, RINGBUS_SEQ and more in its
    /// environment. Exit code 0 acknowledges, 65 and 67 reject, and any other has it tried again.
    #[arg(long, value_name = "CMD", conflicts_with_all = ["browse", "format"])]
    exec: Option<OsString>,

    /// Kill a command that runs for longer than this [default: 30s]
    #[arg(long, value_name = "D", value_parser = duration, requires = "exec")]
    exec_timeout: Option<Duration>,
}

pub fn run(mut args: Args, target: &Target) -> Result<Outcome> {
    args.names.sort();
    args.names.dedup();
    let channel = target.channel()?;
    let workers = args.names.iter().map(|name| channel.subscriber(name));
    let watch = Watch::new(workers.collect::<ringbus::Result<_>>()?, args.timeout)?;
    match &args.exec {
        Some(script) => exec::run(script, &args, &channel, watch),
        None => print(&args, watch),
    }
}

fn print(args: &Args, mut watch: Watch) -> Result<Outcome> {
    let mut printout = Printout::new(Printer::new(args.format));
    let (mut left, mut batch, mut gaps) = (args.count.unwrap_or(u64::MAX), FIRST_BATCH, 0);
    while left > 0 {
        let most = left.min(batch as u64) as usize;
        let found = if args.browse {
            watch.in_turns_until(|_, worker, wait| {
                Ok(Some(worker.browse(most, wait)?).filter(|taken| !taken.is_empty()))
            })
        } else {
            watch.until(|group, wait| group.take(most, wait))
        };
        let Some((index, taken)) = found? else { break };
        let started = Instant::now();
        gaps += printout.fill(&taken, &args.names[index])?;
        match Handover::new(&mut printout, &mut watch, (!args.browse).then_some(index)).run() {
            Err(Failure::ClosedPipe) => break,
            other => other?,
        }
        left = left.saturating_sub(taken.len() as u64);
        batch = if started.elapsed() < BATCH_TIME { 2 * batch } else { taken.len() / 4 };
        batch = batch.clamp(1, MAX_IN_FLIGHT);
    }
    Ok(Outcome::after_losses(gaps))
}
