//! ringbus through its DataLink port, with a client that allocates nothing for a packet.
//!
//! Writes ask for no answer. A flush sends `ID`, which is answered after all that came before it.

use std::io::Write;
use std::ops::ControlFlow;

use anyhow::{Result, ensure};
use text_socket::{Socket, number};
use workloads::{Lane, Receiver, Sender, Sending, Transport};

use crate::Client;

const STREAM: &str = "FDSN:XX_BENCH_00_B_H_Z/MSEED";
const PATTERN: &str = "_BENCH_";
/// Queued writes are sent once they are this large.
const SEND_BYTES: usize = 128 << 10;

pub struct DataLink<'a>(pub Client<'a>);

impl Transport for DataLink<'_> {
    type Sender = Writer;
    type Receiver = Streamer;

    fn sender(&self, lane: Lane) -> Result<Writer> {
        let setup = self.0.setup;
        let head = |stream: &str| {
            let times = "1800000000000000 1800000010000000";
            frame(&format!("WRITE {stream} {times} N {}", self.0.job.workload.payload_bytes))
        };
        let decoys = (0..setup.decoys).map(|index| format!("FDSN:XX_S{index}_00_B_H_Z/MSEED"));
        Ok(Writer {
            socket: Socket::connect(self.0.job.address(lane))?,
            heads: decoys.chain([STREAM.to_owned()]).map(|stream| head(&stream)).collect(),
            send_bytes: if setup.sending == Sending::Single { 0 } else { SEND_BYTES },
        })
    }

    fn receiver(&self, lane: Lane) -> Result<Streamer> {
        let mut socket = Socket::connect(self.0.job.address(lane))?;
        socket.output.extend(frame(&format!("MATCH {}", PATTERN.len())));
        socket.output.write_all(PATTERN.as_bytes())?;
        socket.output.extend(frame("POSITION SET EARLIEST"));
        socket.output.extend(frame("STREAM"));
        socket.flush()?;
        for _ in 0..2 {
            payload_of(&mut socket, b"OK ")?;
        }
        Ok(Streamer(socket))
    }
}

pub struct Writer {
    socket: Socket,
    /// Each payload goes to all these streams, of which the reader selects the last.
    heads: Vec<Vec<u8>>,
    send_bytes: usize,
}

impl Sender for Writer {
    fn send(&mut self, payload: &[u8]) -> Result<()> {
        for head in &self.heads {
            self.socket.output.extend_from_slice(head);
            self.socket.output.extend_from_slice(payload);
        }
        if self.socket.output.len() > self.send_bytes { self.socket.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        self.socket.output.extend(frame("ID compare"));
        self.socket.flush()?;
        header(&mut self.socket, b"ID ").map(drop)
    }
}

pub struct Streamer(Socket);

impl Receiver for Streamer {
    fn receive(&mut self, mut visit: impl FnMut(&[u8]) -> ControlFlow<()>) -> Result<()> {
        while visit(payload_of(&mut self.0, b"PACKET ")?).is_continue() {}
        Ok(())
    }
}

fn frame(header: &str) -> Vec<u8> {
    [b"DL", &[header.len() as u8][..], header.as_bytes()].concat()
}

/// The next frame's header, which must begin with `kind`.
fn header<'a>(socket: &'a mut Socket, kind: &[u8]) -> Result<&'a [u8]> {
    let length = socket.bytes(3)?[2];
    let header = socket.bytes(length.into())?;
    ensure!(header.starts_with(kind), "the server said: {}", header.escape_ascii());
    Ok(header)
}

fn payload_of<'a>(socket: &'a mut Socket, kind: &[u8]) -> Result<&'a [u8]> {
    let size = header(socket, kind)?.rsplit(|byte| *byte == b' ').next().unwrap_or_default();
    let size = number(size)?;
    socket.bytes(size)
}
