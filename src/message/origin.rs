//! What a join adds: where a message was first stored, and the notice of a loss on the way.
//!
//! ```text
//! origin, in metadata:  u64 ring id, u64 number, u64 time, u8 joins left (255 for any number)
//! loss, in a trailer:   u64 ring id, u64 first, u64 last, u64 count (all ones if unknown)
//! ```

use byteorder::{ByteOrder, LE};
use serde::{Deserialize, Serialize};

use super::entries::{self, tag};
use super::{RingId, Seq, Time};

const ANY_HOPS: u8 = u8::MAX;
const ORIGIN_BYTES: usize = 25;

/// Where a message that came through joins was first stored. It never changes on the way, so it
/// names the message in all channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Origin {
    /// That ring.
    pub ring: RingId,
    /// The message's number there.
    pub seq: Seq,
    /// When it was stored there.
    pub time: Time,
    /// How many more joins it may cross, if that is limited.
    pub hops_left: Option<u8>,
}

impl Origin {
    #[inline]
    pub(crate) fn find(metadata: &[u8]) -> Option<Self> {
        let (_, bytes) = entries::iter(metadata).find(|(tag, _)| *tag == tag::ORIGIN)?;
        let bytes: &[u8; ORIGIN_BYTES] = bytes.try_into().ok()?;
        Some(Self {
            ring: RingId(LE::read_u64(bytes)),
            seq: Seq::new(LE::read_u64(&bytes[8..])),
            time: Time::from_nanos(LE::read_u64(&bytes[16..])),
            hops_left: Some(bytes[24]).filter(|hops| *hops != ANY_HOPS),
        })
    }

    /// Makes `out` a copy of `metadata` with this origin first, in place of any other.
    #[inline]
    pub(crate) fn stamp(self, metadata: &[u8], out: &mut Vec<u8>) {
        let mut bytes = [self.hops_left.unwrap_or(ANY_HOPS); ORIGIN_BYTES];
        LE::write_u64_into(&[self.ring.0, self.seq.get(), self.time.nanos()], &mut bytes[..24]);
        out.clear();
        entries::put(out, tag::ORIGIN, &[&bytes]);
        for (tag, content) in entries::iter(metadata).filter(|(tag, _)| *tag != tag::ORIGIN) {
            entries::put(out, tag, &[content]);
        }
    }
}

/// Messages that a join's source lost before the join could carry them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Loss {
    /// The ring that had them.
    pub ring: RingId,
    /// The first of their numbers there.
    pub first: Seq,
    /// The last of their numbers there.
    pub last: Seq,
    /// How many they were, selected by the join or not. After a power cut nobody knows.
    pub count: Option<u64>,
}

impl Loss {
    /// The type of the one record in a notice's frame, which no reader gets as a message.
    pub(crate) const TYPE: &str = "ringbus.loss";

    pub(crate) fn to_words(self) -> [u64; 4] {
        [self.ring.0, self.first.get(), self.last.get(), self.count.unwrap_or(u64::MAX)]
    }

    pub(crate) fn from_words([ring, first, last, count]: [u64; 4]) -> Self {
        Self {
            ring: RingId(ring),
            first: Seq::new(first),
            last: Seq::new(last),
            count: Some(count).filter(|count| *count != u64::MAX),
        }
    }

    pub(crate) fn put(self, trailer: &mut Vec<u8>) {
        entries::put(trailer, tag::LOSS, &[self.to_words().map(u64::to_le_bytes).as_flattened()]);
    }

    pub(crate) fn find(trailer: &[u8]) -> Option<Self> {
        let (_, bytes) =
            entries::iter(trailer).find(|(tag, bytes)| *tag == tag::LOSS && bytes.len() == 32)?;
        Some(Self::from_words(std::array::from_fn(|index| LE::read_u64(&bytes[8 * index..]))))
    }
}
