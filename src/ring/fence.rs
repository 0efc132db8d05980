//! Getting past a claim whose publisher has died or frozen.
//!
//! Fencing needs no proof of either. If the publisher was only slow, its commit fails and it
//! appends again, and its mark keeps its late writes away from other frames.

use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::time::Duration;

use super::control::{Claim, Outcome};
use super::layout::{FENCED, LINE, Slot};
use super::{Memory, Ring};

/// How long a claim may stay undecided. It doubles with each setback of its publisher, so that
/// one stalled by write-back gets through in the end.
const PATIENCE: Duration = Duration::from_millis(4);
const MAX_DOUBLINGS: u8 = 4;
const _: () = assert!(PATIENCE.as_millis() << MAX_DOUBLINGS < 100, "the promised longest hold-up");

/// No mark, like [`Slot::NO_MARK`], but left by someone who has not seen the slot's last claim
/// to its end.
const ABANDONED: u64 = Slot::NO_MARK - 1;

impl<M: Memory> Ring<M> {
    /// Waits for an undecided claim, and in the end makes it void.
    #[cold]
    pub(super) fn await_or_fence(&self, own: Slot, claim: &Claim) {
        let note = &claim.note;
        let pending = || self.outcome(note) == Outcome::Undecided && self.cursor() == claim.cursor;
        self.memory.wait_while(PATIENCE * (1 << note.setbacks.min(MAX_DOUBLINGS)), pending);
        if !pending() {
            return;
        }
        // A publisher keeps its mark until its claim is decided. If it has let go, only damage can
        // have put the old word back (zeros over zeros, say), and the numbers must count as used.
        // Acquire: pairs with the store in `clear_mark`.
        let mark = self.memory.load(claim.cursor.slot().mark_position(), Acquire);
        let unfinished = [note.position.0, ABANDONED].contains(&mark);
        let state = if unfinished { self.void(note.position) } else { !note.old_state };
        // We too may freeze, just before the swap. Without a mark, that swap could land laps
        // later in a payload that repeats the old word.
        self.set_mark(own, note.position, LINE);
        // Pairs with the fence in `clear_way`: either we see the claim decided, or it sees our mark.
        self.memory.fence(SeqCst);
        if pending() && self.memory.swap_if(self.offset(note.position), note.old_state, state) {
            self.memory.update(FENCED, |count| count.wrapping_add(1));
        }
        self.abandon_mark(own);
    }

    /// Lifts any mark of a slot whose lock we hold.
    pub(super) fn abandon_mark(&self, slot: Slot) {
        let lift = |mark| if mark == Slot::NO_MARK { mark } else { ABANDONED };
        self.memory.update(slot.mark_position(), lift);
    }
}
