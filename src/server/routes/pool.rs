//! Limits how many batches are delivered at once.
//!
//! Each route has one seat that no other can take, and borrows more from a pool. So however many
//! routes hang, the rest still deliver.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::server::lock;

/// The seats that can be borrowed.
#[derive(Debug, Default)]
pub struct Pool {
    count: Mutex<Count>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct Count {
    size: usize,
    lent: usize,
}

impl Pool {
    /// Seats that are lent beyond the new size stay so until they come back.
    pub fn resize(&self, size: usize) {
        lock(&self.count).size = size;
        self.changed.notify_all();
    }
}

/// One route's claim on seats.
#[derive(Debug)]
pub struct Share {
    pool: Arc<Pool>,
    /// Read and written only under the pool's lock.
    is_own_taken: AtomicBool,
}

/// The right to deliver one batch.
#[derive(Debug)]
pub struct Seat<'a> {
    share: &'a Share,
    is_borrowed: bool,
}

impl Share {
    pub fn of(pool: Arc<Pool>) -> Self {
        Self { pool, is_own_taken: AtomicBool::new(false) }
    }

    /// Whether a seat is free within `wait`. It is not kept, so that an idle route holds none.
    pub fn has_room(&self, wait: Duration) -> bool {
        self.await_room(wait).is_some()
    }

    pub fn take(&self, wait: Duration) -> Option<Seat<'_>> {
        let mut count = self.await_room(wait)?;
        let is_borrowed = self.is_own_taken.swap(true, Relaxed);
        count.lent += usize::from(is_borrowed);
        Some(Seat { share: self, is_borrowed })
    }

    fn await_room(&self, wait: Duration) -> Option<MutexGuard<'_, Count>> {
        let is_full = |it: &mut Count| self.is_own_taken.load(Relaxed) && it.lent >= it.size;
        let waited = self.pool.changed.wait_timeout_while(lock(&self.pool.count), wait, is_full);
        let (count, result) = waited.unwrap_or_else(PoisonError::into_inner);
        (!result.timed_out()).then_some(count)
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        let mut count = lock(&self.share.pool.count);
        match self.is_borrowed {
            true => count.lent -= 1,
            false => self.share.is_own_taken.store(false, Relaxed),
        }
        self.share.pool.changed.notify_all();
    }
}
