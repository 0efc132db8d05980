//! The server's end of one connection, in packets.

use std::fmt::Debug;
use std::fs::File;
use std::io::IoSlice;
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout, timeout_at};

use crate::error::{Context, Error, Result, error};
use crate::wire::{Opening, PREFACE, Packets, Page, Request, Tag, parse_json, put_json};

/// Room for the two longest patterns, even if JSON spells each of their bytes with six.
const MAX_REQUEST_BYTES: usize = 1 << 20;
/// Anyone may send a request, so only a few that are larger than this are received at a time.
const SMALL_REQUEST_BYTES: usize = 4 << 10;
static LARGE_REQUESTS: Semaphore = Semaphore::const_new(64);
/// How long a client may pause within a packet.
pub(super) const STALL: Duration = Duration::from_secs(10);
/// How long a client has to take the last packets.
const LINGER: Duration = Duration::from_secs(2);
const PAGE_ITEMS: usize = 1000;

pub(super) trait Io: AsyncRead + AsyncWrite + Debug + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Debug + Unpin + Send> Io for T {}

#[derive(Debug)]
pub(super) enum Socket {
    Unix(UnixStream),
    Other(Box<dyn Io>),
}

impl Socket {
    pub fn into_io(self) -> Box<dyn Io> {
        match self {
            Self::Unix(socket) => Box::new(socket),
            Self::Other(socket) => socket,
        }
    }

    fn io(&mut self) -> &mut dyn Io {
        match self {
            Self::Unix(socket) => socket,
            Self::Other(socket) => socket.as_mut(),
        }
    }
}

#[derive(Debug)]
pub(super) struct Link {
    socket: Socket,
    pub packets: Packets,
    /// The packets that [`Self::flush`] will send.
    pub out: Vec<u8>,
    /// When bytes last came.
    heard: Instant,
}

impl Link {
    pub fn new(socket: Socket) -> Self {
        Self {
            socket,
            packets: Packets::new(MAX_REQUEST_BYTES),
            out: Vec::new(),
            heard: Instant::now(),
        }
    }

    pub async fn opening(&mut self) -> Result<Opening<Request>> {
        let mut preface = [0; PREFACE.len()];
        self.socket.io().read_exact(&mut preface).await.context("cannot read the request")?;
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
        let mut permit = None;
        loop {
            match self.packets.take()? {
                Some((Tag::Request, content)) => return parse_json(content),
                Some((tag, _)) => {
                    return Err(error!(Protocol, "the client sent {tag:?} in place of a request"));
                }
                None => {}
            }
            if permit.is_none() && self.packets.pending_bytes() > SMALL_REQUEST_BYTES {
                permit = Some(LARGE_REQUESTS.acquire().await);
            }
            if !self.receive().await? {
                return Err(error!(Protocol, "the request is cut short"));
            }
        }
    }

    /// Receives more bytes, unless the client has finished. It may be cancelled.
    pub async fn receive(&mut self) -> Result<bool> {
        let is_within_packet = self.packets.pending_bytes() > 0;
        let read = self.socket.io().read(self.packets.room());
        let bytes = match is_within_packet {
            true => timeout_at(self.heard + STALL, read)
                .await
                .map_err(|_| error!(TimedOut, "a packet stalled for {STALL:?}"))?,
            false => read.await,
        };
        let bytes = bytes.context("cannot receive")?;
        self.packets.received(bytes);
        self.heard = Instant::now();
        Ok(bytes > 0)
    }

    pub async fn flush(&mut self) -> Result<()> {
        if !self.out.is_empty() {
            let socket = self.socket.io();
            let sent = socket.write_all(&self.out).await;
            self.out.clear();
            sent.and(socket.flush().await).context("cannot send")?;
        }
        Ok(())
    }

    /// Gives back the memory that a busy spell took.
    pub fn shrink(&mut self) {
        self.out.shrink_to_fit();
        self.packets.shrink();
    }

    pub async fn reply(&mut self, value: &impl Serialize) -> Result<()> {
        put_json(&mut self.out, Tag::Reply, value);
        self.flush().await
    }

    pub async fn reply_in_pages<T: Serialize>(&mut self, items: Vec<T>) -> Result<()> {
        let mut items = items.into_iter();
        loop {
            let page =
                Page { items: items.by_ref().take(PAGE_ITEMS).collect(), last: items.len() == 0 };
            put_json(&mut self.out, Tag::Reply, &page);
            self.flush().await?;
            if page.last {
                return Ok(());
            }
        }
    }

    /// Sends what is left, and then the refusal.
    pub async fn refuse(mut self, error: &Error) {
        put_json(&mut self.out, Tag::Refusal, error);
        self.finish().await;
    }

    /// Sends what is left. It goes on to read for a while, because closing with unread bytes
    /// resets the connection, and the last packets could be lost with it.
    pub async fn finish(&mut self) {
        let linger = async {
            self.flush().await.ok()?;
            self.socket.io().shutdown().await.ok()?;
            tokio::io::copy(self.socket.io(), &mut tokio::io::sink()).await.ok()
        };
        // The client may be gone, which is often the very reason.
        let _ = timeout(LINGER, linger).await;
    }

    /// Copies bytes both ways until either side ends, beginning with those received already.
    pub async fn splice(&mut self, far: &mut dyn Io) -> std::io::Result<()> {
        const BUFFER_BYTES: usize = 64 << 10;

        far.write_all(self.packets.pending()).await?;
        tokio::io::copy_bidirectional_with_sizes(self.socket.io(), far, BUFFER_BYTES, BUFFER_BYTES)
            .await
            .map(drop)
    }

    pub fn carries_descriptors(&self) -> bool {
        matches!(self.socket, Socket::Unix(_))
    }

    /// Replies with `true` and these descriptors.
    pub async fn grant(&mut self, files: [File; 2]) -> Result<()> {
        let Socket::Unix(socket) = &self.socket else { return self.reply(&false).await };
        put_json(&mut self.out, Tag::Reply, &true);
        let send = || {
            let descriptors = files.each_ref().map(AsFd::as_fd);
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
            let mut ancillary = SendAncillaryBuffer::new(&mut space);
            ancillary.push(SendAncillaryMessage::ScmRights(&descriptors));
            Ok(rustix::net::sendmsg(
                socket,
                &[IoSlice::new(&self.out)],
                &mut ancillary,
                SendFlags::NOSIGNAL,
            )?)
        };
        let sent = socket.async_io(Interest::WRITABLE, send).await.context("cannot reply")?;
        // The client's locks must end with the client, so our copies are closed at once.
        drop(files);
        self.out.drain(..sent);
        self.flush().await
    }
}
