//! Receives a request's body, within limits on its size, its pace and the memory of all together.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use futures_util::StreamExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

use super::PATIENCE;
use super::reply::{Refusal, Reply};
use crate::error::error;

/// Only a few bodies that are larger than this are held at a time. The others wait.
pub(super) const SMALL_BODY_BYTES: usize = 64 << 10;
static LARGE_BODIES: Semaphore = Semaphore::const_new(16);
/// How long a whole body may take.
const LONGEST: Duration = Duration::from_secs(120);

#[derive(Debug, Default)]
pub(super) struct Received {
    pub bytes: Vec<u8>,
    permit: Option<SemaphorePermit<'static>>,
}

pub(super) async fn receive(body: Body, limit_bytes: usize) -> Reply<Received> {
    let too_large = || error!(TooLarge, "the body is too large: the limit is {limit_bytes} bytes");
    if body.size_hint().lower() > limit_bytes as u64 {
        return Err(too_large().into());
    }
    let late = |_| {
        let error =
            error!(TimedOut, "the body paused for {PATIENCE:?}, or took more than {LONGEST:?}");
        Refusal::new(StatusCode::REQUEST_TIMEOUT, error)
    };
    let (mut pieces, deadline) = (body.into_data_stream(), Instant::now() + LONGEST);
    let mut received = Received::default();
    while let Some(piece) =
        timeout_at(deadline.min(Instant::now() + PATIENCE), pieces.next()).await.map_err(late)?
    {
        let piece = piece.map_err(|cause| error!(Protocol, "the body is incomplete: {cause}"))?;
        let length = received.bytes.len() + piece.len();
        if length > limit_bytes {
            return Err(too_large().into());
        }
        if length > SMALL_BODY_BYTES && received.permit.is_none() {
            let busy = |_| error!(LimitReached, "too many large bodies are being received");
            received.permit =
                timeout_at(deadline, LARGE_BODIES.acquire()).await.map_err(busy)?.ok();
        }
        received.bytes.extend_from_slice(&piece);
    }
    Ok(received)
}
