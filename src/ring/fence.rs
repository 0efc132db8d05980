//! Getting past a claim whose publisher has died or frozen.
//!
//! Fencing needs no proof of either. If the publisher was only slow, its commit fails and it
//! appends again, and its mark keeps its late writes away from other frames.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::control::{Claim, Outcome};
use super::layout::{FENCED, LINE, Slot};
use super::{Memory, Ring};

/// How long a claim may stay undecided. It doubles with each setback of its publisher, so that
/// one stalled by write-back gets through in the end.
const PATIENCE: Duration = Duration::from_millis(4);
const MAX_DOUBLINGS: u32 = 4;
const _: () = assert!(PATIENCE.as_millis() << MAX_DOUBLINGS < 100, "the promised longest hold-up");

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
        // We too may freeze, just before the swap. Without a mark, that swap could land laps
        // later in a payload that repeats the old word.
        self.set_mark(own, note.position, LINE);
        // Pairs with the fence in `clear_way`: either we see the claim decided, or it sees our mark.
        self.memory.fence(SeqCst);
        if pending()
            && self.memory.swap_if(
                self.offset(note.position),
                note.old_state,
                self.void(note.position),
            )
        {
            self.memory.update(FENCED, |count| count.wrapping_add(1));
        }
        self.clear_mark(own);
    }
}
