//! Sends a publisher's frames to a server, and sees each of them stored exactly once.
//!
//! Frames are numbered, and kept until they are confirmed. On each new connection the server says
//! which number it stored last, and only the frames after that are sent again.

use std::collections::VecDeque;
use std::thread;
use std::time::{Duration, Instant};

use super::backoff::Backoff;
use super::connection::Connection;
use super::wait::Deadline;
use super::{Channel, Wait};
use crate::error::{Error, ErrorKind, Result, error};
use crate::message::{Batch, Body, Bookmark};
use crate::ring::{ForkGuard, random};
use crate::wire::{Data, PACKET_HEAD_BYTES, Publishing, Request, Stored, Tag};

/// After this long without a word from the server, a publisher asks where the ring ends before it
/// sends. That keeps the stretch short in which a frame may have to be looked for.
const STALE: Duration = Duration::from_secs(2);
/// However short the timeout, the server has this long to answer for a frame that it was sent.
const GRACE: Duration = Duration::from_secs(3);
/// The most frames in flight. Their confirmations must fit in the sockets' buffers, or each side
/// would wait for the other to read.
const WINDOW_FRAMES: usize = 1024;
/// Room for all that a busy publisher has in flight, but not for what a long outage piles up.
const MAX_SPARE_PACKETS: usize = 512;

#[derive(Debug)]
pub(super) struct RemoteSink {
    channel: Channel,
    producer: u64,
    connection: Option<Connection>,
    backoff: Backoff,
    /// The packets of the unconfirmed frames, of which the last has the number `numbered`.
    unconfirmed: VecDeque<Vec<u8>>,
    numbered: u64,
    /// How many of them went over this connection, and whether any may have been stored.
    written: usize,
    in_doubt: bool,
    spare: Vec<Vec<u8>>,
    /// No unconfirmed frame is stored before this place.
    horizon: Bookmark,
    horizon_seen: Instant,
    /// The place after the last frame confirmed, and after the first that is not yet synced.
    pub last: Option<Bookmark>,
    unsynced: Option<Bookmark>,
    pub max_batch_bytes: usize,
    fork_guard: ForkGuard,
}

impl RemoteSink {
    pub fn open(channel: &Channel) -> Result<Self> {
        let producer = random()?;
        let (connection, reply) = request(channel, producer, None)?;
        Ok(Self {
            channel: channel.clone(),
            producer,
            connection: Some(connection),
            backoff: Backoff::default(),
            unconfirmed: VecDeque::new(),
            numbered: 0,
            written: 0,
            in_doubt: false,
            spare: Vec::new(),
            horizon: reply.end,
            horizon_seen: Instant::now(),
            last: None,
            unsynced: None,
            max_batch_bytes: reply.max_batch_bytes,
            fork_guard: ForkGuard::new()?,
        })
    }

    /// Stores one frame, and waits for its confirmation.
    pub fn store(&mut self, body: Body<'_>, timeout: Wait) -> Result<Bookmark> {
        self.fork_guard.check()?;
        self.submit(body);
        let mut deadline = Deadline::new(timeout);
        let mut grace = Deadline::new(GRACE.into());
        let outcome = loop {
            // A connection that an earlier server closed says nothing about the present one.
            let is_awaited = self.connection.is_some() || !self.backoff.has_retried();
            let Some(left) = deadline.remaining().max(grace.remaining().filter(|_| is_awaited))
            else {
                break Err(error!(TimedOut, "{}", self.hold_up()));
            };
            match (self.pump(left), self.last) {
                (Ok(()), Some(last)) if self.unconfirmed.is_empty() => break Ok(last),
                (Ok(()), _) => {}
                (Err(error), _) => break Err(error),
            }
        };
        outcome.map_err(|error| self.give_up(error))
    }

    /// Has the server put all that it has confirmed on disk.
    pub fn sync(&mut self, timeout: Wait) -> Result<()> {
        self.fork_guard.check()?;
        let Some(Bookmark { ring, seq, .. }) = self.unsynced else { return Ok(()) };
        let mut deadline = Deadline::new(timeout);
        while let Err(error) = self.exchange(Data::Sync { poll: 0, ring, seq }) {
            if let Err(error) = self.lose(error) {
                // What is gone is told once. What is merely not on disk is still wanted there.
                self.unsynced.take_if(|_| error.kind() == ErrorKind::OutcomeUnknown);
                return Err(error);
            }
            let at_once = (!self.backoff.has_retried()).then_some(Duration::ZERO);
            let Some(left) = deadline.remaining().or(at_once) else {
                return Err(error!(
                    SyncFailed,
                    "timed out before the sync was confirmed: {}",
                    self.hold_up()
                ));
            };
            thread::sleep(self.backoff.remaining().min(left));
        }
        self.unsynced = None;
        self.backoff.succeed();
        Ok(())
    }

    /// Queues a frame. [`Self::pump`] sends it.
    pub fn submit(&mut self, body: Body<'_>) {
        let mut packet = self.spare.pop().unwrap_or_default();
        self.numbered += 1;
        Data::Append { number: self.numbered, body }.put(&mut packet);
        self.unconfirmed.push_back(packet);
    }

    pub fn unconfirmed_frames(&self) -> usize {
        self.unconfirmed.len()
    }

    /// Sends what is queued, and waits up to `patience` for a confirmation or the next try.
    /// It fails only for good.
    pub fn pump(&mut self, patience: Duration) -> Result<()> {
        match self.backoff.remaining() {
            Duration::ZERO => self.send_and_receive(patience).or_else(|error| self.lose(error)),
            pause => {
                thread::sleep(pause.min(patience));
                Ok(())
            }
        }
    }

    /// The unconfirmed frames, as batches again.
    pub fn unconfirmed_batches(&self) -> Vec<Batch> {
        let bodies = self.unconfirmed.iter().map(|packet| {
            match Data::parse(Tag::Append, &packet[PACKET_HEAD_BYTES..]) {
                Ok(Data::Append { body, .. }) => body,
                _ => unreachable!("`submit` made this packet"),
            }
        });
        let copy = |body: Body<'_>| {
            let mut batch = Batch::new();
            batch.copy_from(body.shape.count(), body.bytes);
            batch
        };
        bodies.map(copy).collect()
    }

    /// Why frames are unconfirmed.
    pub fn hold_up(&self) -> &str {
        self.backoff.last_failure().map_or("the server has not answered", Error::message)
    }

    /// Forgets the unconfirmed frames, and makes the error say what is known of their fate.
    pub fn give_up(&mut self, error: Error) -> Error {
        let in_doubt = std::mem::take(&mut self.in_doubt);
        (self.connection, self.written, self.backoff) = (None, 0, Backoff::default());
        self.unconfirmed.clear();
        match error.kind() {
            ErrorKind::OutcomeUnknown => error,
            _ if in_doubt => {
                error!(OutcomeUnknown, "it is not known whether the message was stored: {error}")
            }
            ErrorKind::TimedOut => error!(TimedOut, "timed out, and stored nothing: {error}"),
            _ => error,
        }
    }

    fn send_and_receive(&mut self, patience: Duration) -> Result<()> {
        if !self.in_doubt && self.connection.is_some() {
            self.check_connection()?;
        }
        let mut connection = self.take_connection()?;
        let was_idle = self.written == 0;
        for packet in self.unconfirmed.iter().take(WINDOW_FRAMES).skip(self.written) {
            (self.written, self.in_doubt) = (self.written + 1, true);
            connection.send_bytes(packet)?;
        }
        if was_idle {
            // Only now, since a large frame can take longer to cross than the server may be silent.
            connection.expect_answer();
        }
        connection.receive(if self.unconfirmed.is_empty() { Duration::ZERO } else { patience })?;
        loop {
            match connection.data() {
                Ok(Some(Data::Confirm { number, end })) => {
                    self.confirm(Stored { number, end: end.in_ring(self.horizon.ring) })
                }
                Ok(Some(_)) => {
                    return Err(error!(Protocol, "the server sent a publisher no confirmation"));
                }
                Ok(None) => break,
                Err(refusal) => {
                    // A server confirms all that it has stored before it refuses the rest.
                    self.in_doubt &= refusal.kind() == ErrorKind::Protocol;
                    return Err(refusal);
                }
            }
        }
        self.connection = Some(connection);
        Ok(())
    }

    /// Finds out, while nothing is in doubt yet, whether an idle connection still works.
    fn check_connection(&mut self) -> Result<()> {
        if self.horizon_seen.elapsed() > STALE {
            return self.exchange(Data::Poll { poll: 0 });
        }
        let mut connection = self.take_connection()?;
        connection.expect_answer();
        if connection.receive(Duration::ZERO)? {
            connection.data()?;
        }
        self.connection = Some(connection);
        Ok(())
    }

    /// Asks something that the server answers with where the ring ends.
    fn exchange(&mut self, question: Data<'_>) -> Result<()> {
        let mut connection = self.take_connection()?;
        connection.expect_answer();
        connection.send(question)?;
        let end = loop {
            match connection.data()? {
                Some(Data::Progress { end, .. }) => break end,
                Some(_) => {
                    return Err(error!(Protocol, "the server's answer is not what was asked for"));
                }
                None => drop(connection.receive(Duration::MAX)?),
            }
        };
        self.see_horizon(end.in_ring(self.horizon.ring));
        self.connection = Some(connection);
        Ok(())
    }

    /// The connection, made anew if need be. If it is not put back, it counts as lost.
    fn take_connection(&mut self) -> Result<Connection> {
        if let Some(connection) = self.connection.take() {
            return Ok(connection);
        }
        let (connection, reply) =
            request(&self.channel, self.producer, self.in_doubt.then_some(self.horizon))?;
        if let Some(stored) = reply.stored {
            self.confirm(stored);
        }
        (self.written, self.in_doubt, self.max_batch_bytes) = (0, false, reply.max_batch_bytes);
        self.see_horizon(reply.end);
        Ok(connection)
    }

    fn lose(&mut self, error: Error) -> Result<()> {
        self.connection = None;
        self.backoff.fail(error)
    }

    fn confirm(&mut self, Stored { number, end }: Stored) {
        let still_unconfirmed = self.numbered.saturating_sub(number) as usize;
        let confirmed = self.unconfirmed.len().saturating_sub(still_unconfirmed);
        if confirmed == 0 {
            return;
        }
        self.spare.extend(self.unconfirmed.drain(..confirmed).map(|mut packet| {
            packet.clear();
            packet
        }));
        self.spare.truncate(MAX_SPARE_PACKETS);
        self.written = self.written.saturating_sub(confirmed);
        self.in_doubt = self.written > 0;
        self.unsynced.get_or_insert(end);
        self.last = Some(end);
        self.see_horizon(end);
        self.backoff.succeed();
    }

    fn see_horizon(&mut self, horizon: Bookmark) {
        (self.horizon, self.horizon_seen) = (horizon, Instant::now());
    }
}

fn request(
    channel: &Channel,
    producer: u64,
    in_doubt_after: Option<Bookmark>,
) -> Result<(Connection, Publishing)> {
    let mut connection = channel.realm.open(&Request::Publish {
        channel: channel.name.clone(),
        producer,
        in_doubt_after,
    })?;
    let reply = connection.reply()?;
    Ok((connection, reply))
}
