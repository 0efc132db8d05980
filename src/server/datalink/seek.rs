//! Finds packets for `READ` and `POSITION`, always on a thread that may wait.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

use crate::error::{Result, error};
use crate::message::{Bookmark, Event, Message, Selection, Seq, Start};
use crate::server::blocking;
use crate::server::hosted::Hosted;
use crate::server::publishing::end_of;
use crate::server::span::Span;
use crate::server::tap::Tap;
use crate::server::turn::Turn;

/// How many searches read at once. They take turns, so a short one never waits for a long one.
static SEARCHES: Semaphore = Semaphore::const_new(4);
const TURN: Duration = Duration::from_millis(20);

/// What a ring has under one id.
#[derive(Debug)]
pub enum Fetched<T> {
    Held(T),
    /// It has been overwritten, damaged or lost in a power cut. This is the place after it.
    Gone(Bookmark),
    NeverIssued,
}

/// The place before the oldest message.
pub async fn start(channel: &Hosted) -> Result<Bookmark> {
    let ring = channel.ring()?;
    blocking(move || Ok(ring.seek(Start::Oldest, &Selection::all())?.1)).await
}

/// Has `take` look at one message.
pub async fn fetch<T: Send + 'static>(
    channel: &Arc<Hosted>,
    id: Seq,
    take: impl FnOnce(Message<'_>) -> T + Send + 'static,
) -> Result<Fetched<T>> {
    let (channel, end) = (channel.clone(), end_of(channel)?);
    if !(Seq::FIRST..=end.seq).contains(&id) {
        return Ok(Fetched::NeverIssued);
    }
    let _turn = SEARCHES.acquire().await;
    blocking(move || {
        Ok(match Tap::open(channel, Selection::all(), Start::At(id))?.fetch(id)? {
            Event::Message(message) => Fetched::Held(take(message)),
            _ => Fetched::Gone(Bookmark::unguarded(end.ring, id)),
        })
    })
    .await
}

/// The place after the first selected message up to `end`, of those whose data ends later than
/// `after`. Data comes in any order, so this reads from the oldest on.
pub async fn first(
    channel: &Arc<Hosted>,
    selection: Selection,
    after: Option<i64>,
    end: Seq,
) -> Result<Option<Bookmark>> {
    let channel = channel.clone();
    let mut tap =
        blocking(move || Tap::open(channel, selection, Start::Oldest).map(Box::new)).await?;
    while tap.unpacker.bookmark().seq < end {
        let _turn = SEARCHES.acquire().await;
        let is_found;
        (is_found, tap) = blocking(move || Ok((search(&mut tap, after, end)?, tap))).await?;
        if is_found {
            return Ok(Some(tap.unpacker.bookmark()).filter(|found| found.seq <= end));
        }
    }
    Ok(None)
}

/// Takes one turn. Says whether the tap stands just after a message that is wanted.
fn search(tap: &mut Tap, after: Option<i64>, end: Seq) -> Result<bool> {
    let mut turn = Turn::new(TURN, tap.unpacker.selection());
    loop {
        while turn.advance(&mut tap.unpacker) {
            if after.is_none_or(|time| Span::of(tap.unpacker.message()).end > time) {
                return Ok(true);
            }
        }
        if turn.is_over() || tap.unpacker.bookmark().seq >= end {
            return Ok(false);
        }
        if let Some(Event::Idle) = tap.refill()? {
            return Err(error!(Damaged, "the ring ends before message {end}"));
        }
    }
}
