//! Choosing how a large body gets into a ring on disk.
//!
//! A sync write-protects each page that it cleans. The next write through a mapping then takes a
//! fault, and the next sync must interrupt the writer's core to protect the page again. A write to
//! the file has neither cost, but is slower than a copy to pages that are still dirty. Both end in
//! the same pages of the same cache, so the choice changes nothing but speed.

use std::sync::atomic::Ordering::Relaxed;

use super::layout::{FRONTIER, SLOT_COUNT, SLOTS_USED, SYNC_STRIDE, SYNCED_FRONTIER, Slot};
use super::{Memory, Position, Ring};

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

    /// Whether the publisher of a claim before this one may still be writing. If that is to the
    /// file, it holds the kernel's lock on it, and a second write would wait, beyond all fencing.
    pub(super) fn has_straggler(&self, claim: Position) -> bool {
        // Relaxed: the swap of the cursor has ordered us after the marks of earlier claims.
        let mut slots = (0..self.memory.load(SLOTS_USED, Relaxed).min(SLOT_COUNT)).map(Slot);
        slots.any(|slot| self.memory.load(slot.mark_position(), Relaxed) < claim.0)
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
