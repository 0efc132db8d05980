//! What a reader hands out.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Bookmark, DeliveryOptions, Loss, Origin, Properties, Seq, Time};

/// The outcome of one read.
#[derive(Clone, Copy, Debug)]
#[must_use = "a gap must not be overlooked"]
pub enum Event<'a> {
    /// The next selected message.
    Message(Message<'a>),
    /// Messages that this reader will never get, whether it would have selected them or not.
    Gap(Gap),
    /// Nothing came within the wait.
    Idle,
}

/// A stored message, lent from the reader's own buffer.
#[derive(Clone, Copy, Debug)]
pub struct Message<'a> {
    pub(crate) bookmark: Bookmark,
    pub(crate) type_name: &'a str,
    pub(crate) metadata: &'a [u8],
    pub(crate) payload: &'a [u8],
}

impl<'a> Message<'a> {
    /// Its number in the channel.
    #[inline]
    pub fn seq(&self) -> Seq {
        self.bookmark.seq
    }

    /// When it was stored. Within a channel this never decreases.
    #[inline]
    pub fn time(&self) -> Time {
        self.bookmark.guard
    }

    /// Its type.
    #[inline]
    pub fn type_name(&self) -> &'a str {
        self.type_name
    }

    /// Its bytes, exactly as sent.
    #[inline]
    pub fn payload(&self) -> &'a [u8] {
        self.payload
    }

    /// Its typed properties.
    #[inline]
    pub fn properties(&self) -> Properties<'a> {
        Properties(self.metadata)
    }

    /// How it is to be delivered to named subscribers.
    #[inline]
    pub fn delivery(&self) -> DeliveryOptions<'a> {
        DeliveryOptions(self.metadata)
    }

    /// Where and when it was first stored, if it came here through a join.
    #[inline]
    pub fn origin(&self) -> Option<Origin> {
        Origin::find(self.metadata)
    }

    /// The place just after it.
    #[inline]
    pub fn bookmark(&self) -> Bookmark {
        self.bookmark
    }
}

/// A run of sequence numbers that a reader will never get.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    /// The first number missed.
    pub first: Seq,
    /// The last number missed.
    pub last: Seq,
    /// Why they are missed.
    pub reason: GapReason,
}

impl Gap {
    /// How many messages are missed. After a power cut nobody knows.
    pub fn count(&self) -> Option<u64> {
        match self.reason {
            GapReason::PowerCut => None,
            GapReason::Upstream(loss) => loss.count,
            _ => Some(self.last + 1 - self.first),
        }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { first, last, reason } = self;
        if let GapReason::Upstream(Loss { ring, first, last, count, .. }) = reason {
            let count = count.map_or("an unknown number of".to_owned(), |count| count.to_string());
            return write!(
                f,
                "{count} messages lost upstream, before a join ({first} to {last} of ring {ring})"
            );
        }
        match self.count() {
            Some(1) => write!(f, "1 message {reason} ({first})"),
            Some(count) => write!(f, "{count} messages {reason} ({first} to {last})"),
            None => {
                write!(f, "an unknown number of messages lost in a power cut ({first} to {last})")
            }
        }
    }
}

/// Why messages are missed. It prints as in JSON: `overwritten`, `damaged`, `power-cut` or
/// `upstream`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum GapReason {
    /// The ring came round before the reader got there.
    Overwritten,
    /// Their frames fail their checksums.
    Damaged,
    /// The machine stopped before they reached the disk, if they existed at all.
    PowerCut,
    /// A join could not carry them here. The gap is one number long, and stands where they would.
    Upstream(Loss),
}

impl fmt::Display for GapReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Upstream(_) => f.write_str("upstream"),
            _ => self.serialize(f),
        }
    }
}
