//! Which frame each remote publisher has had stored last, so that none is stored twice.
//!
//! The table answers while this server lives. After a restart, the stamps in the ring do.

use std::sync::Arc;

use foldhash::HashMap;

use crate::error::{Result, error};
use crate::message::{Bookmark, Frame, Selection, Stamp, Start};
use crate::ring::{Ring, Step};
use crate::wire::Stored;

/// Past this many, producers that are not connected are forgotten.
const MAX_REMEMBERED: usize = 1 << 16;

#[derive(Debug, Default)]
pub(super) struct Producers(HashMap<u64, Producer>);

#[derive(Debug)]
struct Producer {
    /// Only its newest connection may store. An older one may still have frames in its buffers.
    newest: Ticket,
    last: Option<Stored>,
}

/// One connection's right to store for a producer.
#[derive(Clone, Debug)]
pub(super) struct Ticket(Arc<u64>);

impl Ticket {
    pub fn stamp(&self, number: u64) -> Stamp {
        Stamp { producer: *self.0, number }
    }
}

impl Producers {
    pub fn knows(&self, producer: u64) -> bool {
        self.0.contains_key(&producer)
    }

    /// Shuts out the producer's earlier connections, and returns its last frame. That is `found`
    /// if the producer is new here.
    pub fn admit(&mut self, producer: u64, found: Option<Stored>) -> (Ticket, Option<Stored>) {
        let ticket = Ticket(Arc::new(producer));
        let last = self.0.remove(&producer).map_or(found, |known| known.last);
        if self.0.len() >= MAX_REMEMBERED {
            self.0.retain(|_, known| Arc::strong_count(&known.newest.0) > 1);
        }
        self.0.insert(producer, Producer { newest: ticket.clone(), last });
        (ticket, last)
    }

    /// The producer's last frame, for the holder of its newest ticket to look at and replace.
    pub fn last_mut(&mut self, ticket: &Ticket) -> Result<&mut Option<Stored>> {
        match self.0.get_mut(&*ticket.0) {
            Some(known) if Arc::ptr_eq(&known.newest.0, &ticket.0) => Ok(&mut known.last),
            _ => Err(error!(NoServer, "a newer connection has taken this one's place")),
        }
    }
}

/// Finds the producer's last frame after `after`. If a gap could hide a later one, nobody knows.
pub(super) fn search(ring: &Ring, producer: u64, after: Bookmark) -> Result<Option<Stored>> {
    let unknown = |cause: &dyn std::fmt::Display| {
        error!(
            OutcomeUnknown,
            "it is not known whether the unconfirmed messages were stored: since they were sent, {cause}"
        )
    };
    let replaced = |_| unknown(&"the ring was replaced");
    let (mut follower, _) = ring.seek(Start::After(after), &Selection::all()).map_err(replaced)?;
    let (mut frame, mut found, end) = (Frame::default(), Ok(None), ring.next_seq()?);
    while follower.expected() < end {
        match follower.step_thoroughly(ring, &mut frame)? {
            Step::Frame => {
                if let Some(Stamp { number, .. }) =
                    Stamp::find(frame.trailer()).filter(|stamp| stamp.producer == producer)
                {
                    let end = Bookmark {
                        ring: ring.header.id,
                        seq: frame.end().previous(),
                        guard: frame.time,
                    };
                    found = Ok(Some(Stored { number, end }));
                }
            }
            Step::Gap(gap) => found = Err(unknown(&format_args!("the ring has had {gap}"))),
            Step::CaughtUp => break,
        }
    }
    found
}
