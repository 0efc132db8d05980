//! Redis Streams as a contestant. An address is the server's, and a lane is a stream, never trimmed.

mod group;

use std::io::Write;
use std::ops::ControlFlow;

use anyhow::{Result, bail};
use text_socket::{Pipeline, Socket, Writes, number};
use workloads::{Job, Lane, Queue, Receiver, Sending, Setup, Transport};

const ENTRIES_PER_READ: usize = 1000;

fn main() -> Result<()> {
    let job = Job::from_args()?;
    let Setup::Redis(setup) = job.setup else {
        bail!("not a job for Redis: {}", job.setup);
    };
    workloads::play_queue(&job, &Client { job: &job, sending: setup.sending }, setup.take_batch)
}

struct Client<'a> {
    job: &'a Job,
    sending: Sending,
}

impl Transport for Client<'_> {
    type Sender = Pipeline<Xadd>;
    type Receiver = Xread;

    fn sender(&self, lane: Lane) -> Result<Pipeline<Xadd>> {
        let socket = Socket::connect(self.job.address(lane))?;
        Ok(Pipeline::new(socket, Xadd { key: format!("{lane:?}") }, self.sending))
    }

    fn receiver(&self, lane: Lane) -> Result<Xread> {
        let socket = Socket::connect(self.job.address(lane))?;
        Ok(Xread { socket, key: format!("{lane:?}"), last_id: b"0".to_vec(), unread: 0 })
    }
}

impl Queue for Client<'_> {
    fn worker(&self, lane: Lane, batch: usize) -> Result<impl Receiver> {
        group::Member::join(Socket::connect(self.job.address(lane))?, format!("{lane:?}"), batch)
    }
}

struct Xadd {
    key: String,
}

impl Writes for Xadd {
    fn head(&self, payload_bytes: usize) -> String {
        let words =
            ["XADD", &self.key, "*", "p"].map(|word| format!("${}\r\n{word}\r\n", word.len()));
        format!("*5\r\n{}${payload_bytes}", words.concat())
    }

    fn confirm(&self, socket: &mut Socket) -> Result<()> {
        string(socket).map(drop)
    }
}

struct Xread {
    socket: Socket,
    key: String,
    last_id: Vec<u8>,
    /// How many entries of the last reply are still to come.
    unread: usize,
}

impl Xread {
    fn ask(&mut self) -> Result<()> {
        let Self { socket, key, last_id, unread } = self;
        write!(socket.output, "XREAD COUNT {ENTRIES_PER_READ} BLOCK 0 STREAMS {key} ")?;
        socket.put_line(last_id);
        socket.flush()?;
        *unread = entries(socket)?;
        Ok(())
    }
}

impl Receiver for Xread {
    fn receive(&mut self, mut visit: impl FnMut(&[u8]) -> ControlFlow<()>) -> Result<()> {
        loop {
            while self.unread == 0 {
                self.ask()?;
            }
            self.unread -= 1;
            if visit(entry(&mut self.socket, &mut self.last_id)?).is_break() {
                return Ok(());
            }
        }
    }
}

/// Reads the reply `[[key, [entry, ...]]]` up to the first entry, and returns how many there are.
fn entries(socket: &mut Socket) -> Result<usize> {
    array(socket)?;
    array(socket)?;
    string(socket)?;
    array(socket)
}

/// Reads `[id, [field, payload]]`, and returns the payload.
#[inline]
fn entry<'a>(socket: &'a mut Socket, id: &mut Vec<u8>) -> Result<&'a [u8]> {
    array(socket)?;
    string(socket)?.clone_into(id);
    array(socket)?;
    string(socket)?;
    string(socket)
}

/// Reads the head of an array, and returns its length.
fn array(socket: &mut Socket) -> Result<usize> {
    length(socket, b'*')
}

fn string(socket: &mut Socket) -> Result<&[u8]> {
    let length = length(socket, b'$')?;
    socket.string(length)
}

fn length(socket: &mut Socket, kind: u8) -> Result<usize> {
    match socket.line()? {
        [first, digits @ ..] if *first == kind => number(digits),
        line => bail!("Redis said: {}", line.escape_ascii()),
    }
}
