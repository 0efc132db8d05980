//! Tells the server, and then whoever watches the route, what came of the messages of one batch.
//!
//! Each word to the server waits for its disk. So successes that come within moments of each other
//! are acknowledged together, while the courier goes on.

use std::time::{Duration, Instant};

use super::worker::{Report, in_time, pause};
use crate::client::{Outcome, Subscriber};
use crate::error::Result;
use crate::message::Message;

/// How long a success may wait for others.
const ACK_DELAY: Duration = Duration::from_millis(5);

/// A message, and how often it has been taken.
pub type Try<'a> = (Message<'a>, u32);

pub struct Verdicts<'a> {
    report: &'a mut dyn FnMut(Report<'_>),
    /// The successes that are not acknowledged yet, and when they must be.
    successes: Vec<Try<'a>>,
    ack_at: Option<Instant>,
}

impl<'a> Verdicts<'a> {
    pub fn new(report: &'a mut dyn FnMut(Report<'_>)) -> Self {
        Self { report, successes: Vec::new(), ack_at: None }
    }

    /// A failure is settled at once, after the successes before it.
    pub fn add(
        &mut self,
        subscriber: &mut Subscriber,
        tried: Try<'a>,
        outcome: Outcome,
    ) -> Result<()> {
        if let Outcome::Ack = outcome {
            self.successes.push(tried);
            self.ack_at.get_or_insert_with(|| Instant::now() + ACK_DELAY.min(pause(subscriber)));
            return Ok(());
        }
        self.flush(subscriber)?;
        self.settle(subscriber, &[tried], outcome)
    }

    /// How long it is until a flush is due.
    pub fn time_left(&self) -> Duration {
        self.ack_at.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()))
    }

    /// Acknowledges the successes that wait.
    pub fn flush(&mut self, subscriber: &mut Subscriber) -> Result<()> {
        let successes = std::mem::take(&mut self.successes);
        self.ack_at.take().map_or(Ok(()), |_| self.settle(subscriber, &successes, Outcome::Ack))
    }

    fn settle(
        &mut self,
        subscriber: &mut Subscriber,
        tries: &[Try<'_>],
        outcome: Outcome,
    ) -> Result<()> {
        let seqs = tries.iter().map(|(message, _)| message.seq());
        in_time(match &outcome {
            Outcome::Ack => subscriber.ack(seqs),
            Outcome::Retry(reason) => subscriber.retry(seqs, reason),
            Outcome::Reject(reason) => subscriber.reject(seqs, reason),
        })?;
        for &(message, tries) in tries {
            (self.report)(Report::Tried { message, tries, outcome: &outcome });
        }
        Ok(())
    }
}
