//! Reading frames in order, without writing a byte.
//!
//! Only sequence numbers define loss. A follower knows the number that it expects, and whenever
//! the next intact frame has a higher one, what lies between is a gap.

use std::mem;
use std::sync::atomic::Ordering::Acquire;

use super::control::Claim;
use super::layout::LINE;
use super::memory::each_line;
use super::stored::{Probe, span};
use super::way::LOOKAHEAD_BYTES;
use super::{Memory, Position, Ring};
use crate::error::{Result, error};
use crate::message::{Event, Frame, Gap, GapReason, Seq, Unpacker};

const FETCH_AHEAD_BYTES: u64 = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// The frame holds the expected message, and after a seek perhaps earlier ones.
    Frame,
    Gap(Gap),
    CaughtUp,
}

impl Step {
    /// Has the unpacker follow this step, and returns the event unless it was a frame.
    #[inline(always)]
    pub fn apply(self, unpacker: &mut Unpacker) -> Option<Event<'static>> {
        match self {
            Self::Frame => unpacker.open(),
            Self::Gap(gap) => {
                unpacker.pass_gap(gap);
                return Some(Event::Gap(gap));
            }
            Self::CaughtUp => return Some(Event::Idle),
        }
        None
    }
}

#[derive(Debug)]
pub(crate) struct Follower {
    position: Position,
    expected: Seq,
    /// Whether it has been level with the last claim since it last had to scan. Until then, a
    /// position without a frame may be a hole or a leap, and is not taken for the end.
    has_caught_up: bool,
    /// The frame found beyond a gap. It is kept, so that a reader that is lapped again and again
    /// still gets messages between its gaps.
    found: Option<Frame>,
}

impl Follower {
    /// Begins with `expected`, which must not be in a frame that starts below `position`.
    pub(super) fn new(position: Position, expected: Seq) -> Self {
        Self { position, expected, has_caught_up: false, found: None }
    }

    /// The number that it will account for next.
    pub fn expected(&self) -> Seq {
        self.expected
    }

    /// Where its next frame will be, or was.
    pub fn position(&self) -> Position {
        self.position
    }

    /// Takes the next step. While it is caught up this leaves the cursor's cache line alone,
    /// which keeps publishers fast but cannot tell a damaged state word from one not yet
    /// written. So a caller that stays caught up must call [`Self::step_thoroughly`] at times.
    #[inline(always)]
    pub fn step<M: Memory>(&mut self, ring: &Ring<M>, frame: &mut Frame) -> Result<Step> {
        match self.glance(ring, frame) {
            Some(Probe::Frame) => Ok(Step::Frame),
            Some(Probe::Nothing) if self.may_be_caught_up(ring) => Ok(Step::CaughtUp),
            _ => self.step_thoroughly(ring, frame),
        }
    }

    /// Takes the next step only if that is to a frame at its position. Says whether it did.
    #[inline(always)]
    pub fn step_if_ready<M: Memory>(&mut self, ring: &Ring<M>, frame: &mut Frame) -> bool {
        self.glance(ring, frame) == Some(Probe::Frame)
    }

    /// What stands at its position, unless that is out of turn. It moves past a frame.
    #[inline(always)]
    fn glance<M: Memory>(&mut self, ring: &Ring<M>, frame: &mut Frame) -> Option<Probe> {
        if self.found.is_some() {
            return None;
        }
        let probe = ring.probe(self.position, frame);
        if probe == Probe::Frame {
            if frame.first != self.expected {
                return None;
            }
            self.fetch_ahead(ring, frame);
            self.pass(self.position, frame);
        }
        Some(probe)
    }

    /// Polls the next state word, and nothing else, until it changes or `polls` are used up.
    #[inline(always)]
    pub fn spin<M: Memory>(&self, ring: &Ring<M>, polls: u32) {
        let offset = ring.offset(self.position);
        let (committed, void) = (ring.committed(self.position), ring.void(self.position));
        for _ in 0..polls {
            // A frame's second line then travels together with its first.
            ring.memory.prefetch(offset + LINE);
            if [committed, void].contains(&ring.state(offset)) {
                return;
            }
        }
    }

    /// Takes the next step by scanning up to the last claim.
    #[cold]
    pub fn step_thoroughly<M: Memory>(
        &mut self,
        ring: &Ring<M>,
        frame: &mut Frame,
    ) -> Result<Step> {
        if let Some(found) = self.found.take() {
            *frame = found;
            return Ok(self.pass(self.position, frame));
        }
        // The last claim is loaded first. A scan beyond it could pass a frame that commits later.
        let last = ring.last_claim_to_read()?;
        let end = last.decided_until();
        self.has_caught_up = false;
        let (position, resume, is_frame) = loop {
            match ring.find(self.position..end, frame) {
                Some(position) if frame.end() <= self.expected => {
                    self.position = position + span(frame.shape())
                }
                Some(position) => break (position, frame.first, true),
                None => break (end, last.next_seq(), false),
            }
        };
        if resume <= self.expected && is_frame {
            return Ok(self.pass(position, frame));
        }
        if resume <= self.expected {
            (self.position, self.has_caught_up) = (position, true);
            return Ok(Step::CaughtUp);
        }
        let gap = self.gap_before(ring, resume);
        self.expected = gap.last + 1;
        // If the rest of the gap has another reason, the next step comes upon it from here again.
        if self.expected == resume {
            self.position = position;
            self.found = is_frame.then(|| mem::take(frame));
        }
        Ok(Step::Gap(gap))
    }

    /// Starts to fetch the frames to come, if they lie so far below the frontier that no publisher
    /// needs their lines any more.
    #[inline(always)]
    fn fetch_ahead<M: Memory>(&self, ring: &Ring<M>, frame: &Frame) {
        let bytes = span(frame.shape());
        let ahead = self.position + bytes.max(FETCH_AHEAD_BYTES);
        if ahead + (FETCH_AHEAD_BYTES + LOOKAHEAD_BYTES) < ring.floor() + ring.header.capacity {
            each_line(ring.offset(ahead), bytes.min(FETCH_AHEAD_BYTES), |line| {
                ring.memory.prefetch(line)
            });
        }
    }

    #[inline(always)]
    fn may_be_caught_up<M: Memory>(&self, ring: &Ring<M>) -> bool {
        self.has_caught_up
            && self.position >= ring.floor()
            && ring.state(ring.offset(self.position)) != ring.void(self.position)
    }

    #[inline(always)]
    fn pass(&mut self, position: Position, frame: &Frame) -> Step {
        self.position = position + span(frame.shape());
        self.expected = frame.end();
        Step::Frame
    }

    fn gap_before<M: Memory>(&self, ring: &Ring<M>, resume: Seq) -> Gap {
        let lapped = self.position < ring.floor() || self.expected < ring.header.first_seq;
        let reason = if lapped { GapReason::Overwritten } else { GapReason::Damaged };
        ring.leaps().first_gap(self.expected..resume, reason)
    }
}

impl<M: Memory> Ring<M> {
    /// The last claim, unless the frontier is more than a lap beyond it. Only damage puts it there,
    /// and a reader that believed it would pass over messages that a restart brings back.
    pub(super) fn last_claim_to_read(&self) -> Result<Claim> {
        let floor = self.floor();
        // Pairs with the swap of the frontier in `clear_way`: we see the claim that it went on from.
        self.memory.fence(Acquire);
        let last = self.last_claim()?;
        if floor > last.note.end {
            return Err(error!(
                Damaged,
                "the ring's frontier is damaged; restart the server to rebuild it"
            ));
        }
        Ok(last)
    }
}
