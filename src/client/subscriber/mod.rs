//! Working for a named subscriber, whose place and leases the server keeps.

mod group;
mod line;
mod manage;

use std::ops::ControlFlow;
use std::time::Duration;

pub use group::SubscriberGroup;

use super::wait::Deadline;
use super::{Channel, Wait};
use crate::error::{Error, Result, error};
use crate::message::{Seq, Taken, Work};
use crate::wire::{Ask, MAX_IN_FLIGHT, Runs, Verdict, cut_reason, millis};
use line::Line;

/// How long a lost connection is tried again for, before a verdict fails.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(10);

/// One worker of a named subscriber. Workers of the same name share its messages.
///
/// A message that is taken is leased to this worker, until it is settled by [`ack`](Self::ack),
/// [`retry`](Self::retry), [`reject`](Self::reject) or [`release`](Self::release). If the lease
/// runs out first, or the worker or the server goes away, it is delivered again. So delivery is at
/// least once, and an `ack` that has returned is final.
///
/// Each take and each verdict waits for the server's disk, so take and settle many at a time
/// where speed matters. A lost connection is made anew.
///
/// ```
/// use ringbus::{SubscriberOptions, Wait, Work};
///
/// # let directory = tempfile::tempdir()?;
/// # let _server = ringbus::server::Server::start(ringbus::server::Config::new(directory.path()))?;
/// # let channel = ringbus::connect(&directory)?.channel("main")?;
/// channel.add_subscriber("archiver", &SubscriberOptions::new())?;
/// channel.publisher()?.send("pick.CI.PAS", b"P 12:00:03.120")?;
///
/// let mut worker = channel.subscriber("archiver")?;
/// let taken = worker.take(100, Wait::Forever)?;
/// for work in taken.iter() {
///     match work {
///         Work::Message { message, .. } => assert_eq!(message.type_name(), "pick.CI.PAS"),
///         Work::Gap(gap) => eprintln!("missed {gap}"),
///     }
/// }
/// worker.ack(taken.seqs())?;
/// assert_eq!(channel.subscribers()?[0].done, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Subscriber {
    line: Line,
    /// The highest number that has been browsed.
    browsed: Seq,
}

/// What the callback of [`Subscriber::for_each`] made of a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It is done.
    Ack,
    /// It failed for this reason, and should be tried again.
    Retry(String),
    /// It can never succeed, for this reason.
    Reject(String),
}

impl Subscriber {
    pub(super) fn open(channel: &Channel, name: &str) -> Result<Self> {
        Ok(Self { line: Line::open(channel, name)?, browsed: Seq::default() })
    }

    /// How long a lease lasts, as of this worker's last take, or else of when it connected.
    pub fn ack_wait(&self) -> Duration {
        Duration::from_millis(self.line.working.ack_wait_ms)
    }

    /// Why there is no connection just now. Meanwhile, takes come back empty when their wait ends.
    pub fn outage(&self) -> Option<&Error> {
        self.line.backoff.last_failure()
    }

    /// Leases up to `most` messages and about 2 MiB, as soon as there is one, or a gap.
    ///
    /// Those that are due after a delay or for a retry come first, and then the rest in order.
    pub fn take(&mut self, most: usize, wait: impl Into<Wait>) -> Result<Taken> {
        self.get(&Ask::Take { most }, wait.into())
    }

    /// Looks at messages that could be taken now, and leaves them. Each call goes on, in the order
    /// of their numbers, after what this worker has browsed before.
    pub fn browse(&mut self, most: usize, wait: impl Into<Wait>) -> Result<Taken> {
        let taken = self.get(&Ask::Browse { most, after: self.browsed }, wait.into())?;
        self.browsed =
            taken.seqs().chain(taken.gaps.iter().map(|gap| gap.last)).fold(self.browsed, Seq::max);
        Ok(taken)
    }

    /// Finishes these messages for good. That works even after their lease has ended, unless they
    /// have since become dead letters or been lost, which is [`TooLate`](crate::ErrorKind::TooLate).
    pub fn ack(&mut self, seqs: impl IntoIterator<Item = Seq>) -> Result<()> {
        self.settle(seqs, &Verdict::Ack)
    }

    /// Gives them back as failed. They come again after the backoff, or become dead letters with
    /// this reason if that was their last try.
    ///
    /// Like the next three, this is [`TooLate`](crate::ErrorKind::TooLate) for a message whose
    /// lease has ended. All the others are settled nevertheless.
    pub fn retry(&mut self, seqs: impl IntoIterator<Item = Seq>, reason: &str) -> Result<()> {
        self.settle(seqs, &Verdict::Retry(cut_reason(reason).to_owned()))
    }

    /// Makes them dead letters at once, with this reason.
    pub fn reject(&mut self, seqs: impl IntoIterator<Item = Seq>, reason: &str) -> Result<()> {
        self.settle(seqs, &Verdict::Reject(cut_reason(reason).to_owned()))
    }

    /// Gives them back untried. They can be taken again at once, and this take does not count.
    pub fn release(&mut self, seqs: impl IntoIterator<Item = Seq>) -> Result<()> {
        self.settle(seqs, &Verdict::Release)
    }

    /// Has their lease end this long from now, which may be up to a day.
    pub fn extend(&mut self, seqs: impl IntoIterator<Item = Seq>, lease: Duration) -> Result<()> {
        self.settle(seqs, &Verdict::Extend(millis(lease)))
    }

    /// Takes up to `batch` messages at a time, passes each to `handle`, and settles it as that says.
    /// What is returned for a gap does not matter.
    ///
    /// It ends when `wait` runs out with nothing to take, or when `handle` breaks; messages that
    /// were taken and not handled are then released. Verdicts that come too late are let go, since
    /// those messages are delivered again or are dead letters.
    ///
    /// ```
    /// use std::ops::ControlFlow::Continue;
    /// use ringbus::{Outcome, Wait, Work};
    ///
    /// # let directory = tempfile::tempdir()?;
    /// # let _server = ringbus::server::Server::start(ringbus::server::Config::new(directory.path()))?;
    /// # let channel = ringbus::connect(&directory)?.channel("main")?;
    /// # channel.add_subscriber("pager", &Default::default())?;
    /// # channel.publisher()?.send("alarm", b"")?;
    /// channel.subscriber("pager")?.for_each(10, Wait::No, |work| match work {
    ///     Work::Message { message, .. } if message.payload().is_empty() => {
    ///         Continue(Outcome::Reject("there is nothing to say".into()))
    ///     }
    ///     _ => Continue(Outcome::Ack),
    /// })?;
    /// assert_eq!(channel.subscribers()?[0].failed, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn for_each(
        &mut self,
        batch: usize,
        wait: impl Into<Wait>,
        mut handle: impl FnMut(Work<'_>) -> ControlFlow<Outcome, Outcome>,
    ) -> Result<()> {
        let wait = wait.into();
        loop {
            let taken = self.take(batch, wait)?;
            let (mut verdicts, mut goes_on) = (Vec::<(Verdict, Runs)>::new(), !taken.is_empty());
            for work in taken.iter() {
                let verdict = match work {
                    Work::Message { .. } if !goes_on => Verdict::Release,
                    _ => {
                        let flow = handle(work);
                        goes_on &= flow.is_continue();
                        let (ControlFlow::Continue(outcome) | ControlFlow::Break(outcome)) = flow;
                        outcome.into()
                    }
                };
                if let Work::Message { message, .. } = work {
                    match verdicts.iter_mut().find(|(known, _)| *known == verdict) {
                        Some((_, seqs)) => seqs.push(message.seq()),
                        None => verdicts.push((verdict, Runs::from_iter([message.seq()]))),
                    }
                }
            }
            for (verdict, seqs) in verdicts {
                self.line.ask_until(&Ask::Settle { seqs, verdict }, SETTLE_TIMEOUT.into())?;
            }
            if !goes_on {
                return Ok(());
            }
        }
    }

    fn get(&mut self, ask: &Ask, wait: Wait) -> Result<Taken> {
        let mut deadline = Deadline::new(wait);
        loop {
            let taken = self.line.try_get(ask)?;
            if !taken.is_empty() || !group::await_any(std::slice::from_mut(self), &mut deadline)? {
                return Ok(taken);
            }
        }
    }

    fn settle(&mut self, seqs: impl IntoIterator<Item = Seq>, verdict: &Verdict) -> Result<()> {
        let (mut seqs, mut too_late) = (seqs.into_iter().peekable(), Runs::default());
        while seqs.peek().is_some() {
            let ask = Ask::Settle {
                seqs: seqs.by_ref().take(MAX_IN_FLIGHT).collect(),
                verdict: verdict.clone(),
            };
            too_late.0.extend(self.line.ask_until(&ask, SETTLE_TIMEOUT.into())?.too_late.0);
        }
        match (too_late.iter().next(), too_late.len()) {
            (None, _) => Ok(()),
            (Some(seq), 1) => {
                Err(error!(TooLate, "too late: message {seq} is not leased to this worker"))
            }
            (Some(seq), count) => Err(error!(
                TooLate,
                "too late: {count} messages, from {seq} on, are not leased to this worker"
            )),
        }
    }
}

impl From<Outcome> for Verdict {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Ack => Self::Ack,
            Outcome::Retry(reason) => Self::Retry(cut_reason(&reason).to_owned()),
            Outcome::Reject(reason) => Self::Reject(cut_reason(&reason).to_owned()),
        }
    }
}
