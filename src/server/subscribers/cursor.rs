//! Moving a subscriber's cursor through the ring, never past the scout.

use super::letters::Cause;
use super::round::Books;
use super::store::Parked;
use super::subscriber::Subscriber;
use crate::error::Result;
use crate::message::{Event, Message, Seq, Start, Time};
use crate::server::tap::Tap;

impl Subscriber {
    /// Passes each message that waits in the ring to `take`, until that declines one. The cursor
    /// ends just before that message, or level with the scout, so only messages that are really
    /// wanted can be lost, or hold a ring back.
    pub fn advance(
        &mut self,
        books: &mut Books<'_, '_>,
        mut take: impl FnMut(Message<'_>) -> Result<bool>,
    ) -> Result<()> {
        if self.record.is_level {
            return Ok(());
        }
        let before = self.record.cursor;
        let (mut tap, mut is_on_message) = match self.tap.take() {
            Some(kept) => kept,
            None => (
                Box::new(Tap::open(
                    books.channel.clone(),
                    self.selection.clone(),
                    Start::At(before + 1),
                )?),
                false,
            ),
        };
        loop {
            if is_on_message || tap.unpacker.advance() {
                let message = tap.unpacker.message();
                self.record.cursor = message.seq().previous();
                if self.is_deliverable(books, message)? && !take(message)? {
                    self.tap = Some((tap, true));
                    break;
                }
                (self.record.cursor, is_on_message) = (message.seq(), false);
                continue;
            }
            self.record.cursor = tap.unpacker.bookmark().seq;
            match if self.record.cursor < books.scouted { tap.refill()? } else { Some(Event::Idle) }
            {
                Some(Event::Gap(gap)) => self.lose(books, gap)?,
                Some(_) => {
                    self.record.is_level = true;
                    break;
                }
                None => {}
            }
        }
        self.is_changed |= self.record.cursor != before || self.record.is_level;
        Ok(())
    }

    /// Moves the cursor up to the first message that waits, over any gap.
    pub fn catch_up(&mut self, books: &mut Books<'_, '_>) -> Result<()> {
        // The tap may be on a copy of a message that the ring has lost since.
        if self.tap.as_ref().is_some_and(|(tap, _)| tap.is_lapped()) {
            self.tap = None;
        }
        self.advance(books, |_| Ok(false))
    }

    /// Whether a selected message is to be taken from the ring now. If it is to go another way,
    /// and has not yet, this sends it there.
    fn is_deliverable(&mut self, books: &mut Books<'_, '_>, message: Message<'_>) -> Result<bool> {
        let window = message.delivery().window(message.time());
        let is_plain = window.due == message.time() && window.expires == Time::NEVER;
        if !message.delivery().is_for(&self.record.name)
            || !is_plain && self.knows(books, message.seq())?
        {
            return Ok(false);
        }
        if window.due > message.time() {
            self.park(books, message, Parked { window, tries: 0 })?;
        } else if window.expires <= books.now {
            self.bury(books, message, 0, Cause::Expired, "")?;
        } else {
            return Ok(true);
        }
        Ok(false)
    }

    /// Reads the ring from after `after` up to the scout, apart from the cursor, and passes each
    /// message that is for this subscriber to `visit`, until that declines one.
    pub fn look_ahead(
        &mut self,
        books: &mut Books<'_, '_>,
        start: Start,
        mut visit: impl FnMut(&mut Self, &mut Books<'_, '_>, Message<'_>) -> Result<bool>,
    ) -> Result<()> {
        let (channel, end) = (books.channel.clone(), books.scouted);
        Tap::open(channel, self.selection.clone(), start)?.read_until(end, |message| {
            Ok(!message.delivery().is_for(&self.record.name) || visit(self, books, message)?)
        })
    }

    /// Where to look ahead from to see what waits after `after`; `None` if nothing can.
    pub fn waiting_after(&self, scouted: Seq, after: Seq) -> Option<Start> {
        Some(self.cursor(scouted).max(after))
            .filter(|from| *from < scouted)
            .map(|from| Start::At(from + 1))
    }
}
