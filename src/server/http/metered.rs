//! The socket below HTTP, which counts what a client does not take against the server's budget.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::server::budget::{Hold, Share, Stake};
use crate::server::link::Io;

pub(super) struct Metered<'a> {
    socket: &'a mut dyn Io,
    share: Arc<Share>,
    /// While it waits, with the bytes that it stands for.
    hold: (Option<Hold>, usize),
}

impl<'a> Metered<'a> {
    pub fn new(socket: &'a mut dyn Io, share: Arc<Share>) -> Self {
        Self { socket, share, hold: (None, 0) }
    }
}

impl AsyncRead for Metered<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        room: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.socket).poll_read(cx, room)
    }
}

impl AsyncWrite for Metered<'_> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    /// The library offers all that it has buffered.
    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let Self { socket, share, hold } = self.get_mut();
        let bytes = pieces.iter().map(|piece| piece.len()).sum();
        let Poll::Ready(written) = Pin::new(socket).poll_write_vectored(cx, pieces) else {
            if hold.1 != bytes {
                *hold = (None, bytes);
            }
            ready!(share.poll_notice(&mut hold.0, Stake::Packet, bytes, cx));
            return Poll::Ready(Err(io::Error::other(share.refusal())));
        };
        *hold = (None, 0);
        Poll::Ready(written.inspect(|&written| match written == bytes {
            true => share.note_done(),
            false => share.note_moved(written),
        }))
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.socket).poll_shutdown(cx)
    }
}
