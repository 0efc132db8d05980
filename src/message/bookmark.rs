//! How far a reader has looked.

use std::fmt;
use std::str::FromStr;

use super::{RingId, Seq, Time};
use crate::error::{Error, Result, error};

/// A place just after one message of one ring. It prints as one shell-safe word.
///
/// It carries that message's time as a guard, so that a ring restored from an old copy, where the
/// number may since have gone to another message, refuses it.
///
/// ```
/// let bookmark: ringbus::Bookmark = "5f0c9a31d2e47b68-42-1798904055000000000".parse()?;
/// assert_eq!(bookmark.seq().get(), 42);
/// # Ok::<(), ringbus::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bookmark {
    pub(crate) ring: RingId,
    pub(crate) seq: Seq,
    /// Zero where no message's time is known: before the first, and after a gap.
    pub(crate) guard: Time,
}

impl Bookmark {
    pub(crate) fn unguarded(ring: RingId, seq: Seq) -> Self {
        Self { ring, seq, guard: Time::default() }
    }

    /// The ring that it belongs to.
    pub fn ring(&self) -> RingId {
        self.ring
    }

    /// The last message looked at; 0 before the first.
    pub fn seq(&self) -> Seq {
        self.seq
    }

    /// That message's time, unless the bookmark stands after a gap or before the first message.
    pub fn time(&self) -> Option<Time> {
        (self.guard != Time::default()).then_some(self.guard)
    }
}

impl fmt::Display for Bookmark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}", self.ring, self.seq, self.guard.nanos())
    }
}

impl FromStr for Bookmark {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (ring, rest) = text.split_once('-')?;
            let (seq, guard) = rest.split_once('-')?;
            Some(Self {
                ring: ring.parse().ok()?,
                seq: Seq::new(seq.parse().ok()?),
                guard: Time::from_nanos(guard.parse().ok()?),
            })
        };
        parse().ok_or_else(|| {
            error!(
                InvalidInput,
                "invalid bookmark {text:?}: expected RING-SEQ-TIME, \
                 such as 5f0c9a31d2e47b68-42-1798904055000000000"
            )
        })
    }
}

super::serde_as_text!(Bookmark);
