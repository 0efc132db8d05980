//! Lends the selected messages out of one frame after another, and keeps the bookmark.
//!
//! Every number is accounted for: it is lent out, passed over as unselected, or in a gap. The
//! rest of a frame whose records do not parse is such a gap, and so is a join's notice of a loss.

use std::ops::ControlFlow;

use super::record::Record;
use super::verdicts::{Verdict, Verdicts};
use super::{Body, Bookmark, Event, Frame, Gap, GapReason, Loss, Message, Selection, Seq, Time};
use crate::error::Result;

#[derive(Debug)]
pub(crate) struct Unpacker {
    frame: Frame,
    /// The place after the frame's last message.
    end: Bookmark,
    place: Place,
    /// The lengths of the last metadata and payload looked at, which end where the next record begins.
    metadata_bytes: usize,
    payload_bytes: usize,
    verdicts: Verdicts,
}

/// How far a frame has been unpacked.
#[derive(Clone, Copy, Debug, Default)]
struct Place {
    /// Where the next record begins.
    offset: usize,
    /// How many messages remain.
    left: u64,
    /// About the type of the last record.
    verdict: Verdict,
}

impl Place {
    /// Moves over the first record of `rest` and returns it, unless it is malformed.
    #[inline(always)]
    fn step<'a>(&mut self, rest: &mut &'a [u8], verdicts: &mut Verdicts) -> Option<Record<'a>> {
        let left = self.left.checked_sub(1)?;
        let (record, after) = Record::split(rest)?;
        if let Some(name) = record.type_name {
            self.verdict = verdicts.look_up(name, self.verdict)?;
        }
        (self.offset, self.left, *rest) = (self.offset + (rest.len() - after.len()), left, after);
        Some(record)
    }

    #[inline(always)]
    fn rest_of<'a>(&self, frame: &'a Frame) -> &'a [u8] {
        frame.records().get(self.offset..).unwrap_or_default()
    }

    #[inline(always)]
    fn bookmark(&self, end: Bookmark) -> Bookmark {
        Bookmark { seq: Seq::new(end.seq.get() - self.left), ..end }
    }
}

impl Unpacker {
    pub fn new(selection: Selection, bookmark: Bookmark) -> Self {
        Self {
            frame: Frame::default(),
            end: bookmark,
            place: Place::default(),
            metadata_bytes: 0,
            payload_bytes: 0,
            verdicts: Verdicts::new(selection),
        }
    }

    #[inline]
    pub fn bookmark(&self) -> Bookmark {
        self.place.bookmark(self.end)
    }

    pub fn selection(&self) -> &Selection {
        &self.verdicts.selection
    }

    /// Moves the bookmark over messages that came in no frame.
    pub fn pass_to(&mut self, bookmark: Bookmark) {
        (self.end, self.place.left) = (bookmark, 0);
    }

    /// Gives back its memory, if its frame is used up.
    pub fn shrink(&mut self) {
        if self.place.left == 0 {
            (self.frame, self.place) = Default::default();
            self.verdicts.forget();
        }
    }

    pub fn pass_gap(&mut self, gap: Gap) {
        self.pass_to(Bookmark::unguarded(self.end.ring, gap.last));
    }

    /// The buffer to put the next frame in, once this one is used up. Then call [`Self::open`].
    #[inline]
    pub fn frame_mut(&mut self) -> &mut Frame {
        &mut self.frame
    }

    /// Copies a frame that lies wholly after the bookmark, and begins on it.
    pub fn load(&mut self, first: Seq, time: Time, body: Body<'_>) {
        (self.frame.first, self.frame.time) = (first, time);
        self.frame.reshape(body.shape).copy_from_slice(body.bytes);
        self.open();
    }

    /// Begins on the new frame, at its first message after the bookmark.
    #[inline(always)]
    pub fn open(&mut self) {
        let (resume, count) = (self.end.seq + 1, self.frame.shape().count().into());
        (self.end.seq, self.end.guard) = (self.frame.end().previous(), self.frame.time);
        self.place.left = count;
        self.place.offset = if Record::has_type(self.frame.records()) && self.loss().is_none() {
            0
        } else {
            usize::MAX
        };
        if self.frame.first < resume {
            self.skip_until(self.frame.end() - resume);
        }
    }

    #[inline(always)]
    fn loss(&self) -> Option<Loss> {
        if self.frame.shape().trailer_bytes() == 0 {
            None
        } else {
            Loss::find(self.frame.trailer())
        }
    }

    #[cold]
    fn skip_until(&mut self, left: u64) {
        while self.place.left > left {
            if !self.advance_to_any() {
                (self.place.left, self.place.offset) = (left, usize::MAX);
            }
        }
    }

    /// Moves to the frame's next selected message, if it has one.
    #[inline(always)]
    pub fn advance(&mut self) -> bool {
        self.advance_while(|_| true)
    }

    /// As [`Self::advance`], but it asks before each message, selected or not, whether to go on.
    /// It tells how often the patterns have been run so far, which is once for each new type.
    #[inline(always)]
    pub fn advance_while(&mut self, mut may_go_on: impl FnMut(u64) -> bool) -> bool {
        while may_go_on(self.verdicts.searches) && self.advance_to_any() {
            if self.verdicts.selects(self.place.verdict, || self.message().metadata) {
                return true;
            }
        }
        false
    }

    /// Moves to the frame's next message, selected or not, if it has one.
    #[inline(always)]
    pub fn advance_to_any(&mut self) -> bool {
        let mut rest = self.place.rest_of(&self.frame);
        let Some(record) = self.place.step(&mut rest, &mut self.verdicts) else { return false };
        (self.metadata_bytes, self.payload_bytes) = (record.metadata.len(), record.payload.len());
        true
    }

    /// The message that [`Self::advance`] moved to.
    #[inline(always)]
    pub fn message(&self) -> Message<'_> {
        let payload = self.place.offset - self.payload_bytes..self.place.offset;
        Message {
            bookmark: self.bookmark(),
            type_name: self.verdicts.name(self.place.verdict),
            metadata: self
                .frame
                .records()
                .get(payload.start - self.metadata_bytes..payload.start)
                .unwrap_or_default(),
            payload: self.frame.records().get(payload).unwrap_or_default(),
        }
    }

    /// Hands out events until `handle` breaks, with the place in a frame kept in registers. At the
    /// end of a frame, `go_on` must advance to a message or else return an event.
    #[inline(always)]
    pub fn for_each<B>(
        &mut self,
        mut go_on: impl FnMut(&mut Self) -> Result<Option<Event<'static>>>,
        mut handle: impl FnMut(Event<'_>) -> ControlFlow<B>,
    ) -> Result<B> {
        let (mut place, mut rest) = (self.place, self.place.rest_of(&self.frame));
        loop {
            let event = match place.step(&mut rest, &mut self.verdicts) {
                Some(record) if !self.verdicts.selects(place.verdict, || record.metadata) => {
                    continue;
                }
                Some(Record { metadata, payload, .. }) => Event::Message(Message {
                    bookmark: place.bookmark(self.end),
                    type_name: self.verdicts.name(place.verdict),
                    metadata,
                    payload,
                }),
                None => {
                    self.place = place;
                    let event = go_on(self)?;
                    (place, rest) = (self.place, self.place.rest_of(&self.frame));
                    event.unwrap_or_else(|| Event::Message(self.message()))
                }
            };
            // One call, so that the compiler inlines it.
            if let ControlFlow::Break(value) = handle(event) {
                self.place = place;
                return Ok(value);
            }
        }
    }

    /// Passes over a frame that has just been opened, and shows `take` each record until it refuses
    /// one. No type is checked or matched: this is for a caller with a table of types of its own.
    #[cfg(feature = "server")]
    #[inline(always)]
    pub fn skim(&mut self, mut take: impl FnMut(Bookmark, Record<'_>) -> Option<()>) {
        let (mut place, mut rest) = (self.place, self.place.rest_of(&self.frame));
        while let Some((record, after)) = Record::split(rest).filter(|_| place.left > 0) {
            (place.left, rest) = (place.left - 1, after);
            if take(place.bookmark(self.end), record).is_none() {
                break;
            }
        }
        self.place.left = 0;
    }

    /// After [`Self::advance`] has failed: passes what is left of the frame, if any, as a gap.
    #[inline]
    pub fn take_unreadable(&mut self) -> Option<Gap> {
        (self.place.left > 0).then(|| {
            let gap = Gap {
                first: self.bookmark().seq + 1,
                last: self.end.seq,
                reason: self.loss().map_or(GapReason::Damaged, GapReason::Upstream),
            };
            self.pass_gap(gap);
            gap
        })
    }
}
