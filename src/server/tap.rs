//! Reads a channel from within the server, a frame at a time, and never waits.

use std::sync::Arc;

use super::hosted::Hosted;
use crate::error::Result;
use crate::message::{Event, Message, Selection, Seq, Start, Unpacker};
use crate::ring::{Follower, Position, Ring, Status, Step};

#[derive(Debug)]
pub(super) struct Tap {
    pub unpacker: Unpacker,
    pub channel: Arc<Hosted>,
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

    /// Whether the ring has lost, or may have lost, the frame that is open.
    pub fn is_lapped(&self) -> bool {
        self.ring.status() != Status::Open || self.position() <= self.ring.floor()
    }

    /// Passes each selected message up to `end` to `visit`, until that declines one. Gaps are passed over.
    pub fn read_until(
        &mut self,
        end: Seq,
        mut visit: impl FnMut(Message<'_>) -> Result<bool>,
    ) -> Result<()> {
        loop {
            while self.unpacker.advance() {
                let message = self.unpacker.message();
                if message.seq() > end || !visit(message)? {
                    return Ok(());
                }
            }
            if self.unpacker.bookmark().seq >= end || matches!(self.refill()?, Some(Event::Idle)) {
                return Ok(());
            }
        }
    }

    /// One message, selected or not, or the gap that covers it. The next few take no search.
    pub fn fetch(&mut self, seq: Seq) -> Result<Event<'_>> {
        const NEARBY: u64 = 1024;

        if !(1..=NEARBY).contains(&(seq - self.unpacker.bookmark().seq)) {
            let bookmark;
            (self.follower, bookmark) = self.ring.seek(Start::At(seq), &Selection::all())?;
            self.unpacker.pass_to(bookmark);
        }
        while self.unpacker.bookmark().seq < seq {
            if !self.unpacker.advance_to_any() {
                match self.refill()? {
                    Some(Event::Gap(gap)) if gap.last < seq => {}
                    Some(event) => return Ok(event),
                    None => {}
                }
            }
        }
        Ok(Event::Message(self.unpacker.message()))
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
