//! Finding how far the way ahead is clear, which publishers do about once every 64 KiB.
//!
//! The obstacles are the end of the file, and the regions of earlier laps that frozen publishers
//! have marked. No frame overlaps one, and no claim begins strictly inside one.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, SeqCst};

use super::layout::{LINE, Position, SLOT_COUNT, SLOTS_USED, Slot};
use super::{Memory, Ring};

/// How far past a frame the way is cleared. That much of the oldest data expires early.
pub const LOOKAHEAD_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Way {
    /// The frame fits here, and others may follow it up to this limit.
    ClearUntil(Position),
    /// The frame fits only from here on.
    JumpTo(Position),
    /// The frame would overwrite what a subscriber holds.
    Held,
    /// The frame fits nowhere in a whole lap. Jumping would only expire what the ring holds.
    None,
}

/// Scratch space, kept so that appending allocates nothing.
#[derive(Debug, Default)]
pub(super) struct Obstacles(Vec<(Range<Position>, Option<Slot>)>);

impl Obstacles {
    /// Finds room for `bytes` from `start` on, and moves the frontier over what will be claimed.
    #[cold]
    pub fn clear_way<M: Memory>(
        &mut self,
        ring: &Ring<M>,
        own: Slot,
        start: Position,
        bytes: u64,
    ) -> Way {
        let capacity = ring.header.capacity;
        let lookahead = LOOKAHEAD_BYTES.min(capacity / 64) & !(LINE - 1);
        self.gather(ring, own, start);
        let mut from = start;
        for (region, owner) in &self.0 {
            if from + bytes <= region.start {
                let mut limit = region.start.min(from + bytes + lookahead);
                match ring.held_from().map(|held| held + capacity) {
                    Some(most) if from + bytes > most => return Way::Held,
                    most => limit = limit.min(most.unwrap_or(limit)),
                }
                let (way, reach) = if from == start {
                    (Way::ClearUntil(limit), limit)
                } else {
                    (Way::JumpTo(from), from)
                };
                ring.advance_frontier(reach);
                return way;
            }
            if !owner.is_some_and(|slot| reap(ring, slot)) {
                from = from.max(region.end);
            }
            if from + bytes > start + capacity {
                break;
            }
        }
        Way::None
    }

    /// Lists the obstacles of the lap that begins at `start`, in order, and then that lap's end.
    fn gather<M: Memory>(&mut self, ring: &Ring<M>, own: Slot, start: Position) {
        let capacity = ring.header.capacity;
        let file_end = start + (capacity - start.0 % capacity);
        self.0.clear();
        self.0.extend([file_end, start + capacity].map(|end| (end..end, None)));
        // Pairs with the fence in `await_or_fence`.
        ring.memory.fence(SeqCst);
        let used = ring.memory.load(SLOTS_USED, Acquire).min(SLOT_COUNT);
        for slot in (0..used).map(Slot).filter(|&slot| slot != own) {
            // Acquire: pairs with the stores in `set_mark` and `clear_mark`.
            let marked = ring.memory.load(slot.mark_position(), Acquire);
            // A mark from `start` on is a rival's for the same claim, or a later one. If it is
            // ever written under, our own claim fails.
            if marked < start.0 {
                let length = ring
                    .memory
                    .load(slot.mark_length(), Acquire)
                    .min(capacity)
                    .next_multiple_of(LINE);
                let behind = (start.0 - (marked & !(LINE - 1))) % capacity;
                let ahead = start + (capacity - behind) % capacity;
                self.0.push((ahead..ahead + length, Some(slot)));
            }
        }
        self.0.sort_unstable_by_key(|(region, _)| region.start);
    }
}

/// Clears the mark of a slot whose owner is dead, which only holding its lock can prove.
pub(super) fn reap<M: Memory>(ring: &Ring<M>, slot: Slot) -> bool {
    // The owner's slot must stay free for the next server to lock.
    let dead = slot != Slot::OWNER && ring.memory.try_lock(slot.mark_position()).unwrap_or(false);
    if dead {
        ring.abandon_mark(slot);
        ring.memory.unlock(slot.mark_position());
    }
    dead
}
