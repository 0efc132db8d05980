//! The control words: the cursor, the notes that it names, the frontier and the sync latch.
//!
//! Claims follow one another without holes, and a new one is made only once the one before is
//! decided. So the last claim says where the ring ends, and every claim below it is final.

use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};

use super::layout::{CURSOR, DATA, FRONTIER, FRONTIER_COPY, LINE, Position, SLOT_COUNT, Slot};
use super::{Memory, Ring};
use crate::error::{Result, error};
use crate::message::{Seq, Time};

/// Whether a ring takes claims. This is part of the cursor, so it cannot race with one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Open = 0,
    /// Its server stopped cleanly, and the next will open it again.
    Sealed = 1,
    /// Its messages are going to another file, which the server will grant.
    Moved = 2,
    Deleted = 3,
}

/// Names the last claim.
///
/// ```text
/// bits 0-1    status
/// bit  2      which of the slot's notes describes the claim
/// bits 3-11   the slot
/// bits 12-63  the claim's position in lines, modulo 2^52, so that no value comes back;
///             plus 1, so that a zeroed word does not name the ring's first note
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cursor(pub u64);

const _: () = assert!(SLOT_COUNT == 1 << 9);

impl Cursor {
    /// The open cursor for the next claim. It names a note of `slot` that this one does not, so
    /// that a note never changes while the cursor names it.
    #[inline]
    pub fn successor(self, slot: Slot, position: Position) -> Self {
        let which = if self.slot() == slot { !self.0 & 4 } else { 0 };
        Self((position.0 / LINE + 1) << 12 | slot.0 << 3 | which)
    }

    #[inline]
    pub fn status(self) -> Status {
        [Status::Open, Status::Sealed, Status::Moved, Status::Deleted][(self.0 & 3) as usize]
    }

    pub fn with_status(self, status: Status) -> Self {
        Self(self.0 & !3 | status as u64)
    }

    #[inline]
    pub fn slot(self) -> Slot {
        Slot(self.0 >> 3 & (SLOT_COUNT - 1))
    }

    #[inline]
    fn note(self) -> u64 {
        self.slot().note(self.0 >> 2 & 1)
    }
}

/// Describes a claim well enough for anyone to go on after it, or to fence it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Note {
    pub position: Position,
    /// Where the next claim begins. It equals `position` only in the note that recovery leaves.
    pub end: Position,
    /// Claims up to here meet no marked region, and stay within the frontier.
    pub limit: Position,
    pub first_seq: Seq,
    /// None for a jump.
    pub count: u32,
    /// How often this append has been fenced already.
    pub setbacks: u8,
    /// How many lines before `position` the last committed frame starts; 0 if that is not known.
    pub back_lines: u32,
    /// The word that stood at `position`, and stands there until the claim is decided.
    pub old_state: u64,
    pub time: Time,
}

impl Note {
    /// Seven words, and an eighth that checks them and ties them to the cursor.
    #[inline(always)]
    fn to_words(self, cursor: Cursor) -> [u64; 8] {
        let counts = u64::from(self.count)
            | u64::from(self.setbacks) << 24
            | u64::from(self.back_lines) << 32;
        let mut words = [
            self.position.0,
            self.end.0,
            self.limit.0,
            self.first_seq.get(),
            counts,
            self.old_state,
            self.time.nanos(),
            !(cursor.0 >> 2),
        ];
        words[7] = words
            .iter()
            .zip(0..)
            .fold(0, |sum, (word, n)| word.rotate_left(7 * n).wrapping_add(sum));
        words
    }

    #[inline(always)]
    fn from_words(words: [u64; 8], cursor: Cursor) -> Option<Self> {
        let note = Self {
            position: Position(words[0]),
            end: Position(words[1]),
            limit: Position(words[2]),
            first_seq: Seq::new(words[3]),
            count: words[4] as u32 & 0xff_ffff,
            setbacks: (words[4] >> 24) as u8,
            back_lines: (words[4] >> 32) as u32,
            old_state: words[5],
            time: Time::from_nanos(words[6]),
        };
        let intact = note.to_words(cursor)[7] == words[7]
            && Position(words[0] | words[1] | words[2]).is_sane()
            && note.position <= note.end
            && (Seq::FIRST..Seq::LIMIT).contains(&note.first_seq);
        intact.then_some(note)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    Undecided,
    Committed,
    Void,
}

/// The last claim, as it was at one moment.
#[derive(Clone, Copy, Debug)]
pub(super) struct Claim {
    pub cursor: Cursor,
    pub note: Note,
    pub outcome: Outcome,
}

impl Claim {
    /// Everything below this position is decided.
    #[inline]
    pub fn decided_until(&self) -> Position {
        if self.outcome == Outcome::Undecided { self.note.position } else { self.note.end }
    }

    /// The `back_lines` of the claim that follows.
    #[inline]
    pub fn back_lines_of_next(&self) -> u32 {
        let own = (self.note.end - self.note.position) / LINE;
        match (self.outcome == Outcome::Committed && self.note.count > 0, self.note.back_lines) {
            (true, _) => own as u32,
            (false, 0) => 0,
            (false, earlier) => (own + u64::from(earlier)).try_into().unwrap_or(0),
        }
    }

    /// The number after the last message stored.
    #[inline]
    pub fn next_seq(&self) -> Seq {
        let stored = if self.outcome == Outcome::Committed { self.note.count } else { 0 };
        self.note.first_seq + stored.into()
    }
}

/// Where a ring ends: all that is needed to set its control words afresh.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Ending {
    pub position: Position,
    pub next_seq: Seq,
    pub time: Time,
    pub frontier: Position,
}

impl<M: Memory> Ring<M> {
    /// Where a position lies in the file.
    #[inline(always)]
    pub(super) fn offset(&self, position: Position) -> u64 {
        let capacity = self.header.capacity;
        // Most sizes are powers of two, and a division would be a tenth of a small append.
        DATA + if capacity.is_power_of_two() {
            position.0 & (capacity - 1)
        } else {
            position.0 % capacity
        }
    }

    /// Acquire: pairs with the swap of the cursor in `claim`, after which its note is visible.
    #[inline(always)]
    pub(super) fn cursor(&self) -> Cursor {
        Cursor(self.memory.load(CURSOR, Acquire))
    }

    pub fn status(&self) -> Status {
        self.cursor().status()
    }

    pub fn set_status(&self, status: Status) {
        self.memory.update(CURSOR, |cursor| Cursor(cursor).with_status(status).0);
    }

    /// Both words are moved before any write, so the lower is enough, and damage that raises the
    /// other expires nothing.
    #[inline(always)]
    pub(super) fn frontier(&self, order: Ordering) -> Position {
        Position(self.memory.load(FRONTIER, order).min(!self.memory.load(FRONTIER_COPY, order)))
    }

    pub(super) fn advance_frontier(&self, reach: Position) {
        self.memory.update(FRONTIER_COPY, |copy| copy.min(!reach.0));
        self.memory.update(FRONTIER, |frontier| frontier.max(reach.0));
    }

    /// Frames below this position may have been overwritten.
    #[inline(always)]
    pub fn floor(&self) -> Position {
        Position(
            self.frontier(Relaxed).0.saturating_sub(self.header.capacity)
                & (u64::MAX >> 1)
                & !(LINE - 1),
        )
    }

    /// The number after the newest message.
    pub fn next_seq(&self) -> Result<Seq> {
        Ok(self.last_claim()?.next_seq())
    }

    pub(super) fn last_claim(&self) -> Result<Claim> {
        loop {
            if let Some(claim) = self.try_last_claim()? {
                return Ok(claim);
            }
        }
    }

    /// The last claim, unless another is made during the look.
    #[inline]
    pub(super) fn try_last_claim(&self) -> Result<Option<Claim>> {
        let cursor = self.cursor();
        let words = self.memory.load_words(cursor.note());
        let claim = Note::from_words(words, cursor).map(|note| Claim {
            cursor,
            note,
            outcome: self.outcome(&note),
        });
        // Pairs with the fences in `write_note` and `attempt`: whoever saw a newer note, or a
        // later lap's bytes for the state, sees the cursor moved.
        self.memory.fence(Acquire);
        if self.memory.load(CURSOR, Relaxed) != cursor.0 {
            return Ok(None);
        }
        claim.map(Some).ok_or_else(|| {
            error!(
                Damaged,
                "the ring's control words are damaged; restart the server to rebuild them"
            )
        })
    }

    /// A state word that is damaged counts as committed, so that its numbers are not used again.
    #[inline]
    pub(super) fn outcome(&self, note: &Note) -> Outcome {
        if note.position == note.end {
            return Outcome::Void;
        }
        match self.state(self.offset(note.position)) {
            state if state == note.old_state => Outcome::Undecided,
            state if state == self.void(note.position) => Outcome::Void,
            _ => Outcome::Committed,
        }
    }

    /// Fills in the note that `cursor` will name.
    #[inline(always)]
    pub(super) fn write_note(&self, cursor: Cursor, note: &Note) {
        // Pairs with the fence in `try_last_claim`.
        self.memory.fence(Release);
        self.memory.store_words(cursor.note(), note.to_words(cursor), Relaxed);
    }

    /// Sets the control words afresh, and leaves the ring sealed. Only its owner may.
    pub(super) fn reset_control(&self, ending: Ending) {
        self.set_status(Status::Sealed);
        let Ending { position, next_seq, time, frontier } = ending;
        let note = Note {
            position,
            end: position,
            limit: position,
            first_seq: next_seq,
            count: 0,
            setbacks: 0,
            back_lines: 0,
            old_state: 0,
            time,
        };
        let cursor = self.cursor().successor(Slot::OWNER, position).with_status(Status::Sealed);
        self.write_note(cursor, &note);
        self.memory.store_words(FRONTIER, [frontier.0, !frontier.0], Relaxed);
        // Pairs with the load in `cursor`.
        self.memory.store(CURSOR, cursor.0, Release);
    }
}
