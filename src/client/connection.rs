//! One request to a server, and the packets that follow it.
//!
//! Whatever a new connection might mend is reported as `NoServer`.

use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::connector::Dialer;
use super::stream::Stream;
use crate::error::{Error, Result, error};
use crate::wire::{Data, Opening, PREFACE, Packets, Request, Tag, parse_json, put_json};

const MAX_PACKET_BYTES: usize = 16 << 20;

#[derive(Debug)]
pub(super) struct Connection {
    stream: Box<dyn Stream>,
    packets: Packets,
    silence: Duration,
    /// When the server last showed life, or was last given something to answer.
    heard: Instant,
}

impl Connection {
    pub fn open(dialer: &Dialer, request: &Request) -> Result<Self> {
        let opening = Opening {
            token: dialer.token(),
            program: dialer.program(),
            pid: std::process::id(),
            request,
        };
        let mut bytes = PREFACE.to_vec();
        put_json(&mut bytes, Tag::Request, &opening);
        let (stream, silence) = (dialer.dial()?, dialer.silence());
        let mut connection = Self {
            stream,
            packets: Packets::new(MAX_PACKET_BYTES),
            silence,
            heard: Instant::now(),
        };
        connection.send_bytes(&bytes)?;
        Ok(connection)
    }

    /// The next reply, or the server's refusal.
    pub fn reply<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.expect_answer();
        match self.next_packet()? {
            (Tag::Reply, content) => parse_json(content),
            (tag, _) => Err(error!(Protocol, "the server sent {tag:?} in place of a reply")),
        }
    }

    pub fn has_packet(&self) -> bool {
        !self.packets.needs_more()
    }

    /// Waits for the next packet, or the server's refusal.
    pub fn next_packet(&mut self) -> Result<(Tag, &[u8])> {
        while self.packets.needs_more() {
            self.receive(self.silence)?;
        }
        self.packet()?.ok_or_else(|| error!(Protocol, "a packet is cut short"))
    }

    /// The next binary packet, if it has been received.
    pub fn data(&mut self) -> Result<Option<Data<'_>>> {
        self.packet()?.map(|(tag, content)| Data::parse(tag, content)).transpose()
    }

    /// Receives more bytes if some come within `patience`, and says whether they did. It fails once
    /// the server has been silent for too long.
    pub fn receive(&mut self, patience: Duration) -> Result<bool> {
        self.stream.socket().patience = patience.min(self.silence_left());
        match self.stream.read(self.packets.room()) {
            Ok(0) => Err(error!(NoServer, "the server closed the connection")),
            Ok(bytes) => {
                self.packets.received(bytes);
                self.heard = Instant::now();
                Ok(true)
            }
            Err(cause)
                if cause.kind() == io::ErrorKind::WouldBlock && !self.silence_left().is_zero() =>
            {
                Ok(false)
            }
            Err(cause) => Err(self.lost(&cause)),
        }
    }

    /// Starts the count of silence afresh, since until now the server had nothing to say.
    pub fn expect_answer(&mut self) {
        self.heard = Instant::now();
    }

    fn silence_left(&self) -> Duration {
        self.silence.saturating_sub(self.heard.elapsed())
    }

    pub fn send(&mut self, data: Data<'_>) -> Result<()> {
        let mut bytes = Vec::new();
        data.put(&mut bytes);
        self.send_bytes(&bytes)
    }

    /// If the server has hung up, this succeeds, and the next read finds what it said last.
    pub fn send_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        match self.stream.write_all(bytes).and_then(|()| self.stream.flush()) {
            Err(cause)
                if !matches!(
                    cause.kind(),
                    io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset
                ) =>
            {
                Err(self.lost(&cause))
            }
            _ => Ok(()),
        }
    }

    pub fn descriptor(&mut self) -> &OwnedFd {
        &self.stream.socket().descriptor
    }

    /// The descriptors that came with the replies.
    pub fn take_received(&mut self) -> Vec<OwnedFd> {
        std::mem::take(&mut self.stream.socket().received)
    }

    fn packet(&mut self) -> Result<Option<(Tag, &[u8])>> {
        match self.packets.take() {
            Ok(Some((Tag::Refusal, content))) => Err(parse_json(content)?),
            Ok(packet) => Ok(packet),
            Err(cause) => {
                Err(error!(Protocol, "the peer is no ringbus server, or it wants TLS: {cause}"))
            }
        }
    }

    fn lost(&self, cause: &io::Error) -> Error {
        match cause.kind() {
            io::ErrorKind::WouldBlock => {
                error!(NoServer, "the server did not answer within {:?}", self.silence)
            }
            _ => error!(NoServer, "lost the connection to the server: {cause}"),
        }
    }
}
