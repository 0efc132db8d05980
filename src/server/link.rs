//! The server's end of one connection, in packets.

use std::fmt::Debug;
use std::fs::File;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::time::{Instant, timeout, timeout_at};

use super::budget::{FREE_BYTES, Share, Stake};
use crate::error::{Context, Error, Result, error};
use crate::wire::{Opening, PREFACE, Packets, Page, Request, Tag, parse_json, put_json};

/// Room for the longest selection, even if JSON spells each of its bytes with six, and for as many
/// scattered numbers as can be requeued at once.
const MAX_REQUEST_BYTES: usize = 2 << 20;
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
    share: Arc<Share>,
    /// The size of the buffer in `packets`.
    inbound_bytes: usize,
    /// Whether a packet was left half sent, so that no other can follow.
    is_cut: bool,
}

impl Link {
    pub fn new(socket: Socket, share: Arc<Share>) -> Self {
        Self {
            socket,
            packets: Packets::new(MAX_REQUEST_BYTES),
            out: Vec::new(),
            heard: Instant::now(),
            share,
            inbound_bytes: 0,
            is_cut: false,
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
        loop {
            match self.packets.take()? {
                Some((Tag::Request, content)) => return parse_json(content),
                Some((tag, _)) => {
                    return Err(error!(Protocol, "the client sent {tag:?} in place of a request"));
                }
                None => {}
            }
            if !self.receive().await? {
                return Err(error!(Protocol, "the request is cut short"));
            }
        }
    }

    /// Receives more bytes, unless the client has finished. It may be cancelled. It also returns,
    /// with no bytes, once it has had to give back its buffers.
    pub async fn receive(&mut self) -> Result<bool> {
        let pending_bytes = self.packets.pending_bytes();
        let room = self.packets.room();
        self.inbound_bytes = pending_bytes + room.len();
        let stake = if pending_bytes < FREE_BYTES { Stake::Spare } else { Stake::Packet };
        let held_bytes = self.inbound_bytes + self.out.capacity();
        let read = self.share.wait(stake, held_bytes, self.socket.io().read(room));
        let read = match pending_bytes {
            0 => read.await,
            _ => timeout_at(self.heard + STALL, read)
                .await
                .map_err(|_| error!(TimedOut, "a packet stalled for {STALL:?}"))?,
        };
        let bytes = match (read, stake) {
            (Some(read), _) => read.context("cannot receive")?,
            (None, Stake::Packet) => return Err(self.share.refusal()),
            (None, Stake::Spare) => {
                self.shrink();
                return Ok(true);
            }
        };
        match stake {
            Stake::Spare => self.share.note_done(),
            Stake::Packet => self.share.note_moved(bytes),
        }
        self.packets.received(bytes);
        self.heard = Instant::now();
        Ok(bytes > 0)
    }

    pub async fn flush(&mut self) -> Result<()> {
        if self.out.is_empty() {
            return Ok(());
        }
        let sent = self.send_out().await;
        self.out.clear();
        self.is_cut = !matches!(sent, Some(Ok(())));
        sent.ok_or_else(|| self.share.refusal())?.context("cannot send")
    }

    /// `None` if it has had to let go.
    async fn send_out(&mut self) -> Option<io::Result<()>> {
        let held_bytes = self.inbound_bytes + self.out.capacity();
        let (socket, mut unsent) = (self.socket.io(), &self.out[..]);
        while !unsent.is_empty() {
            let bytes =
                match self.share.wait(Stake::Packet, held_bytes, socket.write(unsent)).await? {
                    Ok(0) => return Some(Err(io::ErrorKind::WriteZero.into())),
                    Ok(bytes) => bytes,
                    Err(cause) => return Some(Err(cause)),
                };
            self.share.note_moved(bytes);
            unsent = &unsent[bytes..];
        }
        let flushed = self.share.wait(Stake::Packet, held_bytes, socket.flush()).await;
        self.share.note_done();
        flushed
    }

    /// Gives back the memory that a busy spell took, unless a large packet is under way.
    pub fn shrink(&mut self) {
        self.out.shrink_to_fit();
        if self.packets.pending_bytes() < FREE_BYTES {
            let pending = self.packets.pending().to_vec();
            self.discard_received();
            let mut rest = &pending[..];
            while !rest.is_empty() {
                let room = self.packets.room();
                let piece;
                (piece, rest) = rest.split_at(rest.len().min(room.len()));
                room[..piece.len()].copy_from_slice(piece);
                self.packets.received(piece.len());
            }
            self.inbound_bytes = pending.len();
        }
    }

    fn discard_received(&mut self) {
        self.packets.consume(self.packets.pending_bytes());
        self.packets.shrink();
        self.inbound_bytes = 0;
    }

    pub async fn reply(&mut self, value: &impl Serialize) -> Result<()> {
        put_json(&mut self.out, Tag::Reply, value);
        self.flush().await
    }

    pub async fn reply_in_pages<T: Serialize>(&mut self, items: Vec<T>) -> Result<()> {
        let (list_bytes, mut items) = (size_of_val(&items[..]), items.into_iter());
        loop {
            let page =
                Page { items: items.by_ref().take(PAGE_ITEMS).collect(), last: items.len() == 0 };
            put_json(&mut self.out, Tag::Reply, &page);
            // The items that wait are taken to be as large as these.
            self.share.keep_besides(list_bytes + items.len() * self.out.len() / PAGE_ITEMS);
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
        if self.is_cut {
            return;
        }
        self.discard_received();
        self.share.keep_besides(0);
        let linger = async {
            self.flush().await.ok()?;
            self.out = Vec::new();
            self.socket.io().shutdown().await.ok()?;
            tokio::io::copy(self.socket.io(), &mut tokio::io::sink()).await.ok()
        };
        // The client may be gone, which is often the very reason.
        let _ = timeout(LINGER, linger).await;
    }

    /// Copies bytes both ways until either side ends, beginning with those received already.
    pub async fn splice(&mut self, far: &mut dyn Io) -> io::Result<()> {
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
