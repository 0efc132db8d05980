//! One request to a server, over a blocking socket.

use std::fs::File;
use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendFlags, SocketAddrUnix,
    SocketFlags, SocketType,
};
use serde::de::DeserializeOwned;

use crate::error::{Context, Error, Result, error};
use crate::wire::{self, PREFACE, Packets, Request, Tag, parse_json, put_json};

/// A server that is silent for this long counts as gone.
const SILENCE: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 16 << 20;

#[derive(Debug)]
pub(super) struct Connection {
    socket: UnixStream,
    packets: Packets,
    /// The descriptors that came with the replies.
    pub descriptors: Vec<OwnedFd>,
}

impl Connection {
    pub fn open(directory: &Path, request: &Request) -> Result<Self> {
        let socket = dial(directory)?;
        let mut opening = PREFACE.to_vec();
        put_json(&mut opening, Tag::Request, request);
        let mut connection =
            Self { socket, packets: Packets::new(MAX_REPLY_BYTES), descriptors: Vec::new() };
        match connection.send(&opening) {
            Ok(()) => Ok(connection),
            // A server refuses an oversized request without reading it all, and has said so.
            Err(Errno::PIPE | Errno::CONNRESET) => {
                connection.reply::<()>().and(Err(lost(Errno::PIPE)))
            }
            Err(cause) => Err(lost(cause)),
        }
    }

    /// The next reply, or the server's refusal.
    pub fn reply<T: DeserializeOwned>(&mut self) -> Result<T> {
        loop {
            match self.packets.take()? {
                Some((Tag::Reply, content)) => return parse_json(content),
                Some((Tag::Refusal, content)) => return Err(parse_json(content)?),
                Some((tag, _)) => {
                    return Err(error!(Protocol, "the server sent {tag:?} in place of a reply"));
                }
                None => self.receive()?,
            }
        }
    }

    fn send(&self, mut bytes: &[u8]) -> rustix::io::Result<()> {
        while !bytes.is_empty() {
            // The host program may not have set `SIGPIPE` aside.
            let sent = rustix::io::retry_on_intr(|| {
                rustix::net::send(&self.socket, bytes, SendFlags::NOSIGNAL)
            });
            bytes = &bytes[sent?..];
        }
        Ok(())
    }

    fn receive(&mut self) -> Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
        let mut ancillary = RecvAncillaryBuffer::new(&mut space);
        let room = &mut [IoSliceMut::new(self.packets.room())];
        let received = rustix::io::retry_on_intr(|| {
            rustix::net::recvmsg(&self.socket, room, &mut ancillary, RecvFlags::CMSG_CLOEXEC)
        });
        match received.map_err(lost)?.bytes {
            0 => return Err(error!(NoServer, "the server closed the connection")),
            bytes => self.packets.received(bytes),
        }
        for message in ancillary.drain() {
            if let RecvAncillaryMessage::ScmRights(descriptors) = message {
                self.descriptors.extend(descriptors);
            }
        }
        Ok(())
    }
}

fn dial(directory: &Path) -> Result<UnixStream> {
    let connect = || -> io::Result<UnixStream> {
        let opened = rustix::fs::open(
            directory,
            OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        let opened = File::from(opened);
        let address = SocketAddrUnix::new(wire::socket_path(&opened))?;
        let socket = UnixStream::from(rustix::net::socket_with(
            AddressFamily::UNIX,
            SocketType::STREAM,
            SocketFlags::CLOEXEC,
            None,
        )?);
        socket.set_read_timeout(Some(SILENCE))?;
        // This also bounds the connecting, which blocks once a frozen server's queue is full.
        socket.set_write_timeout(Some(SILENCE))?;
        rustix::io::retry_on_intr(|| rustix::net::connect(&socket, &address))?;
        Ok(socket)
    };
    match connect() {
        Err(cause)
            if matches!(
                cause.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused
            ) =>
        {
            Err(error!(
                NoServer,
                "no server is running in {directory:?}; start one with: ringbus serve --dir {directory:?}"
            ))
        }
        Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => Err(lost(cause)),
        other => other.context(format_args!("cannot reach the server in {directory:?}")),
    }
}

fn lost(cause: impl Into<io::Error>) -> Error {
    match cause.into() {
        cause if cause.kind() == io::ErrorKind::WouldBlock => {
            error!(NoServer, "the server did not answer within {SILENCE:?}")
        }
        cause => error!(NoServer, "lost the connection to the server: {cause}"),
    }
}
