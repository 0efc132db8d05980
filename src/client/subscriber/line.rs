//! A worker's connection to its server, which is made anew whenever it is lost.
//!
//! Leases belong to the connection. So every ask may be repeated on a new one: a take whose answer
//! was lost is delivered again, and an acknowledgement counts once.

use std::thread;
use std::time::Duration;

use crate::client::backoff::Backoff;
use crate::client::connection::Connection;
use crate::client::wait::Deadline;
use crate::client::{Channel, Wait};
use crate::error::{Result, error};
use crate::message::Taken;
use crate::ring::ForkGuard;
use crate::wire::{Answer, Ask, Request, Tag, Working, millis, parse_json, parse_taken, put_json};

#[derive(Debug)]
pub(super) struct Line {
    channel: Channel,
    name: String,
    pub working: Working,
    pub connection: Option<Connection>,
    pub backoff: Backoff,
    /// An `Await` has been sent, and its answer not yet read.
    is_awaiting: bool,
    /// The last answer had gaps, which count as delivered only once the server hears from us again.
    owes_word: bool,
    fork_guard: ForkGuard,
}

impl Line {
    pub fn open(channel: &Channel, name: &str) -> Result<Self> {
        let (connection, working) = connect(channel, name, None)?;
        Ok(Self {
            channel: channel.clone(),
            name: name.to_owned(),
            working,
            connection: Some(connection),
            backoff: Backoff::default(),
            is_awaiting: false,
            owes_word: false,
            fork_guard: ForkGuard::new()?,
        })
    }

    /// Takes or browses. During an outage that gives nothing.
    pub fn try_get(&mut self, ask: &Ask) -> Result<Taken> {
        let mut taken = Taken::new(self.working.ring);
        while self.backoff.remaining().is_zero() {
            if let Some(answer) = self.try_ask(ask, &mut taken)? {
                self.owes_word = matches!(ask, Ask::Take { .. }) && !answer.gaps.is_empty();
                self.working.ack_wait_ms = answer.ack_wait_ms.unwrap_or(self.working.ack_wait_ms);
                return Ok(Taken { gaps: answer.gaps, ..taken });
            }
            taken = Taken::new(self.working.ring);
            if self.backoff.has_retried() {
                break;
            }
        }
        Ok(taken)
    }

    pub fn ask_until(&mut self, ask: &Ask, timeout: Wait) -> Result<Answer> {
        let mut deadline = Deadline::new(timeout);
        loop {
            if let Some(answer) = self.try_ask(ask, &mut Taken::new(self.working.ring))? {
                return Ok(answer);
            }
            match (deadline.remaining(), self.backoff.last_failure()) {
                (None, Some(cause)) => {
                    return Err(error!(
                        OutcomeUnknown,
                        "the verdict is unconfirmed, so the messages may come again: {cause}"
                    ));
                }
                (left, _) => thread::sleep(self.backoff.remaining().min(left.unwrap_or_default())),
            }
        }
    }

    /// Has the server say when there may be more. Returns how long to wait at most for that.
    pub fn start_awaiting(&mut self) -> Result<Duration> {
        let most = self.channel.realm.0.silence() / 2;
        let Some(connection) = &mut self.connection else { return Ok(self.backoff.remaining()) };
        if !self.is_awaiting {
            (self.is_awaiting, self.owes_word) = (true, false);
            if let Err(error) = send(connection, &Ask::Await { most_ms: millis(most) }) {
                return self.lose(error).map(|()| Duration::ZERO);
            }
        }
        Ok(most)
    }

    /// `None` if the connection was lost.
    fn try_ask(&mut self, ask: &Ask, taken: &mut Taken) -> Result<Option<Answer>> {
        self.fork_guard.check()?;
        ask.check()?;
        match self.exchange(ask, taken) {
            Ok(answer) => {
                self.backoff.succeed();
                self.owes_word = false;
                Ok(Some(answer))
            }
            Err(error) => self.lose(error).map(|()| None),
        }
    }

    fn exchange(&mut self, ask: &Ask, taken: &mut Taken) -> Result<Answer> {
        let connection = match &mut self.connection {
            Some(connection) => connection,
            lost => {
                let connection;
                (connection, self.working) =
                    connect(&self.channel, &self.name, Some(self.working.id))?;
                lost.insert(connection)
            }
        };
        send(connection, ask)?;
        loop {
            match connection.next_packet()? {
                // An empty packet shows that the server is at work.
                (Tag::Taken, []) => {}
                (Tag::Taken, content) => parse_taken(content, taken)?,
                (Tag::Reply, _) if self.is_awaiting => self.is_awaiting = false,
                (Tag::Reply, content) => return parse_json(content),
                (tag, _) => return Err(error!(Protocol, "the server sent a worker {tag:?}")),
            }
        }
    }

    fn lose(&mut self, error: crate::Error) -> Result<()> {
        (self.connection, self.is_awaiting) = (None, false);
        self.backoff.fail(error)
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        // If this fails, or the gaps may not have been dealt with, another worker gets them.
        if self.owes_word && self.connection.is_some() && !thread::panicking() {
            let _ = self.try_ask(&Ask::Leave, &mut Taken::new(self.working.ring));
        }
    }
}

fn connect(channel: &Channel, name: &str, id: Option<u64>) -> Result<(Connection, Working)> {
    let request = Request::Work { channel: channel.name.clone(), subscriber: name.to_owned(), id };
    let mut connection = channel.realm.open(&request)?;
    let working = connection.reply()?;
    Ok((connection, working))
}

fn send(connection: &mut Connection, ask: &Ask) -> Result<()> {
    let mut packet = Vec::new();
    put_json(&mut packet, Tag::Request, ask);
    connection.expect_answer();
    connection.send_bytes(&packet)
}
