//! Makes a WebSocket look like any other stream of DataLink frames.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::{SinkExt, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_tungstenite::tungstenite::handshake::server::{ErrorResponse, Request, Response};
use tokio_tungstenite::tungstenite::http::{HeaderValue, StatusCode, header};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Bytes, Message};
use tokio_tungstenite::{WebSocketStream, accept_hdr_async_with_config};

use super::command::MAX_FRAME_BYTES;
use super::reply;
use super::wire::Wire;
use crate::error::{Result, error};
use crate::server::link::Io;
use crate::server::web_origin;

/// The first byte of an upgrade.
pub const FIRST_BYTE: u8 = b'G';
const SUBPROTOCOLS: [&str; 2] = ["DataLink1.1", "DataLink1.0"];
const READ_BUFFER_BYTES: usize = 16 << 10;

/// Each frame that is written becomes one message, so only whole frames may be.
#[derive(Debug)]
pub struct WebSocket {
    messages: WebSocketStream<Wire>,
    /// What is left of the last message.
    unread: Bytes,
}

/// Shakes hands on a socket from which [`FIRST_BYTE`] has been read.
pub async fn accept(socket: Box<dyn Io>, hosts: &[String]) -> Result<WebSocket> {
    let config = WebSocketConfig::default()
        .read_buffer_size(READ_BUFFER_BYTES)
        .max_frame_size(Some(MAX_FRAME_BYTES))
        .max_message_size(Some(MAX_FRAME_BYTES));
    let wire = Wire::new(socket, FIRST_BYTE);
    let answer = |request: &Request, response| {
        answer(request, response, hosts).map_err(|(status, reason)| {
            let mut refusal = ErrorResponse::new(Some(reason));
            *refusal.status_mut() = status;
            refusal
        })
    };
    let mut messages = accept_hdr_async_with_config(wire, answer, Some(config))
        .await
        .map_err(|cause| error!(Protocol, "no WebSocket: {cause}"))?;
    messages.get_mut().expect_frames();
    Ok(WebSocket { messages, unread: Bytes::new() })
}

fn answer(
    request: &Request,
    mut response: Response,
    hosts: &[String],
) -> std::result::Result<Response, (StatusCode, String)> {
    let headers = request.headers();
    let value = |name| headers.get(name).map(HeaderValue::as_bytes);
    web_origin::check_websocket(value(header::HOST), value(header::ORIGIN), hosts)
        .map_err(|refusal| (StatusCode::FORBIDDEN, refusal.to_string()))?;
    if request.uri().path() != "/datalink" {
        return Err((StatusCode::NOT_FOUND, "this port has only /datalink".to_owned()));
    }
    let is_offered = |name: &&str| {
        let lists = headers.get_all(header::SEC_WEBSOCKET_PROTOCOL).iter();
        lists
            .flat_map(HeaderValue::to_str)
            .flat_map(|list| list.split(','))
            .any(|it| it.trim() == *name)
    };
    if let Some(name) = SUBPROTOCOLS.into_iter().find(is_offered) {
        response
            .headers_mut()
            .insert(header::SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(name));
    }
    Ok(response)
}

impl AsyncRead for WebSocket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        room: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        while self.unread.is_empty() {
            match ready!(self.messages.poll_next_unpin(cx)).transpose().map_err(io::Error::other)? {
                Some(message @ (Message::Binary(_) | Message::Text(_))) => {
                    self.unread = message.into_data()
                }
                None | Some(Message::Close(_)) => return Poll::Ready(Ok(())),
                Some(_) => {}
            }
        }
        let bytes = self.unread.len().min(room.remaining());
        room.put_slice(&self.unread.split_to(bytes));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for WebSocket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        frames: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.messages.poll_ready_unpin(cx)).map_err(io::Error::other)?;
        let bytes = reply::first_frame_bytes(frames).ok_or(io::ErrorKind::InvalidInput)?;
        let message = Message::Binary(Bytes::copy_from_slice(&frames[..bytes]));
        Poll::Ready(
            self.messages.start_send_unpin(message).map(|()| bytes).map_err(io::Error::other),
        )
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.messages.poll_flush_unpin(cx).map_err(io::Error::other)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.messages.poll_close_unpin(cx).map_err(io::Error::other)
    }
}
