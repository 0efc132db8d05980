//! `ringbus take`: works for named subscribers, by printing their messages.
//!
//! This file takes batches and decides when to end. [`handover`] sees one batch out.

mod handover;

use std::time::{Duration, Instant};

use ringbus::server::duration;
use ringbus::{Channel, MAX_IN_FLIGHT, SubscriberGroup, Taken, Wait};

use crate::args::{Target, subscriber_name};
use crate::outage::{OUTAGE_LIMIT, Outage};
use crate::outcome::{Failure, Outcome, Result};
use crate::output::{Format, Output, Printer};
use crate::signals::Interrupt;
use handover::{Handover, Printout};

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

A message is acknowledged once it is written, and for a file, synced. What a pipe has taken counts
as written, so use --count and not `head`.";

/// Take a subscriber's messages: print them, and acknowledge them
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
}

pub fn run(mut args: Args, target: &Target) -> Result<Outcome> {
    args.names.sort();
    args.names.dedup();
    let mut taker = Taker::new(&target.channel()?, &args)?;
    match taker.run() {
        Ok(()) | Err(Failure::ClosedPipe) => Ok(Outcome::after_losses(taker.gaps)),
        Err(failure) => Err(failure),
    }
}

struct Taker<'a> {
    args: &'a Args,
    group: SubscriberGroup,
    printout: Printout,
    output: Output,
    interrupt: Interrupt,
    outage: Outage,
    /// Which subscriber was browsed last.
    turn: usize,
    gaps: u64,
}

impl<'a> Taker<'a> {
    fn new(channel: &Channel, args: &'a Args) -> Result<Self> {
        let interrupt = Interrupt::watch()?;
        let workers = args.names.iter().map(|name| channel.subscriber(name));
        Ok(Self {
            args,
            group: SubscriberGroup::new(workers.collect::<ringbus::Result<Vec<_>>>()?),
            printout: Printout::new(Printer::new(args.format)),
            output: Output::stdout()?,
            interrupt,
            outage: Outage::new(args.timeout.map(|timeout| timeout.max(OUTAGE_LIMIT))),
            turn: 0,
            gaps: 0,
        })
    }

    fn run(&mut self) -> Result<()> {
        let (mut left, mut batch) = (self.args.count.unwrap_or(u64::MAX), FIRST_BATCH);
        while left > 0
            && let Some((index, taken)) = self.next(left.min(batch as u64) as usize)?
        {
            let started = Instant::now();
            self.gaps += self.printout.fill(&taken, &self.args.names[index])?;
            Handover::new(
                &mut self.printout,
                &mut self.output,
                (!self.args.browse).then(|| &mut self.group.subscribers()[index]),
                &self.interrupt,
                &mut self.outage,
            )
            .run()?;
            left = left.saturating_sub(taken.len() as u64);
            batch = if started.elapsed() < BATCH_TIME { 2 * batch } else { taken.len() / 4 };
            batch = batch.clamp(1, MAX_IN_FLIGHT);
        }
        Ok(())
    }

    /// The next batch and its subscriber's index, or `None` if it is time to end.
    fn next(&mut self, most: usize) -> Result<Option<(usize, Taken)>> {
        let (started, mut wait) = (Instant::now(), Duration::ZERO);
        while !self.interrupt.is_raised() && !self.output.is_closed() {
            let is_last_look = self.args.timeout.is_some_and(|limit| started.elapsed() >= limit);
            let found = if self.args.browse {
                self.browse(most, wait)
            } else {
                self.group.take(most, wait)
            }?;
            let cause = self.group.subscribers().iter().find_map(|worker| worker.outage());
            self.outage.watch(cause)?;
            // Only the server can say that there is nothing.
            if found.is_some() || is_last_look && cause.is_none() {
                return Ok(found);
            }
            let timeout = self.args.timeout.filter(|_| cause.is_none()).unwrap_or(Duration::MAX);
            wait = timeout.saturating_sub(started.elapsed()).min(IDLE_WAIT);
        }
        Ok(None)
    }

    /// Looks at each subscriber in turn, and waits on the last.
    fn browse(&mut self, most: usize, wait: Duration) -> ringbus::Result<Option<(usize, Taken)>> {
        let workers = self.group.subscribers();
        for still_to_come in (0..workers.len()).rev() {
            self.turn = (self.turn + 1) % workers.len();
            let wait = if still_to_come == 0 { wait.into() } else { Wait::No };
            let taken = workers[self.turn].browse(most, wait)?;
            if !taken.is_empty() {
                return Ok(Some((self.turn, taken)));
            }
        }
        Ok(None)
    }
}
