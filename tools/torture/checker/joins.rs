//! A join's destination accounts for its source's numbers in order: each is carried, reported as
//! lost, or not selected.

use super::claims::Claim;
use super::history::Slot;
use super::sends::OVERHEAD_BYTES;
use super::{Breach, Checker};
use crate::record::Span;

impl Checker {
    /// Holds a newly known number of a destination against its neighbours.
    pub(super) fn follow_join(&mut self, channel: usize, seq: u64) {
        let history = &self.channels[channel];
        let Some((source, kinds)) = history.rules.source else { return };
        let upstream = |(seq, slot): (&u64, &Slot)| (*seq, slot.upstream.unwrap());
        let before = history.slots.range(..seq).next_back().map_or((0, (0, 0)), upstream);
        let this = upstream((&seq, &history.slots[&seq]));
        let after = history.slots.range(seq + 1..).next().map(upstream);

        if !history.slots[&seq].is_in(kinds) {
            self.report(Breach::Unselected, channel, format!("the join carried {seq}"));
        }
        for (early, late) in [(before, this)].into_iter().chain(after.map(|after| (this, after))) {
            let ((early_seq, (_, through)), (late_seq, (from, _))) = (early, late);
            if from <= through {
                let detail = format!("{late:?} of the source follows {early:?}");
                self.report(Breach::Reordered, channel, detail);
            } else if late_seq == early_seq + 1 && from > through + 1 {
                self.claim(source, "the join", Claim::Unselected((through + 1, from - 1), kinds));
            }
        }
    }

    /// Notes a notice of loss, and says whether the channel can have one.
    pub(super) fn join_lost(&mut self, channel: usize, seq: u64, lost: Span) -> bool {
        let Some((source, _)) = self.channels[channel].rules.source else { return false };
        let slot = Slot { message: None, weight: OVERHEAD_BYTES, since: 0, upstream: Some(lost) };
        if self.fill(channel, seq, slot) {
            self.claim(source, "the join", Claim::Overwritten(lost, self.now));
        }
        true
    }

    /// The number of the closing message, or of its copy, once that is known.
    pub(super) fn last_of(&self, channel: usize) -> Option<u64> {
        let history = &self.channels[channel];
        let Some((source, _)) = history.rules.source else { return history.closed };
        let source = &self.channels[source];
        let (id, _) = source.slots.get(&source.closed?)?.message?;
        history.places.get(&id).copied()
    }
}
