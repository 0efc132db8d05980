//! Gives a reader the frames that a server selects and sends.
//!
//! The reader's bookmark is all the state there is. Each new connection starts after it, so
//! nothing is lost or repeated, however the last one ended.

use std::thread;
use std::time::Duration;

use super::backoff::Backoff;
use super::connection::Connection;
use super::redial::Redial;
use super::wait::Deadline;
use super::{Channel, Wait};
use crate::error::{Result, error};
use crate::message::{Bookmark, Event, Selection, Start, Unpacker};
use crate::ring::ForkGuard;
use crate::wire::{Data, Request};

#[derive(Debug)]
pub(super) struct RemoteFeed {
    channel: Channel,
    pub connection: Option<Connection>,
    redial: Option<Redial>,
    pub backoff: Backoff,
    pub reconnects: bool,
    /// The last poll that was sent, on any connection.
    polls: u64,
    fork_guard: ForkGuard,
}

impl RemoteFeed {
    pub fn open(
        channel: &Channel,
        selection: &Selection,
        start: Start,
    ) -> Result<(Self, Bookmark)> {
        let mut feed = Self {
            channel: channel.clone(),
            connection: None,
            redial: None,
            backoff: Backoff::default(),
            reconnects: true,
            polls: 0,
            fork_guard: ForkGuard::new()?,
        };
        let bookmark = feed.seek(selection, start, None)?;
        Ok((feed, bookmark))
    }

    /// Replaces the connection with one that starts there, and ends after `limit` messages.
    pub fn seek(
        &mut self,
        selection: &Selection,
        start: Start,
        limit: Option<u64>,
    ) -> Result<Bookmark> {
        self.leave_parent()?;
        let mut connection = self.channel.realm.open(&self.request(selection, start, limit))?;
        let bookmark = connection.reply()?;
        (self.connection, self.redial) = (Some(connection), None);
        self.backoff.succeed();
        Ok(bookmark)
    }

    /// Opens the next frame, unless a gap or the end of the wait comes first.
    pub fn refill(
        &mut self,
        unpacker: &mut Unpacker,
        deadline: &mut Deadline,
    ) -> Result<Option<Event<'static>>> {
        self.leave_parent()?;
        loop {
            let outcome = match self.backoff.remaining() {
                Duration::ZERO => self
                    .reconnect(unpacker, deadline)
                    .and_then(|()| self.receive(unpacker, deadline)),
                pause => match deadline.remaining() {
                    Some(left) => {
                        thread::sleep(pause.min(left));
                        continue;
                    }
                    None => return Ok(Some(Event::Idle)),
                },
            };
            match outcome {
                Ok(event) => return Ok(event),
                Err(error) if !self.reconnects => return Err(error),
                Err(error) => {
                    self.connection = None;
                    self.backoff.fail(error)?;
                }
            }
        }
    }

    /// Takes what a seek with a limit of one brings. It never reconnects, since that would bring
    /// the reader's own selection instead.
    pub fn take_sought(&mut self, unpacker: &mut Unpacker) -> Result<Option<Event<'static>>> {
        let event = self.receive(unpacker, &mut Deadline::new(Wait::No));
        self.connection = None;
        event
    }

    /// In a forked child: lets go of the connection, which is the parent's.
    fn leave_parent(&mut self) -> Result<()> {
        if self.fork_guard.forked() {
            // Its thread was not forked, and may have held a lock.
            std::mem::forget(self.redial.take());
            (self.connection, self.fork_guard) = (None, ForkGuard::new()?);
        }
        Ok(())
    }

    fn request(&self, selection: &Selection, start: Start, limit: Option<u64>) -> Request {
        Request::Read {
            channel: self.channel.name.clone(),
            selection: selection.into(),
            start,
            heartbeat_ms: Some(self.channel.realm.0.silence().as_millis() as u64 / 2),
            limit,
        }
    }

    /// Gets a connection if there is none, unless the wait runs out first.
    fn reconnect(&mut self, unpacker: &Unpacker, deadline: &mut Deadline) -> Result<()> {
        if self.connection.is_some() {
            return Ok(());
        }
        let mut redial = match self.redial.take() {
            Some(redial) => redial,
            None => Redial::start(
                self.channel.realm.clone(),
                self.request(unpacker.selection(), Start::After(unpacker.bookmark()), None),
            )?,
        };
        // As with a poll, a reader that will not wait needs the server's answer.
        let patience =
            if deadline.is_no_wait() { Some(Duration::MAX) } else { deadline.remaining() };
        self.connection = redial.finish(patience.unwrap_or_default())?;
        match self.connection {
            Some(_) => self.backoff.forget_failure(),
            None => self.redial = Some(redial),
        }
        Ok(())
    }

    fn receive(
        &mut self,
        unpacker: &mut Unpacker,
        deadline: &mut Deadline,
    ) -> Result<Option<Event<'static>>> {
        let Some(connection) = &mut self.connection else { return Ok(Some(Event::Idle)) };
        // Only the server knows whether a reader that will not wait has caught up.
        let mut awaited_poll = None;
        loop {
            let Bookmark { ring, seq: last, .. } = unpacker.bookmark();
            match connection.data()?.inspect(|_| self.backoff.succeed()) {
                Some(Data::Frame { first, time, body }) if first > last => {
                    unpacker.load(first, time, body);
                    return Ok(None);
                }
                Some(Data::Gap(gap)) if gap.first > last && gap.last >= gap.first => {
                    unpacker.pass_gap(gap);
                    return Ok(Some(Event::Gap(gap)));
                }
                Some(Data::Progress { poll, end }) if end.in_ring(ring).seq >= last => {
                    unpacker.pass_to(end.in_ring(ring));
                    if awaited_poll == Some(poll) {
                        return Ok(Some(Event::Idle));
                    }
                }
                Some(_) => {
                    return Err(error!(Protocol, "the server sent a packet that is out of order"));
                }
                None if awaited_poll.is_some() => drop(connection.receive(Duration::MAX)?),
                None => {
                    let left = deadline.remaining();
                    if connection.receive(left.unwrap_or_default())? || left.is_some() {
                        continue;
                    }
                    if !deadline.is_no_wait() {
                        return Ok(Some(Event::Idle));
                    }
                    self.polls += 1;
                    awaited_poll = Some(self.polls);
                    connection.send(Data::Poll { poll: self.polls })?;
                }
            }
        }
    }
}
