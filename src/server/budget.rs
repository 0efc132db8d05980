//! Bounds the memory that all connections together hold while they wait for their clients.
//!
//! Nobody waits for room, since those who have it may never give it back. A connection that has to
//! wait says what it holds. When the sum passes the budget, others are told to let go: first those
//! that lose nothing by it, then those that have been longest over their last [`STRIDE_BYTES`].

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::lock;
use crate::error::{Error, error};

/// What each connection may hold outside the budget. A client that needs no more is never closed.
pub(super) const FREE_BYTES: usize = 32 << 10;
/// Moving this much sends a connection to the back of the queue. A trickle does not.
const STRIDE_BYTES: usize = 64 << 10;
const LOG_PERIOD: Duration = Duration::from_secs(5);

/// What a connection loses by letting go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stake {
    /// Buffers that it keeps for the next packets.
    Spare,
    /// A packet that is under way, and so the connection.
    Packet,
}

/// A place in the queue: the stake, the rank, and a number that no other has.
type Place = (Stake, u64, u64);

#[derive(Debug)]
pub(super) struct Budget {
    limit_bytes: usize,
    queue: Mutex<Queue>,
    /// What packets that are under way take. It changes only under the queue's lock.
    packet_bytes: AtomicUsize,
}

#[derive(Debug, Default)]
struct Queue {
    /// Dropping a sender tells its connection to let go.
    holds: BTreeMap<Place, (usize, oneshot::Sender<()>)>,
    bytes: usize,
    last_number: u64,
    logged: Option<Instant>,
}

impl Budget {
    pub fn new(limit_bytes: usize) -> Arc<Self> {
        Arc::new(Self { limit_bytes, queue: Mutex::default(), packet_bytes: AtomicUsize::new(0) })
    }

    /// For a new connection.
    pub fn share(self: &Arc<Self>) -> Arc<Share> {
        Arc::new(Share {
            budget: self.clone(),
            rank: AtomicU64::new(0),
            moved_bytes: AtomicUsize::new(0),
            besides_bytes: AtomicUsize::new(0),
            is_squeezed: AtomicBool::new(false),
        })
    }

    fn remove(&self, queue: &mut Queue, place: Place) {
        let Some((bytes, _)) = queue.holds.remove(&place) else { return };
        queue.bytes -= bytes;
        if place.0 == Stake::Packet {
            self.packet_bytes.fetch_sub(bytes, Relaxed);
        }
    }

    /// The last one is left whatever it holds, so that no reply is too large to be sent.
    fn make_room(&self, queue: &mut Queue) {
        while queue.bytes > self.limit_bytes
            && queue.holds.len() > 1
            && let Some(&first) = queue.holds.keys().next()
        {
            self.remove(queue, first);
            if first.0 == Stake::Packet && queue.logged.is_none_or(|at| at.elapsed() > LOG_PERIOD) {
                queue.logged = Some(Instant::now());
                tracing::warn!(
                    "closing the slowest connections: buffers take {} bytes, which is the limit",
                    self.limit_bytes
                );
            }
        }
    }
}

/// One connection's part in the budget. Its atomics are for that connection's own tasks.
#[derive(Debug)]
pub(super) struct Share {
    budget: Arc<Budget>,
    /// The lowest lets go first. Zero until the first wait after a stride or a rest.
    rank: AtomicU64,
    moved_bytes: AtomicUsize,
    besides_bytes: AtomicUsize,
    is_squeezed: AtomicBool,
}

/// Memory that counts against the budget until this is dropped.
#[derive(Debug)]
pub(super) struct Hold {
    budget: Arc<Budget>,
    place: Place,
    notice: oneshot::Receiver<()>,
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.budget.remove(&mut lock(&self.budget.queue), self.place);
    }
}

impl Share {
    /// Waits for `work` while it holds `bytes`, unless it is told to let go first.
    pub async fn wait<F: Future>(&self, stake: Stake, bytes: usize, work: F) -> Option<F::Output> {
        let (mut work, mut hold) = (pin!(work), None);
        poll_fn(|cx| match work.as_mut().poll(cx) {
            Poll::Ready(done) => Poll::Ready(Some(done)),
            Poll::Pending => self.poll_notice(&mut hold, stake, bytes, cx).map(|()| None),
        })
        .await
    }

    /// Ready when it must let go. `hold` is to be emptied when the wait ends.
    pub fn poll_notice(
        &self,
        hold: &mut Option<Hold>,
        stake: Stake,
        bytes: usize,
        cx: &mut Context<'_>,
    ) -> Poll<()> {
        let bytes = bytes + self.besides_bytes.load(Relaxed);
        if bytes <= FREE_BYTES {
            return Poll::Pending;
        }
        let waiting = hold.get_or_insert_with(|| self.hold(stake, bytes));
        Pin::new(&mut waiting.notice).poll(cx).map(|_| {
            *hold = None;
            self.keep_besides(0);
            self.is_squeezed.store(true, Relaxed);
        })
    }

    fn hold(&self, stake: Stake, bytes: usize) -> Hold {
        let (budget, (sender, notice)) = (self.budget.clone(), oneshot::channel());
        let mut queue = lock(&self.budget.queue);
        queue.last_number += 1;
        let mut place = (stake, queue.last_number, queue.last_number);
        if stake == Stake::Packet {
            budget.packet_bytes.fetch_add(bytes, Relaxed);
            match self.rank.load(Relaxed) {
                0 => self.rank.store(place.1, Relaxed),
                rank => place.1 = rank,
            }
        }
        queue.holds.insert(place, (bytes, sender));
        queue.bytes += bytes;
        budget.make_room(&mut queue);
        Hold { budget, place, notice }
    }

    /// Its client has sent or taken this much.
    pub fn note_moved(&self, bytes: usize) {
        let moved = self.moved_bytes.load(Relaxed) + bytes;
        self.moved_bytes.store(moved, Relaxed);
        if moved >= STRIDE_BYTES {
            self.note_done();
        }
    }

    /// Its client has kept nothing waiting.
    pub fn note_done(&self) {
        self.moved_bytes.store(0, Relaxed);
        self.rank.store(0, Relaxed);
    }

    /// What it holds apart from the socket's buffers, which counts in each wait from now on.
    pub fn keep_besides(&self, bytes: usize) {
        self.besides_bytes.store(bytes, Relaxed);
    }

    /// Whether half the budget is stuck in packets. Connections then make do with small buffers.
    pub fn is_tight(&self) -> bool {
        self.budget.packet_bytes.load(Relaxed) > self.budget.limit_bytes / 2
    }

    /// Whether what it [keeps besides](Self::keep_besides) is to be given back now.
    pub fn must_shrink(&self) -> bool {
        let is_squeezed = self.is_squeezed.load(Relaxed);
        self.is_squeezed.store(false, Relaxed);
        is_squeezed || self.is_tight()
    }

    /// For a connection that has had to let go of a packet.
    pub fn refusal(&self) -> Error {
        error!(
            LimitReached,
            "the server's buffers take {} bytes, which is the limit, and this client was the slowest",
            self.budget.limit_bytes
        )
    }
}

#[cfg(test)]
mod tests {
    use std::task::Waker;

    use super::*;

    const MIB: usize = 1 << 20;

    /// Waits with a MiB, and says whether it must let go.
    fn is_told((share, hold): &mut (Arc<Share>, Option<Hold>), stake: Stake) -> bool {
        share.poll_notice(hold, stake, MIB, &mut Context::from_waker(Waker::noop())).is_ready()
    }

    #[test]
    fn spare_buffers_go_first_then_a_trickle_and_not_an_older_client_that_moves() {
        let budget = Budget::new(3 * MIB);
        let [mut moving, mut trickling, mut idle, mut fourth, mut fifth] =
            [(); 5].map(|()| (budget.share(), None));
        assert!(!is_told(&mut moving, Stake::Packet) && !is_told(&mut trickling, Stake::Packet));
        assert!(!is_told(&mut idle, Stake::Spare));
        for (client, bytes) in [(&mut moving, STRIDE_BYTES), (&mut trickling, 1)] {
            client.1 = None;
            client.0.note_moved(bytes);
            assert!(!is_told(client, Stake::Packet));
        }
        assert!(!is_told(&mut fourth, Stake::Packet) && is_told(&mut idle, Stake::Spare));
        assert!(!is_told(&mut fifth, Stake::Packet) && is_told(&mut trickling, Stake::Packet));
        assert!(!is_told(&mut moving, Stake::Packet) && moving.0.is_tight());
        drop((moving, fourth, fifth));
        assert_eq!((lock(&budget.queue).bytes, idle.0.is_tight()), (0, false));
    }
}
