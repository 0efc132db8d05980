//! Appending a frame: two compare-and-swaps, and no system call.
//!
//! The first swap moves the cursor, and so claims a region and its numbers. The second commits
//! the frame's state word. A publisher may stop for ever between any two steps, so before it
//! claims, it marks the region that it will write. Others fence its claim and jump over the mark.

use std::sync::atomic::Ordering::{Acquire, Release};

use super::control::{Claim, Cursor, Note, Outcome, Status};
use super::layout::{CEILING, CURSOR, LINE, Position, SLOT_COUNT, SLOTS_USED, Slot};
use super::stored::span;
use super::way::{Obstacles, Way};
use super::{Memory, Ring};
use crate::error::{Context, Error, Result, error};
use crate::message::{Body, Bookmark, Seq, Time};

/// After being fenced this often in a row, an append gives its caller the chance to time out.
const MAX_SETBACKS: u8 = 8;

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
    /// What follows this slot's last frame. While the cursor still names that, its note need not be read.
    own_tail: Option<Tail>,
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
                return Ok(Self { slot, own_tail: None, obstacles: Obstacles::default() });
            }
        }
        Err(error!(
            LimitReached,
            "the channel already has {} direct publishers, which is the limit",
            SLOT_COUNT - 1
        ))
    }

    /// Stores the body whole or not at all, and returns the place after its last message.
    /// The body must be within the ring's limit.
    #[inline]
    pub fn append<M: Memory>(
        &mut self,
        ring: &Ring<M>,
        body: Body<'_>,
        now: Time,
    ) -> std::result::Result<Bookmark, Blocked> {
        let bytes = span(body.shape);
        let mut setbacks = 0;
        while setbacks < MAX_SETBACKS {
            let tail = match self.own_tail {
                Some(own) if own.cursor == ring.cursor() => own,
                _ => Tail::after(&self.decided_claim(ring)?),
            };
            let Tail { cursor, position, limit, first_seq, back_lines, time } = tail;
            let (count, time) = (body.shape.count(), now.max(time));
            let mut note = Note {
                position,
                end: position + bytes,
                limit,
                first_seq,
                count,
                setbacks,
                back_lines,
                old_state: 0,
                time,
            };
            let end_seq = note.first_seq + note.count.into();
            // Acquire: pairs with the store in `recover`, which follows the sync of the ceiling.
            if end_seq.get() > ring.memory.load(CEILING, Acquire) {
                return Err(Blocked::Ceiling);
            }
            if note.end > note.limit {
                match self.obstacles.clear_way(ring, self.slot, position, bytes) {
                    Way::ClearUntil(limit) => note.limit = limit,
                    Way::JumpTo(end) => {
                        self.jump(ring, cursor, Note { end, limit: end, count: 0, ..note });
                        continue;
                    }
                    Way::None | Way::Held if ring.cursor() != cursor => continue,
                    Way::Held => return Err(Blocked::Held(ring.holder().into())),
                    Way::None => return Err(Blocked::NoRoom),
                }
            }
            let offset = ring.offset(position);
            let Some(cursor) = self.claim(ring, cursor, offset, &mut note, bytes) else { continue };
            // Pairs with the fences in `probe` and `last_claim`.
            ring.memory.fence(Release);
            ring.write_frame(offset, &note, body);
            if self.decide(ring, offset, &note, ring.committed(position)) {
                fetch_ahead(ring, offset + bytes, bytes);
                self.own_tail =
                    Some(Tail::after(&Claim { cursor, note, outcome: Outcome::Committed }));
                return Ok(Bookmark {
                    ring: ring.header.id,
                    seq: end_seq.previous(),
                    guard: note.time,
                });
            }
            setbacks += 1;
        }
        Err(Blocked::Starved)
    }

    /// The last claim of an open ring, once it is decided.
    fn decided_claim<M: Memory>(&self, ring: &Ring<M>) -> std::result::Result<Claim, Blocked> {
        loop {
            let claim = ring.last_claim().map_err(Blocked::Damaged)?;
            match (claim.cursor.status(), claim.outcome) {
                (Status::Open, Outcome::Undecided) => ring.await_or_fence(self.slot, &claim),
                (Status::Open, _) => return Ok(claim),
                (closed, _) => return Err(Blocked::Closed(closed)),
            }
        }
    }

    /// A jump is a claim with no frame. It writes only its state word, so it marks only one line.
    #[cold]
    fn jump<M: Memory>(&self, ring: &Ring<M>, last: Cursor, mut note: Note) {
        let offset = ring.offset(note.position);
        if self.claim(ring, last, offset, &mut note, LINE).is_some() {
            self.decide(ring, offset, &note, ring.void(note.position));
        }
    }

    /// Tries to make the claim that follows `last`, under a mark of `marked` bytes. It completes
    /// the note with the state word at `offset`, and returns the new cursor.
    #[inline(always)]
    fn claim<M: Memory>(
        &self,
        ring: &Ring<M>,
        last: Cursor,
        offset: u64,
        note: &mut Note,
        marked: u64,
    ) -> Option<Cursor> {
        note.old_state = ring.memory.load(offset, Acquire);
        let cursor = last.successor(self.slot, note.position);
        ring.write_note(cursor, note);
        ring.set_mark(self.slot, note.position, marked);
        // Publishes the note and the mark to every later load of the cursor.
        if ring.memory.swap_if(CURSOR, last.0, cursor.0) {
            return Some(cursor);
        }
        ring.clear_mark(self.slot);
        None
    }

    /// Ends a claim with this state, unless it has been fenced. The mark goes only afterwards,
    /// since a fencer takes an unmarked claim for decided.
    #[inline(always)]
    fn decide<M: Memory>(&self, ring: &Ring<M>, offset: u64, note: &Note, state: u64) -> bool {
        let decided = ring.memory.swap_if(offset, note.old_state, state);
        ring.clear_mark(self.slot);
        decided
    }
}

/// Starts to fetch what later frames of this size will need, so that no swap waits for memory.
///
/// A reader may be polling the very next line, so that one is fetched only to read its state.
#[inline(always)]
fn fetch_ahead<M: Memory>(ring: &Ring<M>, next: u64, bytes: u64) {
    const DISTANCE_BYTES: u64 = 2048;
    const MOST_BYTES: u64 = 512;

    ring.memory.prefetch(next);
    for line in 0..bytes.min(MOST_BYTES) / LINE {
        ring.memory.prefetch_to_write(next + DISTANCE_BYTES + line * LINE);
    }
}

impl<M: Memory> Ring<M> {
    /// The length comes first, so that whoever sees the position sees a length at least as new.
    ///
    /// Release, here and in `clear_mark`: pairs with the loads in `way`. Whoever no longer sees
    /// an old mark is past all that was written under it.
    #[inline(always)]
    pub(super) fn set_mark(&self, slot: Slot, position: Position, bytes: u64) {
        self.memory.store(slot.mark_length(), bytes, Release);
        self.memory.store(slot.mark_position(), position.0, Release);
    }

    #[inline(always)]
    pub(super) fn clear_mark(&self, slot: Slot) {
        self.memory.store(slot.mark_position(), Slot::NO_MARK, Release);
    }
}
