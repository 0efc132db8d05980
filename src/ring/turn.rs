//! Publishers that send flat out take turns.
//!
//! Each change of publisher moves several cache lines between cores, which costs as much as dozens
//! of appends. And one that has those lines wins every race against one that must fetch them. So
//! the loser of a race knocks, and the winner then stands back for a turn.
//!
//! A knock is only advice, so it needs no ordering. One that a dead publisher left costs one turn.

use std::hint;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::layout::{KNOCK, Slot};
use super::{Memory, Ring};

const TURN: Duration = Duration::from_micros(8);

impl<M: Memory> Ring<M> {
    #[inline(always)]
    pub(super) fn is_knocked_at(&self) -> bool {
        self.memory.load(KNOCK, Relaxed) != 0
    }

    pub(super) fn knock(&self) {
        if !self.is_knocked_at() {
            self.memory.store(KNOCK, 1, Relaxed);
        }
    }

    pub(super) fn clear_knock(&self) {
        self.memory.store(KNOCK, 0, Relaxed);
    }

    /// Stands back if this slot made the last claim and another has knocked. It does not look at
    /// the ring meanwhile, since each look would take a line from whoever appends.
    pub(super) fn give_way(&self, own: Slot) {
        if self.is_knocked_at() && self.cursor().slot() == own {
            spin_until(Instant::now() + TURN);
        }
    }
}

/// For a wait so short that giving up the core would take longer.
#[cold]
pub(crate) fn spin_until(end: Instant) {
    while Instant::now() < end {
        hint::spin_loop();
    }
}
