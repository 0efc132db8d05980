//! Statements that can only be judged once others have told what the numbers stand for.
//! Promises 2, 4 and 8.

use super::history::History;
use super::{Breach, Checker};
use crate::record::{Cause, Id, Kinds, Span};

/// What a number weighs that nobody saw: more than any message.
const UNSEEN_WEIGHT: u64 = 4096;

#[derive(Debug)]
pub enum Claim {
    /// None of these numbers is selected.
    Unselected(Span, Kinds),
    /// By this record the ring had overwritten these numbers.
    Overwritten(Span, u64),
    /// The message has one of these numbers.
    Stored(Id, Span),
}

impl Claim {
    fn refutation(&self, history: &History) -> Option<(Breach, String)> {
        match *self {
            Self::Unselected((first, last), kinds) => {
                let selected = history.slots.range(first..=last).find(|(_, it)| it.is_in(kinds));
                let seq = selected.map(|(seq, _)| *seq).or((kinds == Kinds::ALL).then_some(first));
                seq.map(|seq| (Breach::Lost, format!("passed over {seq} in {first} to {last}")))
            }
            Self::Overwritten((first, last), by) => {
                // Void claims and jumps take room too, and the frontier runs ahead of the writers.
                let needed = history.rules.smallest_bytes / 2;
                let mut weight = 0;
                for seq in last + 1..=history.highest {
                    weight += match history.slots.get(&seq) {
                        Some(slot) if slot.since > by => 0,
                        Some(slot) => slot.weight,
                        None => UNSEEN_WEIGHT,
                    };
                    if weight >= needed {
                        return None;
                    }
                }
                let detail =
                    format!("missed {first} to {last}, which only {weight} bytes followed");
                Some((Breach::WrongGap, detail))
            }
            Self::Stored(id, (first, last)) => {
                let is_lost = !history.places.contains_key(&id)
                    && (first..=last).all(|seq| history.slots.contains_key(&seq));
                is_lost.then(|| (Breach::Lost, format!("had {id:?} confirmed, which is nowhere")))
            }
        }
    }
}

impl Checker {
    pub(super) fn judge_claims(&mut self, channel: usize, is_final: bool) {
        loop {
            let history = &mut self.channels[channel];
            if history.claims.front().is_none_or(|(due, ..)| !is_final && *due > history.highest) {
                return;
            }
            let (_, who, claim) = history.claims.pop_front().unwrap();
            if let Some((breach, detail)) = claim.refutation(history) {
                self.report(breach, channel, format!("{who} {detail}"));
            }
        }
    }

    /// Checks that a gap has the cause that it names.
    pub(super) fn gap(&mut self, party: usize, channel: usize, span: Span, cause: Cause) {
        let (history, (first, last)) = (&self.channels[channel], span);
        let is_possible = match cause {
            _ if first > last => false,
            Cause::Overwritten => {
                self.claim(channel, format!("party {party}"), Claim::Overwritten(span, self.now));
                true
            }
            Cause::Damaged => (first..=last).all(|seq| history.damaged.contains(&seq)),
            Cause::PowerCut => false,
            Cause::Upstream(lost) => first == last && self.join_lost(channel, first, lost),
        };
        if !is_possible {
            let detail = format!("party {party} missed {first} to {last} as {cause:?}");
            self.report(Breach::WrongGap, channel, detail);
        }
    }
}
