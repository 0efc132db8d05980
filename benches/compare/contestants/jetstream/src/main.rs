//! NATS JetStream as a contestant. An address is the server's, and a lane is a stream with no
//! limits. A reader is a pull consumer that keeps its state in memory and acknowledges nothing.

mod worker;

use std::io::Write;
use std::ops::ControlFlow;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};
use text_socket::{Pipeline, Socket, Writes, number};
use workloads::{BrokerSetup, Job, Lane, Queue, Receiver, Setup, Storage, Transport};

/// Two pulls are kept open, so that the server never waits for the next.
const MESSAGES_PER_PULL: usize = 2000;

fn main() -> Result<()> {
    let job = Job::from_args()?;
    let Setup::JetStream(setup) = job.setup else {
        bail!("not a job for JetStream: {}", job.setup);
    };
    workloads::play_queue(&job, &Client { job: &job, setup }, setup.take_batch)
}

struct Client<'a> {
    job: &'a Job,
    setup: BrokerSetup,
}

impl Client<'_> {
    /// Connects, and creates the lane's stream unless the other process has.
    fn open(&self, lane: Lane) -> Result<(Socket, Subjects)> {
        let subjects =
            Subjects { stream: format!("{lane:?}"), inbox: format!("{lane:?}{:?}", self.job.role) };
        let mut socket = Socket::connect(self.job.address(lane))?;
        socket.put_line(br#"CONNECT {"verbose":false}"#);
        socket.put_line(format!("SUB {} 1", subjects.inbox).as_bytes());

        let storage = match self.setup.storage {
            Storage::Memory => "memory",
            Storage::Disk => "file",
        };
        let config = json!({ "name": subjects.stream, "storage": storage });
        subjects.call(&mut socket, &format!("STREAM.CREATE.{}", subjects.stream), &config)?;
        Ok((socket, subjects))
    }
}

impl Transport for Client<'_> {
    type Sender = Pipeline<Subjects>;
    type Receiver = Consumer;

    fn sender(&self, lane: Lane) -> Result<Pipeline<Subjects>> {
        let (socket, subjects) = self.open(lane)?;
        Ok(Pipeline::new(socket, subjects, self.setup.sending))
    }

    fn receiver(&self, lane: Lane) -> Result<Consumer> {
        let (mut socket, subjects) = self.open(lane)?;
        let config = json!({ "durable_name": "reader", "ack_policy": "none", "mem_storage": true });
        subjects.create_consumer(&mut socket, &config)?;
        Ok(Consumer { socket, subjects, pulled: 0 })
    }
}

impl Queue for Client<'_> {
    fn worker(&self, lane: Lane, batch: usize) -> Result<impl Receiver> {
        let (socket, subjects) = self.open(lane)?;
        worker::Worker::new(socket, subjects, batch)
    }
}

struct Subjects {
    stream: String,
    /// Where answers and pulled messages arrive.
    inbox: String,
}

impl Subjects {
    fn create_consumer(&self, socket: &mut Socket, config: &Value) -> Result<()> {
        let body = json!({ "stream_name": self.stream, "config": config });
        self.call(socket, &format!("CONSUMER.DURABLE.CREATE.{}.reader", self.stream), &body)
    }

    fn pull(&self, socket: &mut Socket, batch: usize) -> Result<()> {
        let api = format!("CONSUMER.MSG.NEXT.{}.reader", self.stream);
        self.request(socket, &api, &json!({ "batch": batch }))
    }

    fn request(&self, socket: &mut Socket, api: &str, body: &Value) -> Result<()> {
        let body = body.to_string();
        write!(socket.output, "PUB $JS.API.{api} {} {}\r\n{body}\r\n", self.inbox, body.len())?;
        socket.flush()
    }

    fn call(&self, socket: &mut Socket, api: &str, body: &Value) -> Result<()> {
        self.request(socket, api, body)?;
        let answer: Value = serde_json::from_slice(message(socket)?)?;
        ensure!(answer["error"].is_null(), "JetStream said: {answer}");
        Ok(())
    }
}

impl Writes for Subjects {
    fn head(&self, payload_bytes: usize) -> String {
        format!("PUB {} {} {payload_bytes}", self.stream, self.inbox)
    }

    fn confirm(&self, socket: &mut Socket) -> Result<()> {
        // A refusal starts with its error instead.
        let answer = message(socket)?;
        ensure!(answer.starts_with(br#"{"stream""#), "JetStream said: {}", answer.escape_ascii());
        Ok(())
    }
}

struct Consumer {
    socket: Socket,
    subjects: Subjects,
    /// How many messages have been asked for and not yet read.
    pulled: usize,
}

impl Receiver for Consumer {
    fn receive(&mut self, mut visit: impl FnMut(&[u8]) -> ControlFlow<()>) -> Result<()> {
        loop {
            while self.pulled <= MESSAGES_PER_PULL {
                self.subjects.pull(&mut self.socket, MESSAGES_PER_PULL)?;
                self.pulled += MESSAGES_PER_PULL;
            }
            self.pulled -= 1;
            if visit(message(&mut self.socket)?).is_break() {
                return Ok(());
            }
        }
    }
}

/// The payload of the next message.
fn message(socket: &mut Socket) -> Result<&[u8]> {
    message_with_head(socket, |_| {})
}

/// The same, and shows `see` the line before it.
fn message_with_head(socket: &mut Socket, see: impl FnOnce(&[u8])) -> Result<&[u8]> {
    loop {
        match socket.line()? {
            line if line.starts_with(b"MSG ") => {
                let length = number(line.rsplit(|&byte| byte == b' ').next().unwrap_or(line))?;
                see(line);
                return socket.string(length);
            }
            line if line.starts_with(b"INFO ") => {}
            b"PING" => {
                socket.put_line(b"PONG");
                socket.flush()?;
            }
            line => bail!("NATS said: {}", line.escape_ascii()),
        }
    }
}
