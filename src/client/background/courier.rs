//! The thread of a background publisher. It sends stragglers, retries, and talks to the server.

use std::collections::VecDeque;
use std::sync::MutexGuard;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use super::ledger::{Ledger, Shared};
use crate::client::remote_sink::RemoteSink;
use crate::message::Batch;

/// How long a message may lie in the spool.
const TICK: Duration = Duration::from_micros(800);
/// How long it sleeps when there is nothing to do. The next send wakes it.
const SLEEP: Duration = Duration::from_secs(1);

pub fn run(shared: &Shared, remote: Option<RemoteSink>) {
    let mut line = remote.map(|sink| Line { sink, taken: Vec::new(), in_flight: VecDeque::new() });
    let (mut ledger, mut queued) = (shared.lock(), 0);
    while !ledger.is_closed && ledger.failure.is_none() {
        // A sender that fills the spool within a tick does all the cutting, in whole batches.
        let mut rest = TICK.saturating_sub(ledger.cut_at.elapsed());
        if rest.is_zero() {
            ledger.cut();
            let is_idle = ledger.is_settled() && ledger.queued == queued;
            // The flag is up for a whole tick before the sleep. So a send either sees it, or has
            // been cut here, although the two threads use no fence.
            let was_announced = shared.needs_sender.swap(is_idle, SeqCst);
            rest = if is_idle && was_announced { SLEEP } else { TICK };
            queued = ledger.queued;
        }
        ledger.store_waiting();
        if let Some(line) = line.as_mut().filter(|_| !ledger.is_settled()) {
            ledger = line.carry(shared, ledger, rest);
            if !ledger.is_settled() {
                rest = Duration::ZERO;
            }
        }
        if ledger.failure.is_none() {
            ledger = shared.rest(ledger, rest);
        }
    }
    shared.needs_sender.store(true, Relaxed);
    drop(shared.rest(ledger, Duration::ZERO));
}

/// A remote sink, and the messages and bytes of each batch that it has yet to see confirmed.
struct Line {
    sink: RemoteSink,
    /// The batches that it is working on outside the lock.
    taken: Vec<Batch>,
    in_flight: VecDeque<(usize, usize)>,
}

impl Line {
    /// Sends what waits, and listens this long for confirmations. The lock is free meanwhile.
    fn carry<'a>(
        &mut self,
        shared: &'a Shared,
        mut ledger: MutexGuard<'a, Ledger>,
        patience: Duration,
    ) -> MutexGuard<'a, Ledger> {
        self.taken.extend(ledger.waiting.drain(..));
        drop(ledger);
        for batch in &self.taken {
            self.sink.submit(batch.body());
            self.in_flight.push_back((batch.len(), batch.bytes()));
        }
        let pumped = self.sink.pump(patience);

        let mut ledger = shared.lock();
        ledger.spare.append(&mut self.taken);
        let confirmed = self.in_flight.len() - self.sink.unconfirmed_frames();
        for (count, bytes) in self.in_flight.drain(..confirmed) {
            ledger.confirm(count, bytes, self.sink.last);
        }
        ledger.max_batch_bytes = self.sink.max_batch_bytes;
        self.sink.hold_up().clone_into(&mut ledger.hold_up);
        if let Err(error) = pumped {
            self.in_flight.clear();
            for batch in self.sink.unconfirmed_batches().into_iter().rev() {
                ledger.waiting.push_front(batch);
            }
            ledger.split_or_fail(self.sink.give_up(error));
        }
        ledger
    }
}
