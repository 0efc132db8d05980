//! Gives a reader the frames that a server selects and sends.
//!
//! The reader's bookmark is all the state there is. Each new connection starts after it, so
//! nothing is lost or repeated, however the last one ended.

use std::thread;
use std::time::Duration;

use super::Channel;
use super::backoff::Backoff;
use super::connection::Connection;
use super::wait::Deadline;
use crate::error::{Result, error};
use crate::message::{Bookmark, Event, Selection, Start, Unpacker};
use crate::ring::ForkGuard;
use crate::wire::{Data, Request};

#[derive(Debug)]
pub(super) struct RemoteFeed {
    channel: Channel,
    pub connection: Option<Connection>,
    pub backoff: Backoff,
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
            backoff: Backoff::default(),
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
        let (realm, channel) = (&self.channel.realm, self.channel.name.clone());
        let heartbeat_ms = Some(realm.0.silence().as_millis() as u64 / 2);
        let mut connection = realm.open(&Request::Read {
            channel,
            selection: selection.into(),
            start,
            heartbeat_ms,
            limit,
        })?;
        let bookmark = connection.reply()?;
        self.connection = Some(connection);
        self.backoff.succeed();
        Ok(bookmark)
    }

    /// Opens the next frame, unless a gap or the end of the wait comes first.
    pub fn refill(
        &mut self,
        unpacker: &mut Unpacker,
        deadline: &mut Deadline,
    ) -> Result<Option<Event<'static>>> {
        if self.fork_guard.forked() {
            // The old connection is the parent's.
            (self.connection, self.fork_guard) = (None, ForkGuard::new()?);
        }
        loop {
            let outcome = match self.backoff.remaining() {
                Duration::ZERO => self.receive(unpacker, deadline),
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
                Err(error) => {
                    self.connection = None;
                    self.backoff.fail(error)?;
                }
            }
        }
    }

    fn receive(
        &mut self,
        unpacker: &mut Unpacker,
        deadline: &mut Deadline,
    ) -> Result<Option<Event<'static>>> {
        if self.connection.is_none() {
            self.seek(unpacker.selection(), Start::After(unpacker.bookmark()), None)?;
        }
        let Some(connection) = &mut self.connection else { return Ok(Some(Event::Idle)) };
        // Only the server knows whether a reader that will not wait has caught up.
        let mut awaited_poll = None;
        loop {
            let Bookmark { ring, seq: last, .. } = unpacker.bookmark();
            match connection.data()? {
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
