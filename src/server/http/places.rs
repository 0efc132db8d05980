//! Finds where readers stand on their ring, and so how near each is to being lapped.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;

use crate::error::Result;
use crate::message::{Selection, Seq, Start, Time};
use crate::ring::{ClientInfo, Ring};
use crate::server::hosted::Hosted;
use crate::server::subscribers::Standing;

#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Place {
    /// The fraction of the ring's capacity that can be written before the reader is lapped.
    pub headroom: f64,
    /// When the last message that it has looked at was stored, if that is held.
    time: Option<Time>,
}

#[derive(Debug, Serialize)]
pub(super) struct Placed {
    #[serde(flatten)]
    reader: Reader,
    #[serde(flatten)]
    place: Option<Place>,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub(super) enum Reader {
    Client(ClientInfo),
    Subscriber(Standing),
}

/// All its methods search the ring, and so may wait for the disk.
#[derive(Debug)]
pub(super) struct Places {
    ring: Arc<Ring>,
    oldest: Option<Seq>,
    /// Most readers are at the same few places.
    found: HashMap<Seq, Option<Place>>,
}

impl Places {
    pub fn new(channel: &Hosted) -> Result<Self> {
        let ring = channel.ring()?;
        Ok(Self { oldest: ring.summary()?.oldest_seq, ring, found: HashMap::new() })
    }

    pub fn add_to(&mut self, reader: Reader) -> Placed {
        let (Reader::Client(ClientInfo { seq, .. }) | Reader::Subscriber(Standing { seq, .. })) =
            reader;
        Placed { reader, place: self.after(seq) }
    }

    /// None for a number that the ring has not given out, which a client is free to report.
    pub fn after(&mut self, seq: Seq) -> Option<Place> {
        let Self { ring, oldest, found } = self;
        *found.entry(seq).or_insert_with(|| find(ring, *oldest, seq).ok())
    }
}

fn find(ring: &Ring, oldest: Option<Seq>, seq: Seq) -> Result<Place> {
    let next = seq + 1;
    if oldest.is_some_and(|oldest| next < oldest) {
        return Ok(Place { headroom: 0.0, time: None });
    }
    let (_, bookmark) = ring.seek(Start::At(next), &Selection::all())?;
    let (from, end) = (ring.position_of_message(next)?, ring.position_of_message(Seq::LIMIT)?);
    let unread = (end - from) as f64 / ring.header.capacity as f64;
    Ok(Place { headroom: (1.0 - unread).max(0.0), time: bookmark.time() })
}
