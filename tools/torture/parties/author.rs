//! Messages that say who wrote them, and how one that arrives is written down.

use std::hash::{DefaultHasher, Hasher};

use fastrand::Rng;
use ringbus::{Gap, GapReason, Message, Selection};

use crate::record::{Cause, Id, Journal, Kinds, Offer, Sighting, Span, Told};

/// A payload begins with its id.
pub const ID_BYTES: usize = 16;

pub struct Draft {
    pub id: Id,
    pub type_name: String,
    pub payload: Vec<u8>,
}

pub struct Author {
    next: Id,
    rng: Rng,
}

impl Author {
    pub fn new(serial: u64, rng: Rng) -> Self {
        Self { next: (serial * 1_000_000, 0), rng }
    }

    /// Goes on under a new name, since a send of unknown outcome may yet be stored after later ones.
    pub fn start_over(&mut self) {
        self.next = (self.next.0 + 1, 0);
    }

    /// Makes messages of these kinds, and records that they are about to be sent.
    pub fn draft(&mut self, journal: &mut Journal, kinds: &[u8], is_batch: bool) -> Vec<Draft> {
        let first = self.next;
        let (drafts, offers) = kinds.iter().map(|kind| self.compose(*kind)).unzip();
        journal.write(Told::Sending { first, offers, is_batch });
        drafts
    }

    pub fn draft_any(&mut self, journal: &mut Journal, count: usize, is_batch: bool) -> Vec<Draft> {
        let kinds = Vec::from_iter((0..count).map(|_| self.rng.u8(..4)));
        self.draft(journal, &kinds, is_batch)
    }

    fn compose(&mut self, kind: u8) -> (Draft, Offer) {
        let id = self.next;
        self.next.1 += 1;
        let longest = if self.rng.bool() { 100 } else { 1700 };
        // Zeros are what an unwritten part of a ring holds.
        let mut payload = vec![0; self.rng.usize(ID_BYTES + 1..longest)];
        if self.rng.u8(..8) > 0 {
            self.rng.fill(&mut payload);
        }
        payload[..ID_BYTES].copy_from_slice(&[id.0.to_le_bytes(), id.1.to_le_bytes()].concat());
        let type_name = format!("kind.{kind}");
        let offer =
            Offer { kind, bytes: payload.len() as u32, digest: digest(&type_name, &payload) };
        (Draft { id, type_name, payload }, offer)
    }
}

fn digest(type_name: &str, payload: &[u8]) -> u32 {
    let mut hasher = DefaultHasher::new();
    hasher.write(type_name.as_bytes());
    hasher.write(payload);
    hasher.finish() as u32
}

pub fn selection(kinds: Kinds) -> Selection {
    let digits = String::from_iter((0..4).filter(|it| kinds.has(*it)).map(|it| it.to_string()));
    match kinds {
        Kinds::ALL => Selection::all(),
        _ => Selection::matching(&format!(r"^kind\.[{digits}]$")).unwrap(),
    }
}

pub fn bare_sighting(seq: u64, type_name: &str, payload: &[u8]) -> Sighting {
    let word = |at: usize| payload.get(at..at + 8).map_or([0xff; 8], |it| it.try_into().unwrap());
    let id = (u64::from_le_bytes(word(0)), u64::from_le_bytes(word(8)));
    Sighting { seq, time: None, id, digest: digest(type_name, payload), origin: None }
}

pub fn sighting(message: Message<'_>) -> Sighting {
    Sighting {
        time: Some(message.time().nanos()),
        origin: message.origin().map(|origin| (origin.seq.get(), origin.time.nanos())),
        ..bare_sighting(message.seq().get(), message.type_name(), message.payload())
    }
}

pub fn span_and_cause(gap: Gap) -> (Span, Cause) {
    let cause = match gap.reason {
        GapReason::Overwritten => Cause::Overwritten,
        GapReason::Damaged => Cause::Damaged,
        GapReason::PowerCut => Cause::PowerCut,
        GapReason::Upstream(loss) => Cause::Upstream((loss.first.get(), loss.last.get())),
        other => panic!("a gap has the unknown reason {other}"),
    };
    ((gap.first.get(), gap.last.get()), cause)
}
