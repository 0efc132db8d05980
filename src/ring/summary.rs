//! What a ring holds, in a few figures that take no longer to find on a large ring.

use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use super::header::FORMAT_VERSION;
use super::layout::{FENCED, Position};
use super::{Memory, Ring, WhenFull};
use crate::error::Result;
use crate::message::{Frame, RingId, Seq, Time};

/// A ring's identity, limits and extent at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RingSummary {
    /// The ring's random name.
    pub ring_id: RingId,
    /// The version of its file format.
    pub format_version: u32,
    /// The bytes that it has for frames.
    pub size: u64,
    /// Whether named subscribers hold it back.
    pub when_full: WhenFull,
    /// The bytes that the frames held take.
    pub used: u64,
    /// The largest batch that it takes.
    pub max_batch_bytes: u64,
    /// How many messages it holds, counting any that are damaged.
    pub messages: u64,
    /// The oldest message held, if any.
    pub oldest_seq: Option<Seq>,
    /// When that was stored.
    pub oldest_time: Option<Time>,
    /// The newest message held, if any.
    pub newest_seq: Option<Seq>,
    /// When that was stored.
    pub newest_time: Option<Time>,
    /// The number that the next message will get.
    pub next_seq: Seq,
    /// How often a dead or stalled publisher's claim has been made void.
    pub fenced: u64,
}

impl<M: Memory> Ring<M> {
    pub fn summary(&self) -> Result<RingSummary> {
        let last = self.last_claim_to_read()?;
        let mut frame = Frame::default();
        let start = self.find(Position(0)..last.decided_until(), &mut frame);
        let oldest = start.map(|_| (frame.first, frame.time));
        let newest = self.last_frame_that(&last, |_| true).filter(|_| oldest.is_some());
        Ok(RingSummary {
            ring_id: self.header.id,
            format_version: FORMAT_VERSION,
            size: self.header.capacity,
            when_full: self.header.when_full,
            used: start.map_or(0, |start| last.decided_until() - start),
            max_batch_bytes: self.header.max_batch_bytes() as u64,
            messages: newest.map_or(0, |newest| self.leaps().count(frame.first..newest.end)),
            oldest_seq: oldest.map(|(seq, _)| seq),
            oldest_time: oldest.map(|(_, time)| time),
            newest_seq: newest.map(|newest| newest.end.previous()),
            newest_time: newest.map(|newest| newest.time),
            next_seq: last.next_seq(),
            fenced: self.memory.load(FENCED, Relaxed),
        })
    }
}
