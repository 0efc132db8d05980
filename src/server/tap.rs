//! Reads a channel from within the server, a frame at a time, and never waits.

use std::sync::Arc;

use super::hosted::Hosted;
use crate::error::Result;
use crate::message::{Event, Selection, Start, Unpacker};
use crate::ring::{Follower, Position, Ring, Status, Step};

#[derive(Debug)]
pub(super) struct Tap {
    pub unpacker: Unpacker,
    channel: Arc<Hosted>,
    ring: Arc<Ring>,
    follower: Follower,
}

impl Tap {
    /// This searches the ring, and so may wait for the disk.
    pub fn open(channel: Arc<Hosted>, selection: Selection, start: Start) -> Result<Self> {
        let ring = channel.ring()?;
        let (follower, bookmark) = ring.seek(start, &selection)?;
        Ok(Self { unpacker: Unpacker::new(selection, bookmark), channel, ring, follower })
    }

    /// Where it stands in its ring, which shows how much it has read between two calls.
    pub fn position(&self) -> Position {
        self.follower.position()
    }

    /// Whether reading this many more bytes is sure not to wait for the disk.
    pub fn is_at_hand(&self, bytes: u64) -> bool {
        self.ring.status() == Status::Open && self.ring.is_in_memory(self.position(), bytes)
    }

    /// Once the unpacker's frame is used up: opens the next, unless a gap or the end comes first.
    pub fn refill(&mut self) -> Result<Option<Event<'static>>> {
        if let Some(gap) = self.unpacker.take_unreadable() {
            return Ok(Some(Event::Gap(gap)));
        }
        let step = match self.follower.step(&self.ring, self.unpacker.frame_mut())? {
            Step::CaughtUp => self.step_at_end()?,
            step => step,
        };
        Ok(step.apply(&mut self.unpacker))
    }

    /// Makes sure that there is nothing more, here or in a ring that has taken this one's place.
    fn step_at_end(&mut self) -> Result<Step> {
        let status = self.ring.status();
        let step = self.follower.step_thoroughly(&self.ring, self.unpacker.frame_mut())?;
        if step != Step::CaughtUp || status == Status::Open {
            return Ok(step);
        }
        let ring = self.channel.live_ring()?;
        if !Arc::ptr_eq(&ring, &self.ring) {
            (self.follower, _) =
                ring.seek(Start::After(self.unpacker.bookmark()), &Selection::all())?;
            self.ring = ring;
        }
        self.follower.step(&self.ring, self.unpacker.frame_mut())
    }
}
