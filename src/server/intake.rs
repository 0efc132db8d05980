//! Appends to a channel from within the server, through one publisher's slot.
//!
//! An append normally takes a microsecond, far less than handing it to another thread. But a page
//! fault or a frozen publisher can stall it. So a worker appends only if nobody else is doing so
//! and no append has stalled lately. Otherwise it is done where waiting holds up no connection.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::hosted::Hosted;
use super::producers::{self, Producers, Ticket};
use super::{blocking, lock};
use crate::error::{Result, error};
use crate::message::{Batch, Body, Bookmark, Loss, Shape, Stamp, Time, check_batch_size};
use crate::ring::{Appender, Blocked, Ring};
use crate::wire::Stored;

/// An append that takes this long keeps workers away for `CAUTION`.
const STALL: Duration = Duration::from_millis(10);
const CAUTION: Duration = Duration::from_secs(2);
/// How long a ring that cannot take a frame is waited for. The client may then try again.
const PATIENCE: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(2);

/// The place after the frame, or why the ring cannot take it just now.
type Attempt = Result<std::result::Result<Bookmark, Blocked>>;

#[derive(Debug, Default)]
pub(super) struct Intake {
    /// None until the first append, and after the ring was found closed.
    slot: Option<(Arc<Ring>, Appender)>,
    producers: Producers,
    stalled: Option<Instant>,
}

/// A body with its stamp.
#[derive(Debug, Default)]
pub(super) struct Parcel {
    bytes: Vec<u8>,
    shape: Shape,
    crc: u32,
    number: u64,
}

impl Parcel {
    pub fn fill(&mut self, body: Body<'_>, stamp: Stamp, loss: Option<Loss>) {
        self.bytes.clear();
        self.bytes.extend_from_slice(body.bytes);
        stamp.put(&mut self.bytes);
        loss.into_iter().for_each(|loss| loss.put(&mut self.bytes));
        let trailer = &self.bytes[body.bytes.len()..];
        let mut crc = crc32fast::Hasher::new_with_initial(body.crc);
        crc.update(trailer);
        self.shape = Shape::new(self.bytes.len() as u32, body.shape.count(), trailer.len() as u8);
        (self.crc, self.number) = (crc.finalize(), stamp.number);
    }

    pub fn held_bytes(&self) -> usize {
        self.bytes.capacity()
    }
}

/// Lets a connection store for this producer, and says which frame it has had stored last. If
/// that cannot be known and matters, since frames after `in_doubt_after` are unconfirmed, it fails.
pub(super) fn admit(
    channel: &Hosted,
    producer: u64,
    in_doubt_after: Option<Bookmark>,
) -> Result<(Ticket, Option<Stored>)> {
    let mut intake = lock(&channel.intake);
    let Some(after) = in_doubt_after.filter(|_| !intake.producers.knows(producer)) else {
        return Ok(intake.producers.admit(producer, None));
    };
    drop(intake);
    let found = producers::search(&*channel.ring()?, producer, after)?;
    Ok(lock(&channel.intake).producers.admit(producer, found))
}

/// Stores the parcel, unless its number has been stored, and returns the place after it.
pub(super) async fn store(
    channel: &Arc<Hosted>,
    ticket: &Ticket,
    parcel: &mut Parcel,
) -> Result<Bookmark> {
    if let Some(end) = at_once(channel, |intake| intake.try_store(channel, ticket, parcel))? {
        return Ok(end);
    }
    let ticket = ticket.clone();
    aside(channel, parcel, move |intake, channel, parcel| {
        intake.try_store(channel, &ticket, parcel)
    })
    .await
}

/// As [`store`], for a thread that may wait.
pub(super) fn store_patiently(
    channel: &Hosted,
    ticket: &Ticket,
    parcel: &Parcel,
) -> Result<Bookmark> {
    let started = Instant::now();
    loop {
        let outcome = lock(&channel.intake).try_store(channel, ticket, parcel)?;
        match outcome {
            Ok(end) => return Ok(end),
            Err(blocked) => thread::sleep(pause(channel, blocked, started)?),
        }
    }
}

/// Stores a batch for a sender that never sends it again, and so needs no stamp. Returns the place
/// after it. The batch must not be empty, and is left as it was.
pub(super) async fn store_once(channel: &Arc<Hosted>, batch: &mut Batch) -> Result<Bookmark> {
    if let Some(end) = at_once(channel, |intake| intake.try_append(channel, batch.body()))? {
        return Ok(end);
    }
    aside(channel, batch, |intake, channel, batch| intake.try_append(channel, batch.body())).await
}

/// Makes the attempt on this worker, if that is unlikely to stall it.
fn at_once(
    channel: &Hosted,
    attempt: impl FnOnce(&mut Intake) -> Attempt,
) -> Result<Option<Bookmark>> {
    let intake = channel.intake.try_lock().ok().filter(|intake| {
        intake.slot.is_some() && intake.stalled.is_none_or(|at| at.elapsed() > CAUTION)
    });
    intake.map_or(Ok(None), |mut intake| Ok(attempt(&mut intake)?.ok()))
}

/// Makes attempts on another thread until one succeeds. It has no thread between them, so any number
/// of connections can wait for a full ring.
async fn aside<T: Default + Send + 'static>(
    channel: &Arc<Hosted>,
    cargo: &mut T,
    attempt: impl Fn(&mut Intake, &Hosted, &T) -> Attempt + Clone + Send + 'static,
) -> Result<Bookmark> {
    let started = Instant::now();
    loop {
        let (ours, attempt, taken) = (channel.clone(), attempt.clone(), std::mem::take(cargo));
        let outcome;
        (outcome, *cargo) = blocking(move || {
            let outcome = attempt(&mut lock(&ours.intake), &ours, &taken);
            Ok((outcome, taken))
        })
        .await?;
        match outcome? {
            Ok(end) => return Ok(end),
            Err(blocked) => tokio::time::sleep(pause(channel, blocked, started)?).await,
        }
    }
}

/// How long to wait before the next attempt, unless there is to be none.
fn pause(channel: &Hosted, blocked: Blocked, started: Instant) -> Result<Duration> {
    let (cause, waited) = (blocked.cause()?, started.elapsed());
    if waited > PATIENCE {
        return Err(error!(TimedOut, "channel {:?}: {cause}", channel.name));
    }
    Ok(RETRY_PAUSE.max(waited / 8))
}

impl Intake {
    /// Lets go of a ring that is no longer the channel's, so that its file can be freed.
    pub fn release(&mut self) {
        self.slot = None;
    }

    fn try_store(&mut self, channel: &Hosted, ticket: &Ticket, parcel: &Parcel) -> Attempt {
        let Parcel { ref bytes, shape, crc, number } = *parcel;
        let last = self.producers.last_mut(ticket)?;
        if let Some(stored) = last.filter(|stored| stored.number >= number) {
            return Ok(Ok(stored.end));
        }
        let outcome = self.try_append(channel, Body { bytes, shape, crc })?;
        if let Ok(end) = outcome {
            *self.producers.last_mut(ticket)? = Some(Stored { number, end });
        }
        Ok(outcome)
    }

    fn try_append(&mut self, channel: &Hosted, body: Body<'_>) -> Attempt {
        let (ring, appender) = match &mut self.slot {
            Some(slot) => slot,
            empty => {
                let ring = channel.live_ring()?;
                let appender = Appender::attach(&ring)?;
                empty.insert((ring, appender))
            }
        };
        let records = body.shape.body_bytes() - body.shape.trailer_bytes();
        check_batch_size(body.shape.count(), records as usize, ring.header.max_batch_bytes())?;

        let started = Instant::now();
        let outcome = appender.append(ring, body, Time::now());
        if started.elapsed() > STALL {
            self.stalled = Some(Instant::now());
        }
        match outcome {
            Ok(end) => {
                channel.roster.witness(end.ring, end.seq);
                channel.news.announce(ring);
                channel.roster.ring_bell();
            }
            Err(Blocked::Closed(_)) => self.release(),
            Err(_) => {}
        }
        Ok(outcome)
    }
}
