//! Appending a frame: two compare-and-swaps and a copy.
//!
//! The first swap moves the cursor, and so claims a region and its numbers. The second commits
//! the frame's state word. A publisher may stop for ever between any two steps, so before it
//! claims, it marks the region that it will write. Others fence its claim and jump over the mark.

use std::sync::atomic::Ordering::Release;

use super::control::{Claim, Cursor, Note, Outcome, Status};
use super::layout::{LINE, Position, SLOT_COUNT, SLOTS_USED, Slot};
use super::memory::each_line;
use super::stored::span;
use super::way::{Obstacles, Way};
use super::{Memory, Ring};
use crate::error::{Context, Error, Result, error};
use crate::message::{Body, Bookmark, Seq, Shape, Time};

/// After being fenced this often in a row, an append gives its caller the chance to time out.
const MAX_SETBACKS: u8 = 8;
const FETCH_AHEAD_BYTES: u64 = 2048;

/// Why an append stored nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Blocked {
    /// The ring is sealed, moved or deleted.
    Closed(Status),
    /// The server must raise the ceiling on sequence numbers.
    Ceiling,
    /// Frozen publishers' regions leave no stretch that is long enough.
    NoRoom,
    /// The ring is full of messages that this subscriber has not acknowledged.
    Held(Box<str>),
    /// This publisher was fenced again and again.
    Starved,
    Damaged(Error),
}

impl Blocked {
    /// Why, in words; or the error, if waiting cannot help.
    pub fn cause(self) -> Result<String> {
        Ok(String::from(match self {
            Self::Held(name) => {
                return Ok(format!(
                    "it is full of messages that subscriber {name:?} has not acknowledged"
                ));
            }
            Self::Damaged(error) => return Err(error),
            Self::Closed(Status::Moved) => "it is being resized",
            Self::Closed(_) => "its server is stopped; start it with `ringbus serve`",
            Self::Ceiling => {
                "it needs its server to grant more sequence numbers; start it with `ringbus serve`"
            }
            Self::NoRoom => "frozen publishers leave no room for a frame of this size",
            Self::Starved => "this publisher stalls so long in each append that others pass it",
        }))
    }
}

/// The right to append: one slot of one ring, held until its memory is closed.
#[derive(Debug)]
pub(crate) struct Appender {
    slot: Slot,
    /// What follows the last claim that it knows of. While the cursor names that, no note need be read.
    tail: Option<Tail>,
    obstacles: Obstacles,
}

/// What a claim takes over from the decided one before it.
#[derive(Clone, Copy, Debug)]
struct Tail {
    cursor: Cursor,
    position: Position,
    limit: Position,
    first_seq: Seq,
    back_lines: u32,
    time: Time,
}

impl Tail {
    #[inline(always)]
    fn after(last: &Claim) -> Self {
        let Note { end: position, limit, time, .. } = last.note;
        Self {
            cursor: last.cursor,
            position,
            limit,
            first_seq: last.next_seq(),
            back_lines: last.back_lines_of_next(),
            time,
        }
    }

    /// The note of the next claim, but for its old state.
    #[inline(always)]
    fn note(&self, shape: Shape, now: Time, setbacks: u8) -> Note {
        let Self { position, limit, first_seq, back_lines, time, .. } = *self;
        Note {
            position,
            end: position + span(shape),
            limit,
            first_seq,
            count: shape.count(),
            setbacks,
            back_lines,
            old_state: 0,
            time: now.max(time),
        }
    }
}

/// How one try at an append ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Attempt {
    Stored,
    /// The tail is out of date, or has no room or numbers for the frame.
    Unready,
    Fenced,
}

impl Appender {
    /// Takes the first slot whose owner is dead or gone.
    pub fn attach<M: Memory>(ring: &Ring<M>) -> Result<Self> {
        for slot in (1..SLOT_COUNT).map(Slot) {
            if ring
                .memory
                .try_lock(slot.mark_position())
                .context("cannot lock a publisher's slot")?
            {
                // Its notes stay, since the cursor may still name one.
                ring.abandon_mark(slot);
                ring.memory.update(SLOTS_USED, |used| used.max(slot.0 + 1));
                return Ok(Self { slot, tail: None, obstacles: Obstacles::default() });
            }
        }
        Err(error!(
            LimitReached,
            "the channel already has {} direct publishers, which is the limit",
            SLOT_COUNT - 1
        ))
    }

    /// Starts to take back the lines that readers poll, so that they travel while a message is encoded.
    #[inline(always)]
    pub fn expect_append<M: Memory>(&self, ring: &Ring<M>) {
        self.fetch_to_write(ring, 2 * LINE);
    }

    #[inline(always)]
    fn fetch_to_write<M: Memory>(&self, ring: &Ring<M>, bytes: u64) {
        if let Some(tail) = &self.tail {
            each_line(ring.offset(tail.position), bytes, |line| {
                ring.memory.prefetch_to_write(line)
            });
        }
    }

    /// Stores the body whole or not at all, and returns the place after its last message.
    /// The body must be within the ring's limit.
    #[inline(always)]
    pub fn append<M: Memory>(
        &mut self,
        ring: &Ring<M>,
        body: Body<'_>,
        now: Time,
    ) -> std::result::Result<Bookmark, Blocked> {
        let first =
            if ring.is_knocked_at() { Attempt::Unready } else { self.attempt(ring, &body, now, 0) };
        if first != Attempt::Stored {
            // A tail that names another's note is not kept: restarts may bring the server's back.
            self.contend(ring, &body, now, (first == Attempt::Fenced).into())
                .inspect_err(|_| self.tail = None)?;
        }
        let Tail { first_seq, time, .. } = self.tail.expect("a stored frame leaves a tail");
        Ok(Bookmark { ring: ring.header.id, seq: first_seq.previous(), guard: time })
    }

    /// Claims, writes and commits a frame at the tail. Most appends are no more than this.
    #[inline(never)]
    fn attempt<M: Memory>(
        &mut self,
        ring: &Ring<M>,
        body: &Body<'_>,
        now: Time,
        setbacks: u8,
    ) -> Attempt {
        let Some(tail) = &mut self.tail else { return Attempt::Unready };
        let mut note = tail.note(body.shape, now, setbacks);
        if tail.cursor != ring.cursor() || note.end > note.limit || ring.passes_ceiling(&note) {
            return Attempt::Unready;
        }
        let (offset, bytes) = (ring.offset(note.position), span(body.shape));
        let Some(cursor) = ring.claim(self.slot, tail.cursor, offset, &mut note, bytes) else {
            return Attempt::Unready;
        };
        // Pairs with the fences in `probe` and `try_last_claim`.
        ring.memory.fence(Release);
        ring.write_frame(offset, &note, *body);
        if !ring.decide(self.slot, offset, &note, ring.committed(note.position)) {
            return Attempt::Fenced;
        }
        *tail = Tail::after(&Claim { cursor, note, outcome: Outcome::Committed });
        fetch_ahead(ring, offset + bytes, bytes);
        Attempt::Stored
    }

    /// Tries until the frame is stored, past other publishers and whatever else is in the way.
    #[cold]
    fn contend<M: Memory>(
        &mut self,
        ring: &Ring<M>,
        body: &Body<'_>,
        now: Time,
        mut setbacks: u8,
    ) -> std::result::Result<(), Blocked> {
        ring.give_way(self.slot);
        while setbacks < MAX_SETBACKS {
            if self.prepare(ring, body.shape, now)? {
                match self.attempt(ring, body, now, setbacks) {
                    Attempt::Stored => {
                        self.begin_turn(ring);
                        return Ok(());
                    }
                    Attempt::Fenced => setbacks += 1,
                    Attempt::Unready => {}
                }
            }
            ring.knock();
        }
        Err(Blocked::Starved)
    }

    /// After a contest, takes over the lines that the rival has fetched ahead.
    fn begin_turn<M: Memory>(&self, ring: &Ring<M>) {
        if ring.is_knocked_at() {
            ring.clear_knock();
            self.fetch_to_write(ring, FETCH_AHEAD_BYTES);
        }
    }

    /// Takes a step towards a tail that a frame of this shape can follow. Says whether it has one.
    fn prepare<M: Memory>(
        &mut self,
        ring: &Ring<M>,
        shape: Shape,
        now: Time,
    ) -> std::result::Result<bool, Blocked> {
        let tail = match &mut self.tail {
            Some(tail) if tail.cursor == ring.cursor() => tail,
            stale => match ring.decided_claim(self.slot)? {
                Some(last) => stale.insert(Tail::after(&last)),
                None => return Ok(false),
            },
        };
        let note = tail.note(shape, now, 0);
        if ring.passes_ceiling(&note) {
            return Err(Blocked::Ceiling);
        }
        if note.end > note.limit {
            match self.obstacles.clear_way(ring, self.slot, note.position, span(shape)) {
                Way::ClearUntil(limit) => tail.limit = limit,
                Way::JumpTo(end) => {
                    ring.jump(self.slot, tail.cursor, Note { end, limit: end, count: 0, ..note });
                    return Ok(false);
                }
                Way::None | Way::Held if ring.cursor() != tail.cursor => return Ok(false),
                Way::Held => return Err(Blocked::Held(ring.holder().into())),
                Way::None => return Err(Blocked::NoRoom),
            }
        }
        Ok(true)
    }
}

impl<M: Memory> Ring<M> {
    /// The last claim of an open ring, unless it is undecided or changes during the look.
    fn decided_claim(&self, own: Slot) -> std::result::Result<Option<Claim>, Blocked> {
        let Some(claim) = self.try_last_claim().map_err(Blocked::Damaged)? else { return Ok(None) };
        match (claim.cursor.status(), claim.outcome) {
            (Status::Open, Outcome::Undecided) => self.await_or_fence(own, &claim),
            (Status::Open, _) => return Ok(Some(claim)),
            (closed, _) => return Err(Blocked::Closed(closed)),
        }
        Ok(None)
    }
}

/// Starts to fetch what later frames of this size will need, so that no swap waits for memory.
///
/// A reader may be polling the very next line, so that one is fetched only to read its state.
#[inline(always)]
fn fetch_ahead<M: Memory>(ring: &Ring<M>, next: u64, bytes: u64) {
    const MOST_BYTES: u64 = 512;

    ring.memory.prefetch(next);
    each_line(next + FETCH_AHEAD_BYTES, bytes.min(MOST_BYTES), |line| {
        ring.memory.prefetch_to_write(line)
    });
}
