//! What a ring holds of each type.
//!
//! A [`Listing`] answers one request. It reads the list that the channel's [`Keeper`] shares among
//! all who ask, which comes from a [`summary`] that is brought up to date on demand. A filter over
//! properties, or more types than a summary has room for, takes a [`scan`] of the whole ring.

mod keeper;
mod listing;
mod scan;
mod summary;
mod tallies;

use std::time::Duration;

pub(super) use keeper::Keeper;
pub(super) use listing::Listing;
pub(super) use scan::MAX_CENSUSES;

use super::span::{Mark, Span};
use crate::message::Message;
use crate::wire::TypeSummary;

const PAGE_TYPES: usize = 1000;
/// How long a thread works at a time, so that the client hears from us and a stop is not held up.
const SLICE: Duration = Duration::from_millis(100);

/// What a ring holds of one type, with the spans of its oldest and newest message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Held {
    pub summary: TypeSummary,
    pub oldest: Span,
    pub newest: Span,
}

/// Some messages of one type.
#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    count: u64,
    bytes: u64,
    oldest: Mark,
}

impl Tally {
    /// Adds a message that is newer than the others.
    #[inline]
    fn add(&mut self, message: Message<'_>) {
        if self.count == 0 {
            self.oldest = Mark::of(message);
        }
        self.count += 1;
        self.bytes += message.payload().len() as u64;
    }

    fn held(self, name: String, newest: Mark) -> Held {
        let summary = TypeSummary {
            type_name: name,
            count: self.count,
            bytes: self.bytes,
            oldest_seq: self.oldest.seq,
            oldest_time: self.oldest.time,
            newest_seq: newest.seq,
            newest_time: newest.time,
        };
        Held { summary, oldest: self.oldest.span, newest: newest.span }
    }
}
