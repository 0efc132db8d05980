//! Lends the selected messages out of one frame after another, and keeps the bookmark.
//!
//! Every number is accounted for: it is lent out, passed over as unselected, or in a gap. The
//! rest of a frame whose records do not parse is such a gap.

use std::ops::Range;

use super::record::Record;
use super::verdicts::{Verdict, Verdicts};
use super::{Bookmark, Frame, Gap, GapReason, Message, Selection, Seq};

#[derive(Debug)]
pub(crate) struct Unpacker {
    frame: Frame,
    /// Where the next record begins.
    offset: usize,
    /// The last message looked at, and the frame's last.
    bookmark: Bookmark,
    last: Seq,
    /// The type and payload of the last message looked at.
    verdict: Verdict,
    payload: Range<usize>,
    verdicts: Verdicts,
}

impl Unpacker {
    pub fn new(selection: Selection, bookmark: Bookmark) -> Self {
        Self {
            frame: Frame::default(),
            offset: 0,
            bookmark,
            last: bookmark.seq,
            verdict: Verdict::default(),
            payload: 0..0,
            verdicts: Verdicts::new(selection),
        }
    }

    #[inline]
    pub fn bookmark(&self) -> Bookmark {
        self.bookmark
    }

    pub fn selection(&self) -> &Selection {
        &self.verdicts.selection
    }

    /// Moves the bookmark over messages that came in no frame.
    pub fn pass_to(&mut self, bookmark: Bookmark) {
        (self.bookmark, self.last) = (bookmark, bookmark.seq);
    }

    pub fn pass_gap(&mut self, gap: Gap) {
        self.pass_to(Bookmark::unguarded(self.bookmark.ring, gap.last));
    }

    /// The buffer to put the next frame in, once this one is used up. Then call [`Self::open`].
    #[inline]
    pub fn frame_mut(&mut self) -> &mut Frame {
        &mut self.frame
    }

    /// Begins on the new frame, at its first message after the bookmark.
    #[inline]
    pub fn open(&mut self) {
        let resume = self.bookmark.seq;
        self.bookmark.seq = self.frame.first.previous();
        self.bookmark.guard = self.frame.time;
        self.last = self.frame.end().previous();
        self.offset = 0;
        while self.bookmark.seq < resume {
            if self.step().is_none() {
                self.bookmark.seq = resume;
                self.offset = usize::MAX;
            }
        }
    }

    /// Moves to the frame's next selected message, if it has one.
    #[inline(always)]
    pub fn advance(&mut self) -> bool {
        while self.advance_to_any() {
            if self.verdict.selected {
                return true;
            }
        }
        false
    }

    /// Moves to the frame's next message, selected or not, if it has one.
    #[inline(always)]
    pub fn advance_to_any(&mut self) -> bool {
        self.bookmark.seq < self.last && self.step().is_some()
    }

    /// The message that [`Self::advance`] moved to.
    #[inline(always)]
    pub fn message(&self) -> Message<'_> {
        Message {
            bookmark: self.bookmark,
            type_name: self.verdicts.name(self.verdict),
            payload: self.frame.records().get(self.payload.clone()).unwrap_or_default(),
        }
    }

    /// After [`Self::advance`] has failed: passes what is left of the frame, if any, as a gap.
    #[inline]
    pub fn take_unreadable(&mut self) -> Option<Gap> {
        (self.bookmark.seq < self.last).then(|| {
            let gap =
                Gap { first: self.bookmark.seq + 1, last: self.last, reason: GapReason::Damaged };
            self.pass_gap(gap);
            gap
        })
    }

    #[inline(always)]
    fn step(&mut self) -> Option<()> {
        let records = self.frame.records();
        let (record, rest) = Record::split(records.get(self.offset..)?)?;
        match record.type_name {
            Some(name) => self.verdict = self.verdicts.look_up(name, self.verdict)?,
            None if self.offset == 0 => return None,
            None => {}
        }
        self.offset = records.len() - rest.len();
        self.payload = self.offset - record.payload.len()..self.offset;
        self.bookmark.seq = self.bookmark.seq + 1;
        Some(())
    }
}
