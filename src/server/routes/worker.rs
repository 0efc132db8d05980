//! Gathers a batch, has a courier deliver it, and settles each message as that turns out.
//!
//! Every message that a worker holds has its lease renewed until it is settled or released.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::courier::{Attempt, Depot, Down, Trip};
use super::parcel::Origin;
use super::verdicts::Verdicts;
use crate::client::{Outcome, Subscriber};
use crate::error::{Context, ErrorKind, Result, error};
use crate::message::{Gap, Message, Taken};

/// How long a running delivery may go on once its route is told to stop.
pub const GRACE: Duration = Duration::from_secs(10);
/// How often a waiting worker looks whether it should stop.
pub const TICK: Duration = Duration::from_millis(250);
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// A batch takes no more once it has this size.
const BATCH_BYTES: usize = 16 << 20;

pub fn check_timeout(timeout: Duration) -> Result<Duration> {
    if (Duration::from_millis(1)..=Duration::from_hours(24)).contains(&timeout) {
        return Ok(timeout);
    }
    Err(error!(InvalidInput, "invalid timeout {timeout:?}: it may be from 1 ms to a day"))
}

/// What a route has met.
#[derive(Clone, Copy, Debug)]
pub enum Report<'a> {
    /// A try has ended, and the server has been told.
    Tried {
        /// The message.
        message: Message<'a>,
        /// How often it has been taken, including this time.
        tries: u32,
        /// What came of it.
        outcome: &'a Outcome,
    },
    /// Messages that were gone before they could be taken.
    Gap(Gap),
}

/// What the workers of one route have in common.
pub struct Duty<'a> {
    pub origin: Origin,
    pub depot: Arc<dyn Depot>,
    pub timeout: Duration,
    pub stop: &'a AtomicBool,
}

impl Duty<'_> {
    pub fn is_stopped(&self) -> bool {
        // Relaxed: the flag guards no data.
        self.stop.load(Ordering::Relaxed)
    }
}

/// The messages that one connection has leased.
pub struct Load {
    takes: Vec<Taken>,
    /// The unsettled ones, each with its place among all, in the order of delivery.
    held: VecDeque<(usize, crate::Seq)>,
    renew_at: Instant,
    /// A lease has ended all the same, so another worker may have the rest.
    has_lapsed: bool,
}

impl Load {
    /// Waits up to `wait` for a message, and then up to `linger` until there are `most`.
    pub fn gather(
        duty: &Duty<'_>,
        subscriber: &mut Subscriber,
        (most, linger): (usize, Duration),
        wait: Duration,
        report: &mut dyn FnMut(Report<'_>),
    ) -> Result<Option<Self>> {
        let (mut end, mut bytes, mut load) = (Instant::now() + wait, 0, None::<Self>);
        loop {
            let room = most - load.as_ref().map_or(0, |load| load.held.len());
            let wait = end.saturating_duration_since(Instant::now());
            let pause = if load.is_some() { pause(subscriber) } else { TICK };
            let taken = subscriber.take(room, wait.min(pause))?;
            taken.gaps.iter().for_each(|gap| report(Report::Gap(*gap)));
            let (count, is_dry) = (taken.len(), taken.is_empty());
            if count > 0 {
                bytes += taken.batch.bytes();
                let renew_at = Instant::now() + subscriber.ack_wait() / 4;
                let load = load.get_or_insert_with(|| {
                    end = Instant::now() + linger;
                    Self { takes: Vec::new(), held: VecDeque::new(), renew_at, has_lapsed: false }
                });
                // The length of a lease may have been changed between two takes.
                load.renew_at = load.renew_at.min(renew_at);
                load.held.extend((load.held.len()..).zip(taken.seqs()));
                load.takes.push(taken);
            }
            load.as_mut().map(|load| load.renew(subscriber)).transpose()?;
            let is_full = count >= room || bytes >= BATCH_BYTES;
            if is_full || duty.is_stopped() || (is_dry && Instant::now() >= end) {
                return Ok(load);
            }
        }
    }

    /// Extends the leases, if it is time to.
    pub fn renew(&mut self, subscriber: &mut Subscriber) -> Result<()> {
        let lease = subscriber.ack_wait();
        if self.renew_at <= Instant::now() {
            self.renew_at = Instant::now() + lease / 4;
            let extended = subscriber.extend(self.held.iter().map(|(_, seq)| *seq), lease);
            self.has_lapsed |= !in_time(extended)?;
        }
        Ok(())
    }

    /// Delivers one message after another, and releases those that a stop leaves over.
    pub fn deliver(
        mut self,
        duty: &Duty<'_>,
        subscriber: &mut Subscriber,
        report: &mut dyn FnMut(Report<'_>),
    ) -> Result<()> {
        let takes: Arc<[Taken]> = std::mem::take(&mut self.takes).into();
        let messages = Vec::from_iter(takes.iter().flat_map(Taken::messages));
        let start = || Trip::start(duty.depot.clone(), duty.origin.clone(), takes.clone());
        let (mut open, mut verdicts) = (None, Verdicts::new(report));
        while let Some(&(next, _)) =
            self.held.front().filter(|_| !duty.is_stopped() && !self.has_lapsed)
        {
            let trip = open.take().map_or_else(start, Ok).context("cannot start a thread")?;
            trip.order(next);
            let outcome = match self.await_attempt(duty, subscriber, &trip, &mut verdicts)? {
                Some(Ok(outcome)) => {
                    open = Some(trip);
                    outcome
                }
                // The fault may be this message's alone, so the next gets a courier of its own.
                Some(Err(Down(reason))) => {
                    // A command is dead before its message can go to another.
                    drop(trip);
                    Outcome::Retry(reason)
                }
                None => break,
            };
            verdicts.add(subscriber, messages[next], outcome)?;
            self.held.pop_front();
        }
        drop(open);
        verdicts.flush(subscriber)?;
        in_time(subscriber.release(self.held.iter().map(|(_, seq)| *seq))).map(drop)
    }

    /// `None` if the grace after a stop has run out.
    fn await_attempt(
        &mut self,
        duty: &Duty<'_>,
        subscriber: &mut Subscriber,
        trip: &Trip,
        verdicts: &mut Verdicts<'_>,
    ) -> Result<Option<Attempt>> {
        let (started, mut stopped) = (Instant::now(), None);
        loop {
            self.renew(subscriber)?;
            if verdicts.time_left().is_zero() {
                verdicts.flush(subscriber)?;
            }
            let left = duty.timeout.saturating_sub(started.elapsed());
            let wait = left.min(pause(subscriber)).min(verdicts.time_left());
            if let Some(attempt) = trip.attempt(wait) {
                return Ok(Some(attempt));
            }
            if left.is_zero() {
                return Ok(Some(Err(Down(format!("timed out after {:?}", duty.timeout)))));
            }
            if duty.is_stopped() && stopped.get_or_insert_with(Instant::now).elapsed() >= GRACE {
                return Ok(None);
            }
        }
    }
}

/// How long a worker that holds leases may wait at a time.
pub fn pause(subscriber: &Subscriber) -> Duration {
    TICK.min(subscriber.ack_wait() / 4)
}

/// A verdict that comes too late is no failure: the message comes again, or is a dead letter.
pub fn in_time(settled: Result<()>) -> Result<bool> {
    match settled {
        Err(error) if error.kind() == ErrorKind::TooLate => Ok(false),
        settled => settled.map(|()| true),
    }
}
