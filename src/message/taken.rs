//! What a subscriber's worker gets from one take.

use super::record::Record;
use super::{Batch, Bookmark, Gap, Message, RingId, Seq, Time};
use crate::error::Result;

/// The gaps and messages from one take or browse. It owns them, so they can be worked on while
/// others are acknowledged or taken.
#[derive(Clone, Debug)]
pub struct Taken {
    pub(crate) ring: RingId,
    pub(crate) gaps: Vec<Gap>,
    /// The messages, and their numbers and times in the same order.
    pub(crate) batch: Batch,
    pub(crate) runs: Vec<Run>,
}

/// Messages with consecutive numbers, the same time and the same count of tries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Run {
    pub first: Seq,
    pub time: Time,
    pub count: u32,
    pub tries: u32,
}

/// One item of a [`Taken`].
#[derive(Clone, Copy, Debug)]
#[must_use = "a gap must not be overlooked"]
pub enum Work<'a> {
    /// A message to work on.
    Message {
        /// The message.
        message: Message<'a>,
        /// How often it has been taken, including this time.
        tries: u32,
    },
    /// Messages that were gone before they could be taken, whether selected or not.
    Gap(Gap),
}

impl Taken {
    pub(crate) fn new(ring: RingId) -> Self {
        Self { ring, gaps: Vec::new(), batch: Batch::new(), runs: Vec::new() }
    }

    pub(crate) fn push(&mut self, message: Message<'_>, tries: u32) -> Result<()> {
        self.batch.push_copy(message)?;
        let (first, time) = (message.seq(), message.time());
        match self.runs.last_mut() {
            Some(run)
                if (run.first + run.count.into(), run.time, run.tries) == (first, time, tries) =>
            {
                run.count += 1
            }
            _ => self.runs.push(Run { first, time, count: 1, tries }),
        }
        Ok(())
    }

    /// Its gaps, and then its messages.
    pub fn iter(&self) -> impl Iterator<Item = Work<'_>> {
        let messages = self.messages().map(|(message, tries)| Work::Message { message, tries });
        self.gaps.iter().copied().map(Work::Gap).chain(messages)
    }

    /// The numbers of its messages, as [`Subscriber::ack`](crate::Subscriber::ack) takes them.
    pub fn seqs(&self) -> impl Iterator<Item = Seq> + '_ {
        self.places().map(|(seq, _)| seq)
    }

    /// How many messages it holds.
    pub fn len(&self) -> usize {
        self.batch.len()
    }

    /// Whether it holds neither a message nor a gap, as when the wait ran out.
    pub fn is_empty(&self) -> bool {
        self.batch.is_empty() && self.gaps.is_empty()
    }

    pub(crate) fn messages(&self) -> impl Iterator<Item = (Message<'_>, u32)> {
        Record::all(self.batch.records()).zip(self.places()).map(
            |((type_name, record), (seq, run))| {
                let bookmark = Bookmark { ring: self.ring, seq, guard: run.time };
                (
                    Message {
                        bookmark,
                        type_name,
                        metadata: record.metadata,
                        payload: record.payload,
                    },
                    run.tries,
                )
            },
        )
    }

    pub(crate) fn places(&self) -> impl Iterator<Item = (Seq, &Run)> {
        let all = self
            .runs
            .iter()
            .flat_map(|run| (0..run.count).map(move |index| (run.first + index.into(), run)));
        all.take(self.len())
    }
}
