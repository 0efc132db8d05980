//! A blocking socket to a server, on which every wait is bounded.

use std::fs::File;
use std::io::{self, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::{TcpStream, ToSocketAddrs};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::sockopt::{self, Timeout};
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendFlags, SocketAddrUnix,
    SocketFlags, SocketType,
};

use crate::wire;

/// Waking from sleep can take as long as a round trip on one machine. So after a wait that was
/// shorter than this, the next one polls for this long first.
const SPIN: Duration = Duration::from_micros(60);

#[derive(Debug)]
pub(super) struct Socket {
    pub descriptor: OwnedFd,
    /// How long the next read may wait before it fails with `WouldBlock`.
    pub patience: Duration,
    /// The descriptors that have come with the bytes.
    pub received: Vec<OwnedFd>,
    /// Whether the bytes stay on this machine.
    pub is_private: bool,
    is_busy: bool,
}

impl Socket {
    pub fn unix(directory: &Path, timeout: Duration) -> io::Result<Self> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let opened = File::from(rustix::fs::open(directory, flags, Mode::empty())?);
        let address = SocketAddrUnix::new(wire::socket_path(&opened))?;
        let descriptor = rustix::net::socket_with(
            AddressFamily::UNIX,
            SocketType::STREAM,
            SocketFlags::CLOEXEC,
            None,
        )?;
        // The timeout for sending also bounds the connecting, which blocks once a frozen server's
        // queue is full.
        let socket = Self::new(descriptor, true, timeout)?;
        retry_on_intr(|| rustix::net::connect(&socket.descriptor, &address))?;
        Ok(socket)
    }

    pub fn tcp(host: &str, port: u16, timeout: Duration) -> io::Result<Self> {
        let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
        for address in (host, port).to_socket_addrs()? {
            outcome = TcpStream::connect_timeout(&address, timeout).and_then(|stream| {
                // Retrying a local port that nobody listens on can, by chance, connect it to itself.
                if stream.local_addr()? == address {
                    return Err(io::ErrorKind::ConnectionRefused.into());
                }
                stream.set_nodelay(true)?;
                Self::new(stream.into(), address.ip().to_canonical().is_loopback(), timeout)
            });
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    fn new(descriptor: OwnedFd, is_private: bool, timeout: Duration) -> io::Result<Self> {
        sockopt::set_socket_timeout(&descriptor, Timeout::Send, Some(timeout))?;
        Ok(Self { descriptor, patience: timeout, received: Vec::new(), is_private, is_busy: false })
    }

    fn read_now(&mut self, into: &mut [u8]) -> rustix::io::Result<usize> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
        let mut ancillary = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT;
        let bytes = rustix::net::recvmsg(
            &self.descriptor,
            &mut [IoSliceMut::new(into)],
            &mut ancillary,
            flags,
        )?
        .bytes;
        for message in ancillary.drain() {
            if let RecvAncillaryMessage::ScmRights(descriptors) = message {
                self.received.extend(descriptors);
            }
        }
        Ok(bytes)
    }
}

impl Read for Socket {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let started = Instant::now();
        loop {
            let outcome = self.read_now(into);
            let waited = started.elapsed();
            if outcome != Err(Errno::AGAIN) || waited >= self.patience {
                self.is_busy = if self.patience.is_zero() { self.is_busy } else { waited < SPIN };
                return Ok(outcome?);
            }
            if self.is_busy && waited < SPIN {
                // The server may need this very core.
                std::thread::yield_now();
                continue;
            }
            let left = Timespec::try_from(self.patience - waited).ok();
            match poll(&mut [PollFd::new(&self.descriptor, PollFlags::IN)], left.as_ref()) {
                Ok(_) | Err(Errno::INTR) => {}
                Err(cause) => return Err(cause.into()),
            }
        }
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // The host program may not have set `SIGPIPE` aside.
        Ok(retry_on_intr(|| rustix::net::send(&self.descriptor, bytes, SendFlags::NOSIGNAL))?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
