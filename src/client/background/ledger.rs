//! What a background publisher and its courier share: the batches, and the account of them.
//!
//! Confirmations come in order, so the unconfirmed messages are always the last ones sent.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::client::Wait;
use crate::client::mapped_sink::MappedSink;
use crate::client::remote_sink::RemoteSink;
use crate::client::sink::Sink;
use crate::client::wait::Deadline;
use crate::error::{Error, ErrorKind, Result, error};
use crate::message::{Batch, Body, Bookmark};
use crate::ring::{Spool, SpoolView};

#[derive(Debug)]
pub struct Shared {
    /// The courier sleeps, or there is a failure to report: the next send must take the lock.
    pub needs_sender: AtomicBool,
    ledger: Mutex<Ledger>,
    /// For the courier, and for a sender that waits.
    work: Condvar,
    progress: Condvar,
}

#[derive(Debug)]
pub struct Ledger {
    spool: SpoolView,
    /// The ring, if it is mapped. Whichever thread has the lock appends to it.
    direct: Option<MappedSink>,
    /// The batches that no sink has taken yet.
    pub waiting: VecDeque<Batch>,
    pub spare: Vec<Batch>,
    /// How many of the spool's records are in batches already, and when it was last cut.
    cut: u32,
    pub cut_at: Instant,
    /// How many messages have been put in batches, and how many of those are confirmed.
    pub queued: u64,
    confirmed: u64,
    /// The size of the unconfirmed batches.
    pub bytes: usize,
    pub last: Option<Bookmark>,
    pub max_batch_bytes: usize,
    /// What holds the messages up for now, and what has stopped them for good.
    pub hold_up: String,
    pub failure: Option<Error>,
    pub is_closed: bool,
}

impl Shared {
    /// A remote sink is the courier's alone, so that no send waits for the network.
    pub fn new(sink: Sink, spool: SpoolView) -> (Self, Option<RemoteSink>) {
        let max_batch_bytes = sink.max_batch_bytes();
        let (direct, remote) = match sink {
            Sink::Mapped(sink) => (Some(sink), None),
            Sink::Remote(sink) => (None, Some(sink)),
        };
        let ledger = Mutex::new(Ledger {
            spool,
            direct,
            waiting: VecDeque::new(),
            spare: Vec::new(),
            cut: 0,
            cut_at: Instant::now(),
            queued: 0,
            confirmed: 0,
            bytes: 0,
            last: None,
            max_batch_bytes,
            hold_up: String::new(),
            failure: None,
            is_closed: false,
        });
        let (work, progress) = Default::default();
        (Self { needs_sender: AtomicBool::new(false), ledger, work, progress }, remote)
    }

    pub fn lock(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For the sender: gets all that is in the spool on its way.
    pub fn dispatch(&self, ledger: &mut Ledger) {
        ledger.cut();
        ledger.store_waiting();
        let was_asleep = self.needs_sender.swap(ledger.failure.is_some(), Relaxed);
        if was_asleep || ledger.direct.is_none() && !ledger.waiting.is_empty() {
            self.work.notify_one();
        }
    }

    #[cold]
    pub fn wake_courier(&self) {
        self.dispatch(&mut self.lock());
    }

    pub fn close(&self) {
        self.lock().is_closed = true;
        self.work.notify_one();
    }

    /// For the courier: tells the sender of any progress, and rests until there is work.
    pub fn rest<'a>(
        &self,
        ledger: MutexGuard<'a, Ledger>,
        most: Duration,
    ) -> MutexGuard<'a, Ledger> {
        self.progress.notify_one();
        if most.is_zero() {
            return ledger;
        }
        self.work.wait_timeout(ledger, most).unwrap_or_else(PoisonError::into_inner).0
    }

    /// For the sender: waits for the courier to make `holds` true.
    pub fn wait_until<'a>(
        &self,
        mut ledger: MutexGuard<'a, Ledger>,
        deadline: &mut Deadline,
        holds: impl Fn(&Ledger) -> bool,
    ) -> Result<MutexGuard<'a, Ledger>> {
        loop {
            if let Some(failure) = &ledger.failure {
                return Err(ledger.account_for(failure));
            }
            if holds(&ledger) {
                return Ok(ledger);
            }
            let Some(left) = deadline.remaining() else {
                let cause = if ledger.hold_up.is_empty() {
                    "the server has not answered"
                } else {
                    &ledger.hold_up
                };
                return Err(ledger.account_for(&error!(TimedOut, "timed out: {cause}")));
            };
            ledger =
                self.progress.wait_timeout(ledger, left).unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

impl Ledger {
    pub fn unconfirmed(&self) -> u64 {
        self.queued - self.confirmed
    }

    pub fn is_settled(&self) -> bool {
        self.queued == self.confirmed
    }

    /// Stores the spool's new records from where they lie if it can, or else makes a batch of them.
    pub fn cut(&mut self) {
        self.cut_at = Instant::now();
        let (count, records) = self.spool.finished();
        let skip = std::mem::replace(&mut self.cut, count);
        if count == skip {
            return;
        }
        // After a refusal the batch is tried again, and then the cause is dealt with.
        if skip == 0
            && self.waiting.is_empty()
            && let (Some(sink), None) = (&mut self.direct, &self.failure)
            && let Ok(end) = sink.store(Body::of(count, records), &Wait::No)
        {
            (self.queued, self.max_batch_bytes) =
                (self.queued + u64::from(count), sink.max_batch_bytes());
            return self.confirm(count as usize, 0, Some(end));
        }
        let mut batch = self.spare.pop().unwrap_or_default();
        if skip == 0 {
            batch.copy_from(count, records);
        } else {
            // The first new record may lean on an earlier one for its type.
            batch.clear();
            batch.extend_from(records, skip as usize).expect("they were checked when spooled");
        }
        self.queue(batch);
    }

    /// For the sender, after a cut: lets it use the spool from its start again.
    pub fn rewind(&mut self, spool: &mut Spool) {
        spool.rewind(&mut self.spool);
        self.cut = 0;
    }

    /// Queues a message that does not fit in the spool.
    pub fn queue_one(&mut self, type_name: &str, payload: &[u8], metadata: &[u8]) -> Result<()> {
        let mut batch = self.spare.pop().unwrap_or_default();
        batch.clear();
        batch.push_any(type_name, payload, metadata)?;
        self.queue(batch);
        Ok(())
    }

    /// Appends to a mapped ring as many batches as it takes without waiting.
    pub fn store_waiting(&mut self) {
        while let (Some(sink), Some(batch), None) =
            (&mut self.direct, self.waiting.front(), &self.failure)
        {
            match sink.store(batch.body(), &Wait::No) {
                Ok(end) => {
                    self.max_batch_bytes = sink.max_batch_bytes();
                    self.confirm(batch.len(), batch.bytes(), Some(end));
                    self.spare.extend(self.waiting.pop_front());
                }
                Err(error) if error.kind() == ErrorKind::TimedOut => {
                    self.hold_up = error.to_string();
                    return;
                }
                Err(error) => self.split_or_fail(error),
            }
        }
    }

    /// Deals with the refusal of the first batch that waits. The batches are ours and not the
    /// sender's, so if they were made for a ring that has shrunk since, they are made smaller.
    #[cold]
    pub fn split_or_fail(&mut self, error: Error) {
        let can_split = |batch: &Batch| batch.split().len() > 1;
        if error.kind() != ErrorKind::TooLarge || !self.waiting.front().is_some_and(can_split) {
            self.failure = Some(error);
            return;
        }
        self.waiting = self.waiting.drain(..).flat_map(|batch| batch.split()).collect();
        self.bytes = self.waiting.iter().map(Batch::bytes).sum();
    }

    pub fn confirm(&mut self, count: usize, bytes: usize, end: Option<Bookmark>) {
        (self.confirmed, self.bytes, self.last) =
            (self.confirmed + count as u64, self.bytes - bytes, end);
    }

    fn queue(&mut self, batch: Batch) {
        (self.queued, self.bytes) = (self.queued + batch.len() as u64, self.bytes + batch.bytes());
        self.waiting.push_back(batch);
    }

    fn account_for(&self, error: &Error) -> Error {
        error.clone().with_unconfirmed(self.confirmed + 1..=self.queued)
    }
}
