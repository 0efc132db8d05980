//! Keeps a join's order in a stream that may store a message although an earlier one failed.
//!
//! Each message names the one that its join sent before it. One that is stored without that one
//! before it is a *stray*. Its writer sends it again, after what is missing, and readers skip it.
//! Both judge by the same rule, so whatever a reader skips does come again.

use std::fmt;

use foldhash::HashMap;

use super::cursor::{Content, Cursor, Step};
use super::envelope;
use super::stream::Stream;
use crate::error::{Result, error};

/// How many writers a reader keeps track of.
const MAX_WRITERS: usize = 100_000;

/// A message's place among those of its join. Its numbers are those of the join's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    /// The join, as the writer for one epoch of its source.
    pub join: u64,
    /// The stream that it was sent to. In a copy elsewhere it means nothing.
    pub stream: u32,
    pub seq: u64,
    pub previous: u64,
    /// How far the chain was known to be whole when it was sent.
    pub known: Anchor,
}

/// The chain is whole up to `seq`, and all that continues it is stored after `stream_seq`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Anchor {
    pub seq: u64,
    pub stream_seq: u64,
}

impl Link {
    pub fn parse(text: &str) -> Option<Self> {
        let mut words = text.split(' ');
        let mut number = |radix| u64::from_str_radix(words.next()?, radix).ok();
        Some(Self {
            join: number(16)?,
            stream: number(16)?.try_into().ok()?,
            seq: number(10)?,
            previous: number(10)?,
            known: Anchor { seq: number(10)?, stream_seq: number(10)? },
        })
    }

    /// Lengthens a chain that is whole up to `end`, unless this is a stray. Says whether it fits.
    pub fn extend(self, end: &mut u64) -> bool {
        let fits = self.previous <= self.known.seq.max(*end);
        if fits {
            *end = self.seq.max(*end);
        }
        fits
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { join, stream, seq, previous, known } = self;
        write!(f, "{join:x} {stream:x} {seq} {previous} {} {}", known.seq, known.stream_seq)
    }
}

/// What a reader knows of the chains in a stream. It is not stored, since each link says from where
/// its chain can be followed.
#[derive(Debug)]
pub struct Chains {
    ends: HashMap<u64, u64>,
    /// The reader has seen every message after this number.
    seen_after: u64,
    /// Whether what lies just before those is gone.
    is_after_gap: bool,
}

impl Chains {
    pub fn starting_after(position: u64) -> Self {
        Self { ends: HashMap::default(), seen_after: position, is_after_gap: false }
    }

    pub fn note_gap(&mut self, last: u64) {
        *self = Self { is_after_gap: true, ..Self::starting_after(last) };
    }

    /// Whether the message with this link, stored under this number, is no stray.
    pub fn admit(&mut self, stream: &Stream, link: Link, stream_seq: u64) -> Result<bool> {
        if link.stream != stream.id() {
            return Ok(true);
        }
        if self.ends.len() >= MAX_WRITERS {
            self.note_gap(stream_seq - 1);
        }
        let is_unseen = link.previous > link.known.seq && link.known.stream_seq < self.seen_after;
        let mut end = match self.ends.get(&link.join) {
            Some(end) => *end,
            None if !is_unseen => 0,
            // Nobody can tell any more, and out of order beats never.
            None if self.is_after_gap => link.previous,
            None => self.look_back(stream, link)?,
        };
        let fits = link.extend(&mut end);
        self.ends.insert(link.join, end);
        Ok(fits)
    }

    /// Where this link's chain ended when the reader started.
    fn look_back(&self, stream: &Stream, link: Link) -> Result<u64> {
        let mut cursor = Cursor::new(stream, link.known.stream_seq, Content::Headers)?;
        let mut end = link.known.seq;
        while let Some(step) = cursor.next_until(self.seen_after)? {
            let Step::Stored(stored) = step else { return Ok(link.previous) };
            if let Some(earlier) = envelope::link(&stored.message).filter(|it| it.join == link.join)
            {
                earlier.extend(&mut end);
            }
        }
        if cursor.position < self.seen_after {
            return Err(error!(NoServer, "the stream does not deliver what it has"));
        }
        Ok(end)
    }
}
