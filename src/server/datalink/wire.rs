//! The socket below a WebSocket, which times out if a message stalls.
//!
//! The library above does not say whether it holds a part of a message, so this follows the frames.

use std::io::{self, Cursor};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Sleep, sleep};
use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;
use tokio_tungstenite::tungstenite::protocol::frame::coding::OpCode;

use crate::server::link::{Io, STALL};

#[derive(Debug)]
pub struct Wire {
    socket: Box<dyn Io>,
    /// A byte that was read to tell the protocol, and is read again.
    first: Option<u8>,
    /// None during the handshake.
    place: Option<Place>,
    /// Runs while it waits within a message.
    stall: Option<Pin<Box<Sleep>>>,
}

/// Where the bytes that have come so far end.
#[derive(Debug, Default, PartialEq)]
pub struct Place {
    /// As much of the next header as has come.
    header: Vec<u8>,
    payload_left: u64,
    expects_fragment: bool,
}

impl Wire {
    pub fn new(socket: Box<dyn Io>, first: u8) -> Self {
        Self { socket, first: Some(first), place: None, stall: None }
    }

    /// The handshake is over, and no byte after it has been read.
    pub fn expect_frames(&mut self) {
        self.place = Some(Place::default());
    }
}

impl Place {
    pub fn pass(&mut self, mut bytes: &[u8]) {
        loop {
            let payload_bytes = self.payload_left.min(bytes.len() as u64);
            self.payload_left -= payload_bytes;
            let [byte, rest @ ..] = &bytes[payload_bytes as usize..] else { return };
            bytes = rest;
            self.header.push(*byte);
            // The library meets a malformed header too, and then reads no more.
            if let Ok(Some((header, length))) = FrameHeader::parse(&mut Cursor::new(&self.header)) {
                self.header.clear();
                self.payload_left = length;
                if let OpCode::Data(_) = header.opcode {
                    self.expects_fragment = !header.is_final;
                }
            }
        }
    }

    fn is_within_message(&self) -> bool {
        !self.header.is_empty() || self.payload_left > 0 || self.expects_fragment
    }
}

impl AsyncRead for Wire {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        room: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { socket, first, place, stall } = self.get_mut();
        if let Some(byte) = first.take_if(|_| room.remaining() > 0) {
            room.put_slice(&[byte]);
            return Poll::Ready(Ok(()));
        }
        let had = room.filled().len();
        let read = Pin::new(socket).poll_read(cx, room);
        let Some(place) = place else { return read };
        if read.is_ready() {
            place.pass(&room.filled()[had..]);
            *stall = None;
        } else if place.is_within_message() {
            ready!(stall.get_or_insert_with(|| Box::pin(sleep(STALL))).as_mut().poll(cx));
            return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
        }
        read
    }
}

impl AsyncWrite for Wire {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_end_of_a_whole_message_is_outside_one_however_the_bytes_are_cut() {
        let frame = |head: &[u8], payload| [head, &[7; 4], &vec![0x82; payload]].concat();
        let (empty, long) = (frame(&[0x82, 0x80], 0), frame(&[0x82, 0xfe, 1, 0], 256));
        let ping = frame(&[0x89, 0x81], 1);
        let fragments = [frame(&[0x02, 0x82], 2), ping.clone(), frame(&[0x80, 0x83], 3)].concat();
        for message in [empty, long, ping, fragments] {
            let twice = message.repeat(2);
            for cut in 0..=twice.len() {
                let mut place = Place::default();
                place.pass(&twice[..cut]);
                assert_eq!(place.is_within_message(), cut % message.len() != 0);
                place.pass(&twice[cut..]);
                assert!(!place.is_within_message());
            }
        }
    }
}
