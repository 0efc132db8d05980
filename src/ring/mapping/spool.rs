//! Records that one thread appends, with no lock, while another reads those that are finished.
//!
//! One word divides the bytes: those below it are lent only to the view, and those above it only
//! to the spool. It falls only in a rewind, which borrows both, so that no loan is out.

use std::cell::UnsafeCell;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The writer's end.
#[derive(Debug)]
pub(crate) struct Spool(Arc<Shared>);

/// The reader's end.
#[derive(Debug)]
pub(crate) struct SpoolView(Arc<Shared>);

#[derive(Debug)]
#[repr(C, align(64))]
struct Shared {
    bytes: UnsafeCell<[u8; Spool::BYTES]>,
    /// How many records are finished, in the high half, and how many bytes, in the low.
    finished: AtomicU64,
}

// SAFETY: no byte is lent to both ends at once, and `finished` orders its writes before its reads.
unsafe impl Sync for Shared {}

impl Spool {
    /// Large enough to spread the cost of a frame, and small enough to stay in the cache.
    pub const BYTES: usize = 64 << 10;

    pub fn new() -> (Self, SpoolView) {
        let bytes = UnsafeCell::new([0; Self::BYTES]);
        let shared = Arc::new(Shared { bytes, finished: AtomicU64::new(0) });
        (Self(shared.clone()), SpoolView(shared))
    }

    /// Lends the free bytes to `write`. If that returns how many it has filled, they are finished,
    /// as one record. Returns how many records are finished then.
    #[inline(always)]
    pub fn append(&mut self, write: impl FnOnce(&mut [u8]) -> Option<usize>) -> Option<u32> {
        let Shared { bytes, finished } = &*self.0;
        let before = finished.load(Relaxed);
        let (used, free) = (before as u32 as usize, Self::BYTES - before as u32 as usize);
        // SAFETY: `used` is within the bytes, by the assertion below. The view has no loan above it,
        // and this is the only spool.
        let filled =
            write(unsafe { slice::from_raw_parts_mut(bytes.get().cast::<u8>().add(used), free) })?;
        assert!(filled <= free, "a record overran the spool");
        let after = before + (1 << 32) + filled as u64;
        // Release: pairs with the load in `SpoolView::finished`.
        finished.store(after, Release);
        Some((after >> 32) as u32)
    }

    /// Makes all its bytes free again.
    pub fn rewind(&mut self, view: &mut SpoolView) {
        assert!(Arc::ptr_eq(&self.0, &view.0), "the view is of another spool");
        self.0.finished.store(0, Relaxed);
    }
}

impl SpoolView {
    /// How many records are finished, and their bytes.
    pub fn finished(&self) -> (u32, &[u8]) {
        let word = self.0.finished.load(Acquire);
        // SAFETY: the spool writes none of these bytes until a rewind, which this loan prevents.
        let bytes =
            unsafe { slice::from_raw_parts(self.0.bytes.get().cast(), word as u32 as usize) };
        ((word >> 32) as u32, bytes)
    }
}
