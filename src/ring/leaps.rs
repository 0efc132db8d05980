//! The runs of sequence numbers that were passed over after power cuts.
//!
//! A number in a leap may have gone to a message that was lost, so it is never used, and nobody
//! can say how many messages a leap stands for.

use std::ops::Range;

use crate::message::{Gap, GapReason, Seq};

/// As many as fit in a checkpoint.
pub const MAX_LEAPS: usize = 240;

/// In rising order, and apart.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Leaps(pub Vec<Range<Seq>>);

impl Leaps {
    /// Adds the newest leap. It swallows those that it reaches back into; past the limit, the
    /// oldest two become one.
    pub fn add(&mut self, mut leap: Range<Seq>) {
        while let Some(last) = self.0.pop_if(|last| last.end >= leap.start) {
            leap.start = leap.start.min(last.start);
        }
        self.0.push(leap);
        if self.0.len() > MAX_LEAPS {
            let oldest = self.0.remove(0);
            self.0[0].start = oldest.start;
        }
    }

    /// The first stretch of `missing` that has one reason: a power cut, or else `reason`.
    pub fn first_gap(&self, missing: Range<Seq>, reason: GapReason) -> Gap {
        let (end, reason) = match self.0.iter().find(|leap| leap.end > missing.start) {
            Some(leap) if leap.start <= missing.start => (leap.end, GapReason::PowerCut),
            Some(leap) => (leap.start, reason),
            None => (missing.end, reason),
        };
        Gap { first: missing.start, last: end.min(missing.end).previous(), reason }
    }

    /// How many messages have their numbers in `range`.
    pub fn count(&self, range: Range<Seq>) -> u64 {
        let leapt = self.0.iter().map(|leap| leap.end.min(range.end) - leap.start.max(range.start));
        leapt.fold(range.end - range.start, u64::saturating_sub)
    }

    /// The number of the message that is `count` messages before `end`.
    pub fn back_from(&self, end: Seq, count: u64) -> Seq {
        let mut seq = end.get().saturating_sub(count);
        for leap in self.0.iter().rev().filter(|leap| leap.start < end) {
            if seq < leap.end.get() {
                seq = seq.saturating_sub(leap.end.min(end) - leap.start);
            }
        }
        Seq::new(seq)
    }
}
