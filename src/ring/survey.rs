//! Finding where a ring ends from its frames alone, when its control words cannot be believed.
//!
//! After a power cut the disk holds pages of several laps. The frame with the highest position
//! ends the ring, and the lap below that is kept.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::control::Ending;
use super::layout::{DATA, FRONTIER, LINE, Position, SLOT_COUNT, Slot};
use super::stored::{FRAME_HEADER_BYTES, Probe, span};
use super::way::reap;
use super::{Memory, Ring};
use crate::message::{Frame, Time};

/// A line that starts with a state word of its own.
enum Sight<'a> {
    Frame(Position, &'a Frame),
    /// A void claim, or a frame that does not verify.
    Remnant {
        position: Position,
        offset: u64,
    },
}

impl<M: Memory> Ring<M> {
    /// Reads the whole ring, and returns the end of its last intact frame.
    pub(super) fn survey(&self) -> Ending {
        let mut ending = Ending {
            position: Position(0),
            next_seq: self.header.first_seq,
            time: Time::default(),
            frontier: Position(0),
        };
        self.walk(|sight| match sight {
            Sight::Frame(position, frame) if position >= ending.position => {
                let end = position + span(frame.shape());
                ending = Ending {
                    position: end,
                    next_seq: frame.end(),
                    time: frame.time,
                    frontier: end,
                };
            }
            _ => {}
        });
        ending
    }

    /// Surveys a closed ring for its owner. The ring ends beyond all that publishers may still
    /// write: on the same boot, one may be in the middle of an append.
    pub(super) fn survey_past_publishers(&self) -> Ending {
        // The marks come first. Whoever has none by now has committed, and the survey sees that.
        let marked_ends: Vec<_> =
            (1..SLOT_COUNT).filter_map(|slot| self.end_of_living_mark(Slot(slot))).collect();
        let ending = self.survey();
        // A mark more than a lap ahead is damage.
        let plausible =
            marked_ends.into_iter().filter(|&end| end - ending.position < self.header.capacity);
        let position = plausible.fold(ending.position, Position::max);
        Ending { position, frontier: position, ..ending }
    }

    /// Acquire: pairs with the stores in `set_mark` and `clear_mark`.
    fn end_of_living_mark(&self, slot: Slot) -> Option<Position> {
        let start = Position(self.memory.load(slot.mark_position(), Acquire));
        let length = self.memory.load(slot.mark_length(), Acquire);
        let marks = start.is_sane() && Position(length).is_sane() && length > 0;
        (marks && !reap(self, slot)).then(|| start + length)
    }

    /// Wipes the state words of lost claims from `end` on. Those positions will be claimed again,
    /// and must not look decided already.
    pub(super) fn scrub(&self, end: Position) {
        self.walk(|sight| match sight {
            Sight::Remnant { position, offset } if position >= end => {
                self.memory.store(offset, 0, Relaxed)
            }
            _ => {}
        });
    }

    /// Visits the file from front to back, and never looks inside an intact frame.
    fn walk(&self, mut visit: impl FnMut(Sight<'_>)) {
        // No frame counts as overwritten until the end is known.
        self.memory.store(FRONTIER, 0, Relaxed);
        let end = self.memory.len().min(DATA + self.header.capacity);
        let (mut offset, mut frame) = (DATA, Frame::default());
        while offset < end {
            let state = self.state(offset);
            let position =
                self.position_of(state, offset).or_else(|| self.position_of(!state, offset));
            offset += match position {
                Some(position) if self.probe(position, &mut frame) == Probe::Frame => {
                    visit(Sight::Frame(position, &frame));
                    // A later frame may begin in the last line, if this one ends within a word.
                    let whole_words =
                        (FRAME_HEADER_BYTES + u64::from(frame.shape().body_bytes())) & !7;
                    whole_words.next_multiple_of(LINE)
                }
                Some(position) => {
                    visit(Sight::Remnant { position, offset });
                    LINE
                }
                None => LINE,
            };
        }
    }
}
