//! Tallies of a ring by *stretch*, so that bringing them up to date reads little of it.
//!
//! A stretch is a run of whole frames, about a 64th of the ring. An update discards each stretch
//! that has lost a message, and then reads whatever no stretch covers: the rest of the oldest one,
//! and what is new. Stretches are shorter near the oldest end, where the next updates will cut.
//!
//! They are known by sequence numbers, which a resize keeps. Between two slices of work nothing
//! here holds the ring.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::tallies::{Entries, Tallies};
use super::{Held, SLICE};
use crate::error::Result;
use crate::message::{Event, Message, Selection, Seq, Start};
use crate::server::hosted::Hosted;
use crate::server::tap::Tap;

const STRETCHES_PER_RING: u64 = 64;
const MAX_STRETCH_BYTES: u64 = 64 << 20;
/// How many times shorter the stretches at the oldest end are.
const REFINEMENT: u64 = 16;
/// How much of the ring is read between two looks at the clock.
const CLOCK_BYTES: u64 = 256 << 10;

/// The memory that one summary may take.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    /// Past this, it gives up.
    pub type_bytes: usize,
    /// Past this, it makes its stretches longer.
    pub entry_bytes: usize,
}

#[derive(Debug)]
pub(super) enum Progress {
    Unfinished,
    /// It covers what the ring held when the update began.
    Done,
    /// The summary is of no more use.
    TooManyTypes,
}

#[derive(Debug)]
struct Stretch {
    seqs: Range<Seq>,
    ring_bytes: u64,
    entries: Entries,
}

#[derive(Debug)]
pub(super) struct Summary {
    limits: Limits,
    tallies: Tallies,
    /// In order. While an update is under way there are holes between them.
    stretches: VecDeque<Stretch>,
    /// What the ring held when the last update began.
    extent: Range<Seq>,
    /// How often the length of stretches has been doubled to save memory.
    doublings: u32,
}

impl Summary {
    pub fn new(limits: Limits) -> Self {
        let (tallies, stretches, extent) = Default::default();
        Self { limits, tallies, stretches, extent, doublings: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.tallies.type_bytes()
            + self.tallies.entry_bytes()
            + self.stretches.len() * size_of::<Stretch>()
    }

    /// Begins an update, and says whether the ring has changed since the last began.
    pub fn begin(&mut self, channel: &Arc<Hosted>) -> Result<bool> {
        let oldest = Tap::open(channel.clone(), Selection::all(), Start::Oldest)?;
        let extent = oldest.unpacker.bookmark().seq + 1..channel.ring()?.next_seq()?;
        if extent == self.extent {
            return Ok(false);
        }
        while let Some(cut) = self.stretches.pop_front() {
            if cut.seqs.start >= extent.start {
                self.stretches.push_front(cut);
                break;
            }
            self.tallies.discard(cut.entries);
        }
        self.tallies.forget_absent();
        if self.tallies.entry_bytes() < self.limits.entry_bytes / 8 {
            self.doublings = self.doublings.saturating_sub(1);
        }
        self.extent = extent;
        Ok(true)
    }

    /// Goes on with the update for one slice of time.
    pub fn advance(&mut self, channel: &Arc<Hosted>) -> Result<Progress> {
        let (deadline, capacity) = (Instant::now() + SLICE, channel.ring()?.header.capacity);
        let mut last_tap: Option<Tap> = None;
        while let Some((index, hole)) = self.first_hole() {
            if Instant::now() >= deadline {
                return Ok(Progress::Unfinished);
            }
            last_tap.take_if(|tap| tap.unpacker.bookmark().seq + 1 != hole.start);
            let tap = match &mut last_tap {
                Some(tap) => tap,
                none => none.insert(Tap::open(
                    channel.clone(),
                    Selection::all(),
                    Start::At(hole.start),
                )?),
            };
            self.fill(index, hole, tap, capacity, deadline)?;
            if self.tallies.type_bytes() > self.limits.type_bytes {
                return Ok(Progress::TooManyTypes);
            }
            while self.tallies.entry_bytes() > self.limits.entry_bytes
                && self.longest(capacity) / REFINEMENT < capacity
            {
                self.doublings += 1;
                self.merge(capacity);
            }
        }
        Ok(Progress::Done)
    }

    /// Each type in the order of names, once an update is done.
    pub fn list(&mut self) -> Vec<Held> {
        self.tallies.list(self.stretches.iter().map(|stretch| &stretch.entries))
    }

    /// The first numbers that no stretch covers, and how many stretches come before them.
    fn first_hole(&self) -> Option<(usize, Range<Seq>)> {
        let mut covered = self.extent.start;
        for (index, stretch) in self.stretches.iter().enumerate() {
            if covered < stretch.seqs.start {
                return Some((index, covered..stretch.seqs.start));
            }
            covered = stretch.seqs.end;
        }
        (covered < self.extent.end).then_some((self.stretches.len(), covered..self.extent.end))
    }

    fn longest(&self, capacity: u64) -> u64 {
        (capacity / STRETCHES_PER_RING).min(MAX_STRETCH_BYTES) << self.doublings
    }

    /// How long a stretch may be that has this many bytes before it.
    fn length_after(&self, older_bytes: u64, capacity: u64) -> u64 {
        let longest = self.longest(capacity);
        older_bytes.clamp(longest / REFINEMENT, longest)
    }

    /// Reads the start of a hole into the stretch before it if that has room, or else a new one.
    fn fill(
        &mut self,
        mut index: usize,
        hole: Range<Seq>,
        tap: &mut Tap,
        capacity: u64,
        deadline: Instant,
    ) -> Result<()> {
        let older_bytes: u64 = self.stretches.range(..index).map(|it| it.ring_bytes).sum();
        let has_room =
            |it: &Stretch| it.ring_bytes < self.length_after(older_bytes - it.ring_bytes, capacity);
        if index > 0 && has_room(&self.stretches[index - 1]) {
            index -= 1;
        } else {
            let (seqs, entries) = (hole.start..hole.start, Entries::default());
            self.stretches.insert(index, Stretch { seqs, ring_bytes: 0, entries });
        }
        let had = self.stretches[index].ring_bytes;
        let room = self.length_after(older_bytes - had, capacity) - had;

        let stretch = &mut self.stretches[index];
        self.tallies.reopen(mem::take(&mut stretch.entries));
        let (mut read, mut clock_due) = (0, CLOCK_BYTES);
        let outcome = loop {
            let before = tap.position();
            match tap.refill() {
                // What a gap stands for is not held, and so not counted.
                Ok(Some(Event::Gap(_))) => {}
                Ok(Some(_)) => {
                    stretch.seqs.end = hole.end;
                    break Ok(());
                }
                Ok(None) => count_frame(tap, hole.end, &mut self.tallies),
                Err(error) => break Err(error),
            }
            // Positions jump where it is lapped, and are another ring's after a resize.
            read += (tap.position() - before).min(room);
            stretch.seqs.end = (tap.unpacker.bookmark().seq + 1).min(hole.end);
            let is_late = read >= clock_due && {
                clock_due = read + CLOCK_BYTES;
                Instant::now() >= deadline || self.tallies.type_bytes() > self.limits.type_bytes
            };
            if is_late || read >= room || stretch.seqs.end == hole.end {
                break Ok(());
            }
        };
        stretch.ring_bytes += read;
        stretch.entries = self.tallies.close();
        outcome
    }

    /// Makes one stretch of all neighbours that fit in one.
    fn merge(&mut self, capacity: u64) {
        let mut older_bytes = 0;
        for stretch in mem::take(&mut self.stretches) {
            let fits = self.stretches.back().is_some_and(|last| {
                let length = self.length_after(older_bytes - last.ring_bytes, capacity);
                // Each ends with a whole frame, a little past its length.
                last.seqs.end == stretch.seqs.start
                    && last.ring_bytes + stretch.ring_bytes <= length + length / 4
            });
            older_bytes += stretch.ring_bytes;
            match self.stretches.back_mut().filter(|_| fits) {
                Some(last) => {
                    self.tallies.reopen(mem::take(&mut last.entries));
                    self.tallies.reopen(stretch.entries);
                    last.entries = self.tallies.close();
                    last.seqs.end = stretch.seqs.end;
                    last.ring_bytes += stretch.ring_bytes;
                }
                None => self.stretches.push_back(stretch),
            }
        }
    }
}

/// Counts the messages below `end` of the frame that has just been opened.
#[inline]
fn count_frame(tap: &mut Tap, end: Seq, tallies: &mut Tallies) {
    let mut id = None;
    tap.unpacker.skim(|bookmark, record| {
        if let Some(name) = record.type_name {
            id = tallies.look_up(name);
        }
        let (metadata, payload) = (record.metadata, record.payload);
        let message = Message { bookmark, type_name: "", metadata, payload };
        id.filter(|_| bookmark.seq < end).map(|id| tallies.add(id, message))
    });
}
