//! The two swaps of an append, and the mark that covers the time between them.

use std::sync::atomic::Ordering::{Acquire, Release};

use super::control::{Cursor, Note};
use super::layout::{CEILING, CURSOR, LINE, Position, Slot};
use super::{Memory, Ring};

impl<M: Memory> Ring<M> {
    /// Acquire: pairs with the store in `recover`, which follows the sync of the ceiling.
    #[inline(always)]
    pub(super) fn passes_ceiling(&self, note: &Note) -> bool {
        (note.first_seq + note.count.into()).get() > self.memory.load(CEILING, Acquire)
    }

    /// A jump is a claim with no frame. It writes only its state word, so it marks only one line.
    #[cold]
    pub(super) fn jump(&self, own: Slot, last: Cursor, mut note: Note) {
        let offset = self.offset(note.position);
        if self.claim(own, last, offset, &mut note, LINE).is_some() {
            self.decide(own, offset, &note, self.void(note.position));
        }
    }

    /// Tries to make the claim that follows `last`, under a mark of `marked` bytes. It completes
    /// the note with the state word at `offset`, and returns the new cursor.
    #[inline(always)]
    pub(super) fn claim(
        &self,
        own: Slot,
        last: Cursor,
        offset: u64,
        note: &mut Note,
        marked: u64,
    ) -> Option<Cursor> {
        note.old_state = self.memory.load(offset, Acquire);
        let cursor = last.successor(own, note.position);
        self.write_note(cursor, note);
        self.set_mark(own, note.position, marked);
        // Publishes the note and the mark to every later load of the cursor.
        if self.memory.swap_if(CURSOR, last.0, cursor.0) {
            return Some(cursor);
        }
        self.clear_mark(own);
        None
    }

    /// Ends a claim with this state, unless it has been fenced. The mark goes only afterwards,
    /// since a fencer takes an unmarked claim for decided.
    #[inline(always)]
    pub(super) fn decide(&self, own: Slot, offset: u64, note: &Note, state: u64) -> bool {
        let decided = self.memory.swap_if(offset, note.old_state, state);
        self.clear_mark(own);
        decided
    }

    /// The length comes first, so that whoever sees the position sees a length at least as new.
    ///
    /// Release, here and in `clear_mark`: pairs with the loads in `way`. Whoever no longer sees
    /// an old mark is past all that was written under it.
    #[inline(always)]
    pub(super) fn set_mark(&self, slot: Slot, position: Position, bytes: u64) {
        self.memory.store(slot.mark_length(), bytes, Release);
        self.memory.store(slot.mark_position(), position.0, Release);
    }

    #[inline(always)]
    pub(super) fn clear_mark(&self, slot: Slot) {
        self.memory.store(slot.mark_position(), Slot::NO_MARK, Release);
    }
}
