//! A subscriber's workers get each selected message, or its gap, and none after its acknowledgement.

use super::history::WINDOW;
use super::{Breach, Checker};
use crate::record::{Cause, Sighting, Span};

#[derive(Clone, Copy)]
pub enum Fate {
    /// It is in a gap, or an acknowledgement was sent that may have taken effect.
    Excused,
    /// Its acknowledgement was confirmed by this record.
    Done(u64),
}

impl Checker {
    pub(super) fn took(&mut self, party: usize, channel: usize, seen: Sighting) {
        let kind = self.sighted(party, channel, seen);
        let (history, seq) = (&mut self.channels[channel], seen.seq);
        let kinds = history.rules.subscriber.expect("a worker has a subscriber");
        match history.fates.get(&seq) {
            Some(Fate::Done(at)) if *at < self.takes[&party] => {
                self.report(Breach::Redelivered, channel, format!("party {party} took {seq}"))
            }
            _ if kind.is_some_and(|kind| !kinds.has(kind)) => {
                self.report(Breach::Unselected, channel, format!("party {party} took {seq}"))
            }
            _ => {}
        }
    }

    pub(super) fn took_gap(&mut self, party: usize, channel: usize, span: Span, cause: Cause) {
        if self.channels[channel].rules.waits {
            let detail = format!("party {party} missed {span:?} in a ring that waits");
            self.report(Breach::WrongGap, channel, detail);
        }
        self.gap(party, channel, span, cause);
        self.acking(channel, &Vec::from_iter((span.0..=span.1).take(WINDOW as usize)));
    }

    pub(super) fn acking(&mut self, channel: usize, seqs: &[u64]) {
        for &seq in seqs {
            self.channels[channel].fates.entry(seq).or_insert(Fate::Excused);
        }
    }

    pub(super) fn acked(&mut self, channel: usize, seqs: &[u64]) {
        self.channels[channel].fates.extend(seqs.iter().map(|&seq| (seq, Fate::Done(self.now))));
    }

    /// The selected numbers up to `last` that no worker has finished or been told the loss of.
    pub(super) fn unsettled(&self, channel: usize, last: u64) -> Vec<u64> {
        let history = &self.channels[channel];
        let Some(kinds) = history.rules.subscriber else { return Vec::new() };
        let selected = history.slots.range(..=last).filter(|(_, slot)| slot.is_in(kinds));
        selected.map(|(seq, _)| *seq).filter(|seq| !history.fates.contains_key(seq)).collect()
    }
}
