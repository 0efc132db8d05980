//! Finding where a reader begins, by searching over positions.
//!
//! Numbers and times never decrease with position, and the next frame can be found from anywhere.
//! A seek may land early, even on what is overwritten meanwhile: the follower sorts that out.

use super::bracket::Bracket;
use super::control::Claim;
use super::layout::LINE;
use super::stored::span;
use super::{Follower, Memory, Position, Ring};
use crate::error::{Result, error};
use crate::message::{Bookmark, Event, Frame, Selection, Seq, Start, Time, Unpacker};

/// A frame that a search found.
#[derive(Clone, Copy, Debug)]
pub(super) struct Found {
    pub position: Position,
    pub end: Seq,
    pub time: Time,
}

impl<M: Memory> Ring<M> {
    /// A follower that begins at `start`, and the bookmark just before that.
    pub fn seek(&self, start: Start, selection: &Selection) -> Result<(Follower, Bookmark)> {
        let last = self.last_claim_to_read()?;
        let (position, bookmark) = match start {
            Start::Now => (last.decided_until(), self.end_of(&last)),
            Start::Oldest => self.oldest(&last),
            Start::At(seq) => {
                self.after(&last, Bookmark::unguarded(self.header.id, seq.previous()))?
            }
            Start::After(bookmark) => self.after(&last, bookmark)?,
            Start::Since(time) => match self
                .last_frame_below(&last, time.nanos(), |it| it.time.nanos())
            {
                Some(found) => (found.position, self.bookmark(found.end.previous(), found.time)),
                None => (Position(0), self.bookmark(Seq::default(), Time::default())),
            },
            Start::Last(count) => self.before_last(&last, count, selection)?,
        };
        Ok((Follower::new(position, bookmark.seq + 1), bookmark))
    }

    /// A position from which on this message and all later ones lie.
    pub fn position_of_message(&self, seq: Seq) -> Result<Position> {
        let last = self.last_claim()?;
        if seq >= last.next_seq() {
            return Ok(last.decided_until());
        }
        Ok(self.last_frame_from_before(&last, seq + 1).map_or(self.floor(), |found| found.position))
    }

    fn bookmark(&self, seq: Seq, guard: Time) -> Bookmark {
        Bookmark { ring: self.header.id, seq, guard }
    }

    fn end_of(&self, last: &Claim) -> Bookmark {
        let stored = last.next_seq() > last.note.first_seq;
        let guard = if stored { last.note.time } else { Time::default() };
        self.bookmark(last.next_seq().previous(), guard)
    }

    fn oldest(&self, last: &Claim) -> (Position, Bookmark) {
        let mut frame = Frame::default();
        let (position, first) = if self.floor() == Position(0) {
            // Nothing has been overwritten, so whatever is missing is damage, and is reported.
            (Position(0), self.header.first_seq)
        } else {
            match self.find(Position(0)..last.decided_until(), &mut frame) {
                // At least the message before is lost to damage. Nothing shows how many more are.
                Some(position) if self.follows_damage(position, &frame) => {
                    (self.floor(), frame.first.previous().max(Seq::FIRST))
                }
                Some(position) => (position, frame.first),
                None => (last.decided_until(), last.next_seq()),
            }
        };
        (position, self.bookmark(first.previous(), Time::default()))
    }

    /// For the oldest intact frame: whether the one before it should still be there.
    fn follows_damage(&self, position: Position, frame: &Frame) -> bool {
        frame.back_lines > 0 && self.floor() + u64::from(frame.back_lines) * LINE <= position
    }

    fn after(&self, last: &Claim, bookmark: Bookmark) -> Result<(Position, Bookmark)> {
        let (ours, theirs, seq) = (self.header.id, bookmark.ring, bookmark.seq);
        if theirs != ours {
            return Err(error!(
                ForeignBookmark,
                "this bookmark is from another ring ({theirs}; this is {ours})"
            ));
        }
        let newest = last.next_seq().previous();
        if seq > newest {
            return Err(error!(
                AheadOfRing,
                "cannot start at message {}, after {seq}: that is ahead of this ring, whose newest is {newest}",
                seq + 1
            ));
        }
        match self.last_frame_from_before(last, seq + 1) {
            Some(found) if seq < found.end => match bookmark.time() {
                Some(time) if time != found.time => Err(error!(
                    ForeignBookmark,
                    "this bookmark is from another ring with the same id: its message {seq} is from {time}, \
                     and this ring's from {}; was the ring restored from a copy?",
                    found.time
                )),
                _ => Ok((found.position, self.bookmark(seq, found.time))),
            },
            found => Ok((found.map_or(Position(0), |found| found.position), bookmark)),
        }
    }

    /// Looks back twice as far each time, so the work grows only with the distance.
    fn before_last(
        &self,
        last: &Claim,
        count: u64,
        selection: &Selection,
    ) -> Result<(Position, Bookmark)> {
        let (leaps, end, oldest) = (self.leaps(), last.next_seq(), self.oldest(last));
        let mut distance = count;
        loop {
            let before = leaps.back_from(end, distance).previous();
            let from = if before > oldest.1.seq {
                self.after(last, self.bookmark(before, Time::default()))?
            } else {
                oldest
            };
            let (selected, _) = self.pass_selected(from, end, selection, u64::MAX)?;
            if selected >= count || from == oldest {
                let (_, bookmark) =
                    self.pass_selected(from, end, selection, selected.saturating_sub(count))?;
                return self.after(&self.last_claim()?, bookmark);
            }
            distance = distance.saturating_mul(2);
        }
    }

    /// Passes at most `most` selected messages below `end`. Says how many, and where that ends.
    fn pass_selected(
        &self,
        (position, bookmark): (Position, Bookmark),
        end: Seq,
        selection: &Selection,
        most: u64,
    ) -> Result<(u64, Bookmark)> {
        let mut follower = Follower::new(position, bookmark.seq + 1);
        let mut unpacker = Unpacker::new(selection.clone(), bookmark);
        let mut passed = 0;
        while passed < most && unpacker.bookmark().seq + 1 < end {
            if unpacker.advance() {
                passed += u64::from(unpacker.bookmark().seq < end);
            } else if unpacker.take_unreadable().is_none()
                && let Some(Event::Idle) =
                    follower.step(self, unpacker.frame_mut())?.apply(&mut unpacker)
            {
                break;
            }
        }
        Ok((passed, unpacker.bookmark()))
    }

    /// The last frame held for which `holds` is true. It must be true of all earlier ones.
    pub(super) fn last_frame_that(
        &self,
        last: &Claim,
        holds: impl Fn(&Frame) -> bool,
    ) -> Option<Found> {
        self.last_frame_below(last, 1, |frame| u64::from(!holds(frame)))
    }

    /// The last frame held whose first message comes before `seq`.
    fn last_frame_from_before(&self, last: &Claim, seq: Seq) -> Option<Found> {
        self.last_frame_below(last, seq.get(), |frame| frame.first.get())
    }

    /// The last frame held whose key is below `limit`. Keys must never decrease with position.
    fn last_frame_below(
        &self,
        last: &Claim,
        limit: u64,
        key: impl Fn(&Frame) -> u64,
    ) -> Option<Found> {
        let (mut frame, mut best) = (Frame::default(), None);
        (frame.first, frame.time) = (last.note.first_seq, last.note.time);
        let mut bracket =
            Bracket::new(self.floor()..last.decided_until(), key(&frame).saturating_sub(limit));
        while let Some(range) = bracket.next_probe() {
            match self.find(range.clone(), &mut frame) {
                Some(position) if key(&frame) < limit => {
                    best = Some(Found { position, end: frame.end(), time: frame.time });
                    bracket.raise(position, span(frame.shape()), limit - key(&frame));
                }
                found => bracket.lower(range.start, found.map(|_| key(&frame) - limit)),
            }
        }
        best
    }
}
