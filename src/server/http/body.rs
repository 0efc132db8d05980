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
use crate::server::budget::{Share, Stake};

/// Only a few bodies that are larger than this are worked on at a time, once they have come whole.
/// The others wait.
pub(super) const SMALL_BODY_BYTES: usize = 64 << 10;
static LARGE_BODIES: Semaphore = Semaphore::const_new(16);
/// How long a whole body may take.
const LONGEST: Duration = Duration::from_secs(120);

#[derive(Debug, Default)]
pub(super) struct Received {
    pub bytes: Vec<u8>,
    permit: Option<SemaphorePermit<'static>>,
}

pub(super) async fn receive(body: Body, limit_bytes: usize, share: &Share) -> Reply<Received> {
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
    loop {
        let next = timeout_at(deadline.min(Instant::now() + PATIENCE), pieces.next());
        let next = share.wait(Stake::Packet, received.bytes.capacity(), next).await;
        let Some(piece) = next.ok_or_else(|| share.refusal())?.map_err(late)? else { break };
        let piece = piece.map_err(|cause| error!(Protocol, "the body is incomplete: {cause}"))?;
        if received.bytes.len() + piece.len() > limit_bytes {
            return Err(too_large().into());
        }
        share.note_moved(piece.len());
        received.bytes.extend_from_slice(&piece);
    }
    if received.bytes.len() > SMALL_BODY_BYTES {
        let turn = share.wait(Stake::Packet, received.bytes.capacity(), LARGE_BODIES.acquire());
        received.permit = turn.await.ok_or_else(|| share.refusal())?.ok();
    }
    Ok(received)
}
