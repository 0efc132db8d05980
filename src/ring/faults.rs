//! Choosing how a large body gets into a ring on disk.
//!
//! A sync write-protects each page that it cleans. The next write through a mapping then takes a
//! fault, and the next sync must interrupt the writer's core to protect the page again. A write to
//! the file has neither cost, but is slower than a copy to pages that are still dirty. Both end in
//! the same pages of the same cache, so the choice changes nothing but speed.

use std::sync::atomic::Ordering::Relaxed;

use super::layout::{FRONTIER, SYNC_STRIDE, SYNCED_FRONTIER};
use super::{Memory, Ring};

/// Below this, a system call costs more than the faults that it saves.
const CALL_BYTES: usize = 16 << 10;
/// A ring that goes round this often between syncs writes most pages again with no fault.
const LAPS_PER_SYNC: u64 = 2;

impl<M: Memory> Ring<M> {
    /// Whether this many bytes are better written with a system call than through the mapping.
    #[inline(always)]
    pub(super) fn would_fault(&self, bytes: usize) -> bool {
        bytes >= CALL_BYTES
            && self.bytes_since_sync().max(self.memory.load(SYNC_STRIDE, Relaxed))
                < LAPS_PER_SYNC * self.header.capacity
    }

    /// Notes how far the ring has gone from the last sync to the one that now begins.
    pub(super) fn note_stride(&self) {
        self.memory.store(SYNC_STRIDE, self.bytes_since_sync(), Relaxed);
        self.memory.store(SYNCED_FRONTIER, self.memory.load(FRONTIER, Relaxed), Relaxed);
    }

    fn bytes_since_sync(&self) -> u64 {
        let frontier = self.memory.load(FRONTIER, Relaxed);
        frontier.saturating_sub(self.memory.load(SYNCED_FRONTIER, Relaxed))
    }
}
