//! What was sent, against what was confirmed and what was seen. Promises 4 and 6.

use super::claims::Claim;
use super::history::Slot;
use super::{Breach, Checker};
use crate::record::{Id, Offer, Sighting, Span};

/// More than a frame's header, trailer, padding, type and origin take together.
pub const OVERHEAD_BYTES: u64 = 256;

#[derive(Clone, Copy)]
pub struct Sent {
    offer: Offer,
    channel: usize,
    /// The places among its author's messages of its batch, or of itself alone.
    batch: Span,
    /// The highest number known before it was sent.
    floor: u64,
    since: u64,
    is_refused: bool,
}

impl Sent {
    fn slot(&self, id: Id, upstream: Option<Span>) -> Slot {
        let weight = u64::from(self.offer.bytes) + OVERHEAD_BYTES;
        Slot { message: Some((id, self.offer.kind)), weight, since: self.since, upstream }
    }
}

fn ids((author, last): Id, count: u64) -> impl Iterator<Item = Id> {
    (last + 1 - count..=last).map(move |index| (author, index))
}

impl Checker {
    pub(super) fn sending(&mut self, channel: usize, first: Id, offers: &[Offer], is_batch: bool) {
        let history = &mut self.channels[channel];
        let (floor, since) = (history.highest, self.now);
        let whole = (first.1, first.1 + offers.len() as u64 - 1);
        for (&offer, index) in offers.iter().zip(first.1..) {
            let batch = if is_batch { whole } else { (index, index) };
            let sent = Sent { offer, channel, batch, floor, since, is_refused: false };
            self.sent.insert((first.0, index), sent);
            history.offers.push_back((floor, (first.0, index)));
            history.offered += 1;
        }
    }

    pub(super) fn stored(&mut self, channel: usize, last: Id, count: u64, seq: u64) {
        self.place(channel, seq, last);
        for id in ids(last, count) {
            if !self.channels[channel].places.contains_key(&id)
                && let Some(sent) = self.sent.get(&id)
            {
                self.claim(channel, "its author", Claim::Stored(id, (sent.floor + 1, seq)));
            }
        }
    }

    pub(super) fn refused(&mut self, channel: usize, last: Id, count: u64) {
        for id in ids(last, count) {
            self.sent.entry(id).and_modify(|sent| sent.is_refused = true);
            if let Some(seq) = self.channels[channel].places.get(&id) {
                self.report(Breach::Stowaway, channel, format!("{id:?} is {seq}"));
            }
        }
    }

    /// Notes a message that a party got, and returns its kind unless nobody sent it.
    pub(super) fn sighted(&mut self, party: usize, channel: usize, seen: Sighting) -> Option<u8> {
        let source = self.channels[channel].rules.source.map(|(source, _)| source);
        let sent = self.sent.get(&seen.id).copied().filter(|sent| {
            (sent.offer.digest, sent.channel) == (seen.digest, source.unwrap_or(channel))
                && source.is_some() == seen.origin.is_some()
        });
        let Some(sent) = sent else {
            self.report(Breach::Corrupted, channel, format!("party {party} got {seen:?}"));
            return None;
        };
        match seen.origin {
            Some((seq, time)) => {
                self.place(sent.channel, seq, seen.id);
                self.timed(sent.channel, seq, time);
                self.fill(channel, seen.seq, sent.slot(seen.id, Some((seq, seq))));
            }
            None => self.place(channel, seen.seq, seen.id),
        }
        if let Some(time) = seen.time {
            self.timed(channel, seen.seq, time);
        }
        Some(sent.offer.kind)
    }

    /// A message has this number where it was sent. So its whole batch must lie around it.
    fn place(&mut self, channel: usize, seq: u64, id: Id) {
        let Some(&sent) = self.sent.get(&id) else { return };
        if seq > self.channels[channel].offered {
            return self.report(Breach::Leapt, channel, format!("{id:?} is {seq}"));
        }
        if !self.fill(channel, seq, sent.slot(id, None)) {
            return;
        }
        if sent.is_refused {
            self.report(Breach::Stowaway, channel, format!("{id:?} is {seq}"));
        }
        if seq <= sent.floor {
            let detail = format!("{id:?} is {seq}, but was sent after {}", sent.floor);
            self.report(Breach::Reordered, channel, detail);
        }
        for index in sent.batch.0..=sent.batch.1 {
            if let Some(mate) = self.sent.get(&(id.0, index)) {
                let slot = mate.slot((id.0, index), None);
                self.fill(channel, (seq + index).saturating_sub(id.1), slot);
            }
        }
    }
}
