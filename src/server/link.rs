//! The server's end of one connection, in packets.

use std::fs::File;
use std::io::IoSlice;
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use serde::Serialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::time::timeout;

use crate::error::{Context, Result, error};
use crate::wire::{PREFACE, Packets, Request, Tag, parse_json, put_json};

/// How long a client has to send its whole request.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// Room for the two longest patterns, even if JSON spells each of their bytes with six.
const MAX_REQUEST_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub(super) struct Link {
    socket: UnixStream,
    packets: Packets,
}

impl Link {
    pub fn new(socket: UnixStream) -> Self {
        Self { socket, packets: Packets::new(MAX_REQUEST_BYTES) }
    }

    pub async fn request(&mut self) -> Result<Request> {
        let late =
            |_| Err(error!(TimedOut, "the request did not arrive within {REQUEST_TIMEOUT:?}"));
        timeout(REQUEST_TIMEOUT, self.read_request()).await.unwrap_or_else(late)
    }

    async fn read_request(&mut self) -> Result<Request> {
        let mut preface = [0; PREFACE.len()];
        self.socket.read_exact(&mut preface).await.context("cannot read the request")?;
        match (preface, PREFACE) {
            _ if preface == PREFACE => {}
            ([name @ .., theirs], [ours @ .., version]) if name == ours => {
                return Err(error!(
                    Unsupported,
                    "the client speaks protocol version {theirs}, and the server {version}"
                ));
            }
            _ => {
                return Err(error!(
                    Protocol,
                    "this is a ringbus server, and that is not its protocol"
                ));
            }
        }
        loop {
            match self.packets.take()? {
                Some((Tag::Request, content)) => return parse_json(content),
                Some((tag, _)) => {
                    return Err(error!(Protocol, "the client sent {tag:?} in place of a request"));
                }
                None => match self
                    .socket
                    .read(self.packets.room())
                    .await
                    .context("cannot read the request")?
                {
                    0 => return Err(error!(Protocol, "the request is cut short")),
                    bytes => self.packets.received(bytes),
                },
            }
        }
    }

    pub async fn send_json(&mut self, tag: Tag, value: &impl Serialize) -> Result<()> {
        let mut packet = Vec::new();
        put_json(&mut packet, tag, value);
        self.socket.write_all(&packet).await.context("cannot reply")
    }

    pub async fn reply(&mut self, value: &impl Serialize) -> Result<()> {
        self.send_json(Tag::Reply, value).await
    }

    /// Replies with `null` and these descriptors.
    pub async fn grant(&mut self, files: [File; 2]) -> Result<()> {
        let mut packet = Vec::new();
        put_json(&mut packet, Tag::Reply, &());
        let send = || {
            let descriptors = files.each_ref().map(AsFd::as_fd);
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
            let mut ancillary = SendAncillaryBuffer::new(&mut space);
            ancillary.push(SendAncillaryMessage::ScmRights(&descriptors));
            Ok(rustix::net::sendmsg(
                &self.socket,
                &[IoSlice::new(&packet)],
                &mut ancillary,
                SendFlags::NOSIGNAL,
            )?)
        };
        let sent = self.socket.async_io(Interest::WRITABLE, send).await.context("cannot reply")?;
        // The client's locks must end with the client, so our copies are closed at once.
        drop(files);
        self.socket.write_all(&packet[sent..]).await.context("cannot reply")
    }
}
