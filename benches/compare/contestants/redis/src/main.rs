//! Redis Streams as a contestant. An address is the server's, and a lane is a stream, never trimmed.

use std::io::Write;
use std::ops::ControlFlow;

use anyhow::{Result, bail};
use text_socket::{Pipeline, Socket, Writes, number};
use workloads::{Job, Lane, Receiver, Sending, Setup, Transport};

const ENTRIES_PER_READ: usize = 1000;

fn main() -> Result<()> {
    let job = Job::from_args()?;
    let Setup::Redis(setup) = job.setup else {
        bail!("not a job for Redis: {}", job.setup);
    };
    workloads::play(&job, &Client { job: &job, sending: setup.sending })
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
    /// The reply is `[[key, [entry, ...]]]`, and this reads it up to the first entry.
    fn ask(&mut self) -> Result<()> {
        let Self { socket, key, last_id, unread } = self;
        write!(socket.output, "XREAD COUNT {ENTRIES_PER_READ} BLOCK 0 STREAMS {key} ")?;
        socket.put_line(last_id);
        socket.flush()?;
        array(socket)?;
        array(socket)?;
        string(socket)?;
        *unread = array(socket)?;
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

            // An entry is `[id, [field, payload]]`.
            array(&mut self.socket)?;
            string(&mut self.socket)?.clone_into(&mut self.last_id);
            array(&mut self.socket)?;
            string(&mut self.socket)?;
            if visit(string(&mut self.socket)?).is_break() {
                return Ok(());
            }
        }
    }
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
