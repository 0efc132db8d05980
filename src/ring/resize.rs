//! Copying a ring into one of another size, mostly while its publishers go on.
//!
//! Frames keep their numbers, times and bodies, and get new positions. The new ring is nobody's
//! until it is whole and on disk, and the old one changes in nothing but its status. So whichever
//! of the two a crash leaves under the channel's name holds all that was confirmed.

use std::sync::atomic::Ordering::Relaxed;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::checkpoint::Incarnation;
use super::control::{Ending, Note};
use super::file::random;
use super::layout::{LINE, Position};
use super::stored::span;
use super::{Follower, Header, Memory, Ring, Status, Step};
use crate::error::{Result, error};
use crate::message::{Body, Frame, GapReason, Selection, Seq, Start};

/// A backlog this short is left for when the publishers wait.
const SHORT_BACKLOG_BYTES: u64 = 256 << 10;
/// Publishers that outrun the copy this often are made to wait for it.
const MAX_ROUNDS: u32 = 8;
/// No more than this waits to be written, so that other rings' syncs do not queue behind it.
const MAX_UNSYNCED_BYTES: u64 = 64 << 20;

/// What a resize does if the messages held do not fit in the new size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Excess {
    /// It fails with [`WouldDrop`](crate::ErrorKind::WouldDrop), and changes nothing.
    #[default]
    Refuse,
    /// It drops the oldest. Readers that come for them get a gap.
    DropOldest,
}

/// A copy that is under way.
#[derive(Debug)]
pub(crate) struct Transfer<'a, M> {
    old: &'a Ring<M>,
    new: Ring<M>,
    excess: Excess,
    follower: Follower,
    /// Where the last frame in the new ring starts, and where the next one may.
    last: Position,
    end: Position,
    unsynced_bytes: u64,
}

impl<M: Memory> Ring<M> {
    /// The header of a ring to take this one's place, unless the resize would be refused.
    pub fn resized_header(&self, size: u64, excess: Excess) -> Result<Header> {
        let header = Header {
            id: self.header.id,
            when_full: self.header.when_full,
            ..Header::generate(size)?
        };
        self.follow_what_fits(header.capacity, excess).map(|_| header)
    }

    /// A follower at the oldest message from which on all fit in `capacity`.
    fn follow_what_fits(&self, capacity: u64, excess: Excess) -> Result<Follower> {
        let last = self.last_claim_to_read()?;
        let end = last.decided_until();
        let from = Position(end.0.saturating_sub(capacity));
        if from <= self.floor() {
            return self.follow_oldest();
        }
        let mut frame = Frame::default();
        let kept = match self.find(from..end, &mut frame) {
            Some(position) => Follower::new(position, frame.first),
            None => Follower::new(end, last.next_seq()),
        };
        match self.count_before(kept.expected())? {
            dropped if dropped > 0 && excess == Excess::Refuse => Err(error!(
                WouldDrop,
                "a size of {} would drop the oldest {dropped} of its {} messages; \
                 give at least {}, or allow it with --drop-oldest",
                ByteSize(capacity),
                self.count_before(last.next_seq())?,
                end - self.floor()
            )),
            _ => Ok(kept),
        }
    }

    fn follow_oldest(&self) -> Result<Follower> {
        Ok(self.seek(Start::Oldest, &Selection::all())?.0)
    }

    /// How many of the messages held come before `end`.
    fn count_before(&self, end: Seq) -> Result<u64> {
        Ok(self.leaps().count(self.follow_oldest()?.expected()..end))
    }
}

impl<'a, M: Memory> Transfer<'a, M> {
    /// Copies `old` into the empty ring `new`, until only a short backlog is left.
    pub fn begin(old: &'a Ring<M>, mut new: Ring<M>, excess: Excess) -> Result<Self> {
        let follower = old.follow_what_fits(new.header.capacity, excess)?;
        new.header.first_seq = follower.expected();
        let (last, end) = Default::default();
        let mut transfer = Self { old, new, excess, follower, last, end, unsynced_bytes: 0 };
        for _ in 0..MAX_ROUNDS {
            transfer.copy()?;
            transfer.sync()?;
            let backlog = old.last_claim()?.decided_until() - transfer.follower.position();
            if backlog <= SHORT_BACKLOG_BYTES {
                break;
            }
        }
        Ok(transfer)
    }

    /// Closes the old ring, and copies the rest. Returns the new ring, sealed and on disk, and how
    /// many messages it has dropped. If it is not to be used, the caller opens the old one again.
    pub fn finish(mut self, incarnation: Incarnation) -> Result<(Ring<M>, u64)> {
        self.old.close(Status::Moved)?;
        let mut dropped = self.copy_rest()?;
        // What came meanwhile may fit only if the copy does not wrap, or not at all.
        if dropped > 0 && self.excess == Excess::Refuse {
            self.follower = self.old.follow_what_fits(self.new.header.capacity, self.excess)?;
            self.start_over(self.follower.expected())?;
            dropped = self.copy_rest()?;
        }
        // Positions start afresh, so all is held until the subscribers have said what they need.
        if self.old.held_from().is_some() {
            self.new.hold(Some((Position(0), &self.old.holder())));
        }
        self.new.write_headers();
        self.new.inherit(self.old, incarnation)?;
        Ok((self.new, dropped))
    }

    /// Ends the new ring where the old one ends, and counts what only the old one holds.
    fn copy_rest(&mut self) -> Result<u64> {
        self.copy()?;
        let last = self.old.last_claim()?;
        self.new.reset_control(Ending {
            position: self.end,
            next_seq: last.next_seq(),
            time: last.note.time,
            frontier: self.end,
        });
        self.old.count_before(self.new.follow_oldest()?.expected())
    }

    /// Copies all that the old ring holds now. Damage and leaps stay holes in the numbers.
    fn copy(&mut self) -> Result<()> {
        let (mut frame, until) = (Frame::default(), self.old.next_seq()?);
        while self.follower.expected() < until {
            match self.follower.step(self.old, &mut frame)? {
                Step::Frame if span(frame.shape()) > self.new.header.capacity => {
                    self.start_over(frame.end())?
                }
                Step::Frame => self.put(&mut frame)?,
                // All that was copied is older still, and a hole after it would read as damage.
                Step::Gap(gap) if gap.reason == GapReason::Overwritten => {
                    self.start_over(gap.last + 1)?
                }
                Step::Gap(_) => {}
                Step::CaughtUp => break,
            }
        }
        Ok(())
    }

    /// Empties the new ring: under another secret, none of its frames is found.
    fn start_over(&mut self, first_seq: Seq) -> Result<()> {
        self.new.header = Header { secret: random()?, first_seq, ..self.new.header };
        (self.last, self.end) = Default::default();
        Ok(())
    }

    /// Writes a frame as an append would. It may exceed the new ring's limit, which only keeps
    /// room around frozen publishers.
    fn put(&mut self, frame: &mut Frame) -> Result<()> {
        let (ring, shape) = (&self.new, frame.shape());
        let commit = |position, state| ring.memory.store(ring.offset(position), state, Relaxed);
        let mut position = self.end;
        let room = ring.header.capacity - position.0 % ring.header.capacity;
        if span(shape) > room {
            commit(position, ring.void(position));
            position = position + room;
        }
        let end = position + span(shape);
        let note = Note {
            position,
            end,
            limit: end,
            first_seq: frame.first,
            count: shape.count(),
            setbacks: 0,
            back_lines: ((position - self.last) / LINE) as u32,
            old_state: 0,
            time: frame.time,
        };
        let bytes = &*frame.reshape(shape);
        ring.write_frame(
            ring.offset(note.position),
            &note,
            Body { bytes, shape, crc: crc32fast::hash(bytes) },
        );
        commit(position, ring.committed(position));
        (self.last, self.end) = (position, end);
        self.unsynced_bytes += span(shape);
        if self.unsynced_bytes > MAX_UNSYNCED_BYTES { self.sync() } else { Ok(()) }
    }

    fn sync(&mut self) -> Result<()> {
        self.unsynced_bytes = 0;
        self.new.sync()
    }
}
