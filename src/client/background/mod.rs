//! Sending without waiting.
//!
//! The sender encodes messages into a [`Spool`], with no lock. When that is full it cuts them off
//! as a batch, and a [`courier`] thread does the same for any that have lain for a millisecond.
//! The [`ledger`] keeps the batches until they are confirmed.

mod courier;
mod exit;
mod ledger;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::sink::Sink;
use super::wait::Deadline;
use super::{Channel, Wait};
use crate::error::{Context, Result, error};
use crate::message::{Bookmark, Encoder, Metadata, check_batch_size};
use crate::ring::{ForkGuard, Spool};
use ledger::{Ledger, Shared};

/// How long a publisher that is dropped unclosed waits for its last confirmations.
const DROP_TIMEOUT: Duration = Duration::from_secs(10);

/// How much a [`BackgroundPublisher`] may have unconfirmed, and what happens then.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backlog {
    /// The most messages; a million by default.
    pub messages: u64,
    /// The most bytes, as [`Batch::bytes`](crate::Batch::bytes) counts them; 16 MiB by default.
    /// A larger message is taken when nothing else is unconfirmed.
    pub bytes: usize,
    /// How long `send` blocks at either limit before it fails; for ever by default.
    pub timeout: Wait,
}

impl Default for Backlog {
    fn default() -> Self {
        Self { messages: 1_000_000, bytes: 16 << 20, timeout: Wait::Forever }
    }
}

/// A publisher whose `send` queues the message and returns.
///
/// Messages are stored once each and in order, in batches, through any number of disconnections
/// and restarts of the server. A lone message leaves within about a millisecond. Until it is
/// confirmed a message is only in this process's memory, so end with [`close`](Self::close).
///
/// After a failure that retrying cannot mend, nothing more is stored, and every call fails.
///
/// ```
/// use ringbus::{Backlog, Wait};
///
/// # let directory = tempfile::tempdir()?;
/// # let _server = ringbus::server::Server::start(ringbus::server::Config::new(directory.path()))?;
/// # let channel = ringbus::connect(&directory)?.channel("main")?;
/// let mut publisher = channel.background_publisher(Backlog::default())?;
/// for sample in 0..1000u32 {
///     publisher.send("sample", &sample.to_le_bytes())?;
/// }
/// if let Err(error) = publisher.close(Wait::Forever) {
///     eprintln!("tickets {:?} are unconfirmed: {error}", error.unconfirmed());
/// }
/// # assert_eq!(channel.status()?.ring.unwrap().messages, 1000);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct BackgroundPublisher {
    spooler: Spooler,
    backlog: Backlog,
    channel: Channel,
    shared: Arc<Shared>,
    fork_guard: ForkGuard,
    /// None once it is closed.
    courier: Option<JoinHandle<()>>,
}

/// The sender's own part, which needs no lock.
#[derive(Debug)]
struct Spooler {
    spool: Spool,
    encoder: Encoder,
    /// How many messages came before those in the spool.
    base: u64,
    /// How many messages and bytes the spool may take before the limits must be looked at.
    quota: u32,
    room: usize,
}

impl Spooler {
    /// Gets all that it holds on its way, and begins again, with no quota.
    fn empty(&mut self, shared: &Shared, ledger: &mut Ledger) {
        shared.dispatch(ledger);
        ledger.rewind(&mut self.spool);
        (self.base, self.quota) = (ledger.queued, 0);
        self.encoder.restart(0, 0);
    }

    /// Has `encode` write a record within the room, and returns its ticket if it did.
    #[inline(always)]
    fn append(
        &mut self,
        encode: impl FnOnce(&mut Encoder, &mut [u8]) -> Option<usize>,
    ) -> Option<u64> {
        let left = self.room - self.encoder.used;
        let count = self.spool.append(|free| encode(&mut self.encoder, &mut free[..left]))?;
        Some(self.base + u64::from(count))
    }
}

impl BackgroundPublisher {
    pub(super) fn open(channel: &Channel, backlog: Backlog) -> Result<Self> {
        if backlog.messages == 0 || backlog.bytes == 0 {
            return Err(error!(InvalidInput, "invalid backlog: it must have room for a message"));
        }
        let (spool, view) = Spool::new();
        let (shared, remote) = Shared::new(Sink::open(channel)?, view);
        let (shared, fork_guard) = (Arc::new(shared), ForkGuard::new()?);
        let theirs = shared.clone();
        let courier = thread::Builder::new()
            .name("ringbus-courier".to_owned())
            .spawn(move || courier::run(&theirs, remote));
        let courier = Some(courier.context("cannot start a thread")?);
        Ok(Self {
            spooler: Spooler { spool, encoder: Encoder::new(), base: 0, quota: 0, room: 0 },
            backlog,
            channel: channel.clone(),
            shared,
            fork_guard,
            courier,
        })
    }

    /// Queues a message, and returns its ticket: 1 for the first, and so on.
    ///
    /// It blocks while the backlog is full. If it fails, this message is not queued.
    #[inline(always)]
    pub fn send(&mut self, type_name: &str, payload: &[u8]) -> Result<u64> {
        if self.may_spool()
            && let Some(ticket) =
                self.spooler.append(|encoder, free| encoder.push_short(free, type_name, payload))
        {
            self.rouse_courier();
            return Ok(ticket);
        }
        self.send_any(type_name, payload, &[])
    }

    /// Queues a message with properties, as [`send`](Self::send) does.
    pub fn send_with(
        &mut self,
        type_name: &str,
        payload: &[u8],
        metadata: &Metadata,
    ) -> Result<u64> {
        self.send_any(type_name, payload, &metadata.0)
    }

    /// Waits until all is confirmed, and returns the place after the last message, if there was one.
    ///
    /// Otherwise [`Error::unconfirmed`](crate::Error::unconfirmed) gives the tickets of exactly
    /// the messages that are not. After a timeout they are still on their way.
    pub fn flush(&mut self, wait: impl Into<Wait>) -> Result<Option<Bookmark>> {
        self.fork_guard.check()?;
        let mut ledger = self.shared.lock();
        self.spooler.empty(&self.shared, &mut ledger);
        let ledger = self
            .shared
            .wait_until(ledger, &mut Deadline::new(wait.into()), |ledger| ledger.is_settled())?;
        Ok(ledger.last)
    }

    /// Flushes, and then stops. Messages that it reports as unconfirmed are not tried again, but
    /// a try that has begun may store them.
    pub fn close(mut self, wait: impl Into<Wait>) -> Result<Option<Bookmark>> {
        self.finish(wait.into())
    }

    #[inline(always)]
    fn may_spool(&self) -> bool {
        self.spooler.encoder.count < self.spooler.quota
            && !self.shared.needs_sender.load(Relaxed)
            && !self.fork_guard.forked()
    }

    /// The courier may have gone to sleep since `may_spool`.
    #[inline(always)]
    fn rouse_courier(&self) {
        if self.shared.needs_sender.load(Relaxed) {
            self.shared.wake_courier();
        }
    }

    #[inline(never)]
    fn send_any(&mut self, type_name: &str, payload: &[u8], metadata: &[u8]) -> Result<u64> {
        let mut plan = self.spooler.encoder.plan(type_name, metadata, payload.len())?;
        if !self.may_spool() || plan.end > self.spooler.room {
            self.fork_guard.check()?;
            let shared = &*self.shared;
            let mut ledger = shared.lock();
            self.spooler.empty(shared, &mut ledger);
            plan = self.spooler.encoder.plan(type_name, metadata, payload.len())?;
            let known_limit = ledger.max_batch_bytes;
            if plan.end > known_limit {
                // The ring may have grown.
                drop(ledger);
                let ring = self.channel.status().ok().and_then(|status| status.ring);
                let limit = ring.map_or(known_limit, |ring| ring.max_batch_bytes as usize);
                check_batch_size(1, plan.end, limit)?;
                ledger = shared.lock();
            }

            let Backlog { messages, bytes, timeout } = self.backlog;
            let mut ledger = shared.wait_until(ledger, &mut Deadline::new(timeout), |ledger| {
                ledger.is_settled()
                    || ledger.unconfirmed() < messages && ledger.bytes + plan.end <= bytes
            })?;
            self.spooler.room =
                Spool::BYTES.min(ledger.max_batch_bytes).min(bytes.saturating_sub(ledger.bytes));
            if plan.end > self.spooler.room {
                ledger.queue_one(type_name, payload, metadata)?;
                shared.dispatch(&mut ledger);
                return Ok(ledger.queued);
            }
            self.spooler.quota = (messages - ledger.unconfirmed()).try_into().unwrap_or(u32::MAX);
        }
        let ticket = self.spooler.append(|encoder, free| Some(encoder.push(free, plan, payload)));
        self.rouse_courier();
        Ok(ticket.expect("the plan fits"))
    }

    fn finish(&mut self, wait: Wait) -> Result<Option<Bookmark>> {
        let Some(courier) = self.courier.take() else { return Ok(None) };
        if self.fork_guard.forked() {
            // The thread, and whatever it has locked, are the parent's.
            std::mem::forget(courier);
            return self.fork_guard.check().map(|()| None);
        }
        let flushed = self.flush(wait);
        self.shared.close();
        if flushed.is_ok() {
            // Otherwise it may be waiting for a dead server, and ends by itself.
            let _ = courier.join();
        }
        flushed
    }
}

/// Closes it. With nobody left to tell, messages that stay unconfirmed are reported on standard error.
impl Drop for BackgroundPublisher {
    fn drop(&mut self) {
        use std::io::Write;

        if let Err(error) = self.finish(DROP_TIMEOUT.into())
            && error.unconfirmed().is_some()
        {
            let _ =
                writeln!(std::io::stderr(), "ringbus: a background publisher was dropped: {error}");
        }
    }
}
