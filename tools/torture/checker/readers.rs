//! Each reader goes through the numbers in order, and passes over only what it does not select.
//! Promises 2 and 3.

use super::claims::Claim;
use super::{Breach, Checker};
use crate::record::{Cause, Kinds, Sighting, Span};

pub struct Cursor {
    pub channel: usize,
    pub after: u64,
    kinds: Kinds,
}

impl Checker {
    /// A reader may resume from any bookmark that it has had.
    pub(super) fn opened(&mut self, party: usize, channel: usize, after: u64, kinds: Kinds) {
        let old = self.readers.insert(party, Cursor { channel, after, kinds });
        if let Some(old) = old.filter(|old| old.after < after) {
            let detail = format!("party {party} resumed after {after}, and was at {}", old.after);
            self.report(Breach::WrongBookmark, channel, detail);
        }
    }

    pub(super) fn read(&mut self, party: usize, channel: usize, seen: Sighting) {
        self.advance(party, channel, (seen.seq, seen.seq));
        let kinds = self.readers[&party].kinds;
        if self.sighted(party, channel, seen).is_some_and(|kind| !kinds.has(kind)) {
            self.report(Breach::Unselected, channel, format!("party {party} got {}", seen.seq));
        }
    }

    pub(super) fn missed(&mut self, party: usize, channel: usize, span: Span, cause: Cause) {
        self.advance(party, channel, span);
        self.gap(party, channel, span, cause);
    }

    pub(super) fn marked(&mut self, party: usize, channel: usize, seq: u64) {
        let after = self.readers[&party].after;
        if seq < after {
            let detail = format!("party {party} has a bookmark of {seq} after {after}");
            return self.report(Breach::WrongBookmark, channel, detail);
        }
        self.advance(party, channel, (seq + 1, seq));
    }

    fn advance(&mut self, party: usize, channel: usize, (first, last): Span) {
        let cursor = self.readers.get_mut(&party).expect("a reader opens first");
        let (after, kinds) = (cursor.after, cursor.kinds);
        cursor.after = after.max(last);
        if first <= after {
            let breach = if first == after { Breach::Duplicated } else { Breach::Reordered };
            self.report(breach, channel, format!("party {party} got {first} after {after}"));
        } else if first > after + 1 {
            let claim = Claim::Unselected((after + 1, first - 1), kinds);
            self.claim(channel, format!("party {party}"), claim);
        }
    }
}
