//! What a join adds: where a message was first stored, and the notice of a loss on the way.
//!
//! ```text
//! origin, in metadata:  u64 ring id, u64 number, u64 time, u64 epoch, u8 joins left (255 for any)
//! loss, in a trailer:   u64 ring id, u64 first, u64 last, u64 count (all ones if unknown), u64 epoch
//! ```

use byteorder::{ByteOrder, LE};
use serde::{Deserialize, Serialize};

use super::entries::{self, tag};
use super::{Epoch, RingId, Seq, Time};

const ANY_HOPS: u8 = u8::MAX;
const ORIGIN_BYTES: usize = 33;

/// Where a message that came through joins was first stored. It never changes on the way.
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
    /// With the number, it names the message in all channels.
    #[serde(skip)]
    pub(crate) epoch: Epoch,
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
            hops_left: Some(bytes[32]).filter(|hops| *hops != ANY_HOPS),
            epoch: Epoch(LE::read_u64(&bytes[24..])),
        })
    }

    /// Makes `out` a copy of `metadata` with this origin first, in place of any other.
    #[inline]
    pub(crate) fn stamp(self, metadata: &[u8], out: &mut Vec<u8>) {
        let mut bytes = [self.hops_left.unwrap_or(ANY_HOPS); ORIGIN_BYTES];
        let words = [self.ring.0, self.seq.get(), self.time.nanos(), self.epoch.0];
        LE::write_u64_into(&words, &mut bytes[..32]);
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
    /// That of the last number. A loss that was printed for people comes back without it.
    #[serde(default)]
    pub(crate) epoch: Epoch,
}

impl Loss {
    /// The type of the one record in a notice's frame, which no reader gets as a message.
    pub(crate) const TYPE: &str = "ringbus.loss";

    /// The loss of one message. It is the same by all ways, and none where the message came from.
    pub(crate) fn of(Origin { ring, seq, epoch, .. }: Origin) -> Self {
        Self { ring, first: seq, last: seq, count: Some(1), epoch }
    }

    pub(crate) fn to_words(self) -> [u64; 5] {
        [
            self.ring.0,
            self.first.get(),
            self.last.get(),
            self.count.unwrap_or(u64::MAX),
            self.epoch.0,
        ]
    }

    pub(crate) fn from_words([ring, first, last, count, epoch]: [u64; 5]) -> Self {
        Self {
            ring: RingId(ring),
            first: Seq::new(first),
            last: Seq::new(last),
            count: Some(count).filter(|count| *count != u64::MAX),
            epoch: Epoch(epoch),
        }
    }

    pub(crate) fn put(self, trailer: &mut Vec<u8>) {
        entries::put(trailer, tag::LOSS, &[self.to_words().map(u64::to_le_bytes).as_flattened()]);
    }

    pub(crate) fn find(trailer: &[u8]) -> Option<Self> {
        let (_, bytes) =
            entries::iter(trailer).find(|(tag, bytes)| *tag == tag::LOSS && bytes.len() == 40)?;
        Some(Self::from_words(std::array::from_fn(|index| LE::read_u64(&bytes[8 * index..]))))
    }
}
