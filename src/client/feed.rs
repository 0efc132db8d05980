//! Where a reader's frames come from: straight from the ring, or from its server.

use super::attachment::Attachment;
use super::mapped_feed::MappedFeed;
use super::remote_feed::RemoteFeed;
use super::wait::Deadline;
use super::{Channel, Wait};
use crate::error::Result;
use crate::message::{Bookmark, Event, Selection, Start, Unpacker};
use crate::ring::Role;

/// How many frames with nothing selected are passed between looks at the clock.
const FRAMES_PER_CLOCK_READ: u32 = 64;

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "a box would cost the fast one a load in each poll")]
pub(super) enum Feed {
    Mapped(MappedFeed),
    Remote(RemoteFeed),
}

impl Feed {
    pub fn open(
        channel: &Channel,
        selection: &Selection,
        start: Start,
    ) -> Result<(Self, Bookmark)> {
        match Attachment::request(channel, Role::Reader, selection.to_string())? {
            Some(attachment) => MappedFeed::attached(attachment, selection, start)
                .map(|(feed, at)| (Self::Mapped(feed), at)),
            None => RemoteFeed::open(channel, selection, start)
                .map(|(feed, at)| (Self::Remote(feed), at)),
        }
    }

    /// `limit` says how many messages are wanted from there, which spares the network the rest.
    pub fn seek(
        &mut self,
        selection: &Selection,
        start: Start,
        limit: Option<u64>,
    ) -> Result<Bookmark> {
        match self {
            Self::Mapped(feed) => feed.seek(selection, start),
            Self::Remote(feed) => feed.seek(selection, start, limit),
        }
    }

    /// Moves to the next selected message, unless another event comes first.
    #[inline(always)]
    pub fn advance(
        &mut self,
        unpacker: &mut Unpacker,
        wait: Wait,
    ) -> Result<Option<Event<'static>>> {
        if self.advance_if_ready(unpacker) { Ok(None) } else { self.advance_within(unpacker, wait) }
    }

    /// The usual case, apart so that it pays for no other: the message is in the next mapped frame.
    #[inline(never)]
    fn advance_if_ready(&mut self, unpacker: &mut Unpacker) -> bool {
        let (Self::Mapped(feed), bookmark) = (self, unpacker.bookmark()) else { return false };
        feed.pull_if_ready(unpacker.frame_mut(), bookmark) && {
            unpacker.open();
            unpacker.advance()
        }
    }

    #[inline(never)]
    fn advance_within(
        &mut self,
        unpacker: &mut Unpacker,
        wait: Wait,
    ) -> Result<Option<Event<'static>>> {
        let mut deadline = Deadline::new(wait);
        loop {
            for _ in 0..FRAMES_PER_CLOCK_READ {
                let event = self.refill(unpacker, &mut deadline)?;
                if event.is_some() || unpacker.advance() {
                    return Ok(event);
                }
            }
            if !deadline.is_no_wait() && deadline.remaining().is_none() {
                return Ok(Some(Event::Idle));
            }
        }
    }

    /// Opens the next frame, unless a gap or the end of the wait comes first.
    #[inline(always)]
    pub fn refill(
        &mut self,
        unpacker: &mut Unpacker,
        deadline: &mut Deadline,
    ) -> Result<Option<Event<'static>>> {
        if let Some(gap) = unpacker.take_unreadable() {
            if let Self::Mapped(feed) = self {
                feed.report_gap(gap);
            }
            return Ok(Some(Event::Gap(gap)));
        }
        match self {
            Self::Mapped(feed) => {
                let bookmark = unpacker.bookmark();
                Ok(feed.pull(unpacker.frame_mut(), bookmark, deadline)?.apply(unpacker))
            }
            Self::Remote(feed) => feed.refill(unpacker, deadline),
        }
    }
}
