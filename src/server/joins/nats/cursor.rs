//! Reads a stream in order, and accounts for every number in it.
//!
//! It reads all subjects. With a filter, a number that is left out might be another subject's or a
//! discarded message's, and a loss would go unnoticed.

use std::time::{Duration, Instant};

use async_nats::{HeaderMap, Message, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::connection::{Inbox, PATIENCE};
use super::stream::{Stream, call};
use super::unreadable;
use crate::error::{Error, Result, error};
use crate::message::Time;

const PULL_MESSAGES: u64 = 2048;
const PULL_BYTES: usize = 8 << 20;
/// After this long the server ends a pull that it cannot fill, which shows that it is alive.
const PULL_SPAN: Duration = Duration::from_secs(1);
/// A cluster may place a consumer on a server that has just died, and then never answers. So each
/// is asked for several times: a join needs a few to resume, and would seldom get all at the first try.
const CREATE_PATIENCE_MILLIS: [u64; 6] = [500, 500, 500, 500, 1000, 2000];
/// After this long the server deletes a consumer that could not be deleted by its owner.
const ABANDONED: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub enum Step {
    Stored(Box<Stored>),
    /// The numbers from this one up to the cursor's position are gone.
    Discarded(u64),
    /// The stream has no more for now.
    CaughtUp,
    Waiting,
}

#[derive(Debug)]
pub struct Stored {
    pub seq: u64,
    pub time: Time,
    pub message: Message,
    /// Why its headers are left out, if they are.
    pub fault: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Whole,
    Headers,
}

#[derive(Debug)]
pub struct Cursor {
    /// The last number accounted for.
    pub position: u64,
    stream: Stream,
    content: Content,
    inbox: Inbox,
    /// Made at the first pull.
    consumer: Option<Consumer>,
    /// How many messages the consumer has delivered, and how many the open pull may yet bring.
    delivered: u64,
    awaited: u64,
    heard: Instant,
    /// A message that came after a gap.
    held: Option<Box<Stored>>,
}

impl Cursor {
    pub fn new(stream: &Stream, position: u64, content: Content) -> Result<Self> {
        // A look at headers is made on the side, and must not break the connection of whoever makes it.
        let stream =
            if content == Content::Headers { stream.reconnected()? } else { stream.clone() };
        Self::over(stream, position, content)
    }

    fn over(stream: Stream, position: u64, content: Content) -> Result<Self> {
        Ok(Self {
            position,
            content,
            inbox: Inbox::open(&stream.connection)?,
            stream,
            consumer: None,
            delivered: 0,
            awaited: 0,
            heard: Instant::now(),
            held: None,
        })
    }

    pub fn next(&mut self, span: Duration) -> Result<Step> {
        self.receive(span).or_else(|error| self.pass_unreadable(error))
    }

    /// Goes on if it is the next message that has broken the connection.
    #[cold]
    fn pass_unreadable(&mut self, error: Error) -> Result<Step> {
        let broken = self.stream.connection.check().err();
        let Some(Ok(stream)) = broken.map(|_| self.stream.reconnected()) else { return Err(error) };
        let found = unreadable::after(&stream, self.position).map_err(|cause| {
            let seq = self.position + 1;
            error!(NoServer, "{error}; message {seq} may have headers that cannot be read, as when they are not UTF-8, but it cannot be looked up: {cause}")
        })?;
        let stored = found.ok_or(error)?;
        *self = Self::over(stream, self.position, self.content)?;
        Ok(self.reach(Box::new(stored)))
    }

    fn receive(&mut self, span: Duration) -> Result<Step> {
        if let Some(stored) = self.held.take() {
            return Ok(self.reach(stored));
        }
        if self.consumer.is_none() && self.stream.info.state.discarded() > self.position {
            return Ok(self.skip_to(self.stream.info.state.discarded()));
        }
        if self.awaited == 0 {
            self.pull()?;
        }
        let Some(message) = self.inbox.receive(span)? else {
            return match self.heard.elapsed() > PULL_SPAN + PATIENCE {
                true => Err(self.stream.connection.failure("the stream delivers nothing")),
                false => Ok(Step::Waiting),
            };
        };
        self.heard = Instant::now();
        let Some([seq, delivery, nanos]) = message.reply.as_deref().and_then(read_delivery) else {
            return self.end_pull(&message);
        };
        (self.delivered, self.awaited) = (self.delivered + 1, self.awaited - 1);
        if delivery != self.delivered {
            return Err(error!(NoServer, "NATS has dropped a delivery"));
        }
        Ok(self.reach(Box::new(Stored {
            seq,
            time: Time::from_nanos(nanos),
            message,
            fault: None,
        })))
    }

    /// The next step up to the number `last`, waiting as long as it takes.
    pub fn next_until(&mut self, last: u64) -> Result<Option<Step>> {
        while self.position < last {
            match self.next(PULL_SPAN)? {
                Step::CaughtUp => break,
                Step::Stored(stored) if stored.seq > last => break,
                Step::Waiting => {}
                step => return Ok(Some(step)),
            }
        }
        Ok(None)
    }

    fn reach(&mut self, stored: Box<Stored>) -> Step {
        match stored.seq.saturating_sub(self.position) {
            // A consumer on a follower that is behind starts early.
            0 => Step::Waiting,
            1 => {
                self.position = stored.seq;
                Step::Stored(stored)
            }
            _ => {
                let last = self.held.insert(stored).seq - 1;
                self.skip_to(last)
            }
        }
    }

    fn skip_to(&mut self, last: u64) -> Step {
        Step::Discarded(std::mem::replace(&mut self.position, last) + 1)
    }

    fn pull(&mut self) -> Result<()> {
        let consumer = match &mut self.consumer {
            Some(consumer) => consumer,
            none => none.insert(Consumer::create(
                &self.stream,
                json!({
                    "deliver_policy": "by_start_sequence",
                    "opt_start_seq": self.position + 1,
                    "headers_only": self.content == Content::Headers,
                }),
            )?),
        };
        let connection = &self.stream.connection;
        let request = json!({
            "batch": PULL_MESSAGES,
            "max_bytes": PULL_BYTES + connection.client.max_payload(),
            "expires": PULL_SPAN.as_nanos() as u64,
        });
        let api = format!("$JS.API.CONSUMER.MSG.NEXT.{}.{}", self.stream.name(), consumer.name);
        (self.awaited, self.heard) = (PULL_MESSAGES, Instant::now());
        connection.send(
            api,
            self.inbox.address(self.delivered),
            HeaderMap::new(),
            request.to_string().into(),
        )
    }

    fn end_pull(&mut self, status: &Message) -> Result<Step> {
        let said = status.description.as_deref().unwrap_or("no consumer answers");
        self.awaited = 0;
        if status.status == Some(StatusCode::TIMEOUT) {
            // No message may follow to show what was purged meanwhile.
            let discarded = self.stream.state()?.discarded();
            Ok(if discarded > self.position { self.skip_to(discarded) } else { Step::CaughtUp })
        } else if said.contains("MaxBytes") || said.contains("Batch Completed") {
            Ok(Step::Waiting)
        } else {
            Err(error!(NoServer, "JetStream has stopped delivering: {said}"))
        }
    }
}

/// A delivery's number in the stream, its number with the consumer, and its time.
fn read_delivery(reply: &str) -> Option<[u64; 3]> {
    // $JS.ACK[.domain.account].stream.consumer.tries.seq.delivery.time.pending
    let before = if reply.split('.').count() > 9 { 7 } else { 5 };
    let mut numbers = reply.split('.').skip(before).map(|word| word.parse().ok());
    Some([numbers.next()??, numbers.next()??, numbers.next()??])
}

/// The number before the first message that was stored at this time or later.
pub fn position_at(stream: &Stream, time: Time) -> Result<u64> {
    let start = json!({ "deliver_policy": "by_start_time", "opt_start_time": time });
    Ok(Consumer::create(stream, start)?.position)
}

/// When the message with this number was stored, if the stream has it.
pub fn time_of(stream: &Stream, seq: u64) -> Result<Option<Time>> {
    let state = stream.info.state;
    if seq <= state.discarded() || seq > state.last_seq {
        return Ok(None);
    }
    match Cursor::new(stream, seq - 1, Content::Headers)?.next_until(seq)? {
        Some(Step::Stored(stored)) => Ok(Some(stored.time)),
        _ => Ok(None),
    }
}

/// It keeps nothing that matters, and is deleted when it is dropped.
#[derive(Debug)]
struct Consumer {
    stream: Stream,
    name: String,
    /// Where it started.
    position: u64,
}

impl Consumer {
    fn create(stream: &Stream, mut config: Value) -> Result<Self> {
        #[derive(Deserialize)]
        struct Created {
            name: String,
            delivered: Delivered,
        }
        #[derive(Deserialize)]
        struct Delivered {
            stream_seq: u64,
        }
        config["ack_policy"] = "none".into();
        config["mem_storage"] = true.into();
        config["num_replicas"] = 1.into();
        config["inactive_threshold"] = (ABANDONED.as_nanos() as u64).into();
        let request = json!({ "stream_name": stream.name(), "config": config });
        let api = format!("CONSUMER.CREATE.{}", stream.name());
        let patience = CREATE_PATIENCE_MILLIS.map(Duration::from_millis);
        let Created { name, delivered } = stream.ask(&api, &request, &patience)?;
        Ok(Self { stream: stream.clone(), name, position: delivered.stream_seq })
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        let api = format!("CONSUMER.DELETE.{}.{}", self.stream.name(), self.name);
        let _ = call(&self.stream.connection, &api, Vec::new(), PULL_SPAN);
    }
}
