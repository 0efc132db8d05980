//! Writes that are all confirmed: one at a time, or with a window of them on the way.

use anyhow::Result;
use workloads::{Sender, Sending};

use crate::Socket;

const WRITES_PER_SEND: usize = 256;
const WINDOW_WRITES: usize = 4096;

/// One server's way of storing a message.
pub trait Writes {
    /// What comes before a payload of this size.
    fn head(&self, payload_bytes: usize) -> String;

    /// Reads the answer to one write, and fails unless the message was stored.
    fn confirm(&self, socket: &mut Socket) -> Result<()>;
}

pub struct Pipeline<W> {
    socket: Socket,
    writes: W,
    sending: Sending,
    /// The head for payloads of `payload_bytes`, made once.
    head: String,
    payload_bytes: Option<usize>,
    unconfirmed: usize,
}

impl<W: Writes> Pipeline<W> {
    pub fn new(socket: Socket, writes: W, sending: Sending) -> Self {
        Self { socket, writes, sending, head: String::new(), payload_bytes: None, unconfirmed: 0 }
    }

    fn settle(&mut self, down_to: usize) -> Result<()> {
        self.socket.flush()?;
        while self.unconfirmed > down_to {
            self.writes.confirm(&mut self.socket)?;
            self.unconfirmed -= 1;
        }
        Ok(())
    }
}

impl<W: Writes> Sender for Pipeline<W> {
    fn send(&mut self, payload: &[u8]) -> Result<()> {
        if self.payload_bytes.replace(payload.len()) != Some(payload.len()) {
            self.head = self.writes.head(payload.len());
        }
        self.socket.put_line(self.head.as_bytes());
        self.socket.put_line(payload);
        self.unconfirmed += 1;
        match self.sending {
            Sending::Single => self.flush(),
            _ if self.unconfirmed.is_multiple_of(WRITES_PER_SEND) => self.settle(WINDOW_WRITES),
            _ => Ok(()),
        }
    }

    fn flush(&mut self) -> Result<()> {
        self.settle(0)
    }
}
