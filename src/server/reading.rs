//! Serves a reader that cannot map the ring.
//!
//! Nothing is read from the ring until the socket has taken what was read before. So a slow
//! connection costs one buffer, is lapped like any slow reader, and delays nobody.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::blocking;
use super::guests::Guest;
use super::link::Link;
use super::news::Listener;
use super::session::Session;
use super::tap::Tap;
use super::turn::Turn;
use crate::error::{Result, error};
use crate::message::{Batch, Bookmark, Event, Selection, Seq, Start, Time};
use crate::ring::Role;
use crate::wire::Data;

/// How much of the ring is read before the socket, and other connections, get their turn.
const TURN_BYTES: u64 = 256 << 10;
/// A turn also ends after this long, and the next is then taken where it holds up no worker.
const TURN: Duration = Duration::from_millis(2);
/// How soon a reader hears that its bookmark has passed messages that it did not select.
const PROGRESS: Duration = Duration::from_secs(1);
const DEFAULT_HEARTBEAT_MS: u64 = 5000;
/// A reader has nothing longer to say than a poll.
const MAX_PACKET_BYTES: usize = 64;

/// What a reader asks for.
#[derive(Debug)]
pub(super) struct Order {
    pub selection: Selection,
    pub start: Start,
    pub heartbeat_ms: Option<u64>,
    pub limit: Option<u64>,
}

pub(super) async fn serve(
    mut session: Session,
    link: &mut Link,
    channel: &str,
    order: Order,
) -> Result<()> {
    let channel = session.realm.channel(channel)?;
    let heartbeat = Duration::from_millis(
        order.heartbeat_ms.unwrap_or(DEFAULT_HEARTBEAT_MS).clamp(100, 3_600_000),
    );
    let (description, mut news, source) =
        (order.selection.to_string(), Listener::new(&channel)?, channel.clone());
    let tap = blocking(move || Tap::open(source, order.selection, order.start)).await?;
    let told = tap.unpacker.bookmark();
    let guest = channel.guests.admit(session.describe(Role::Reader, &description, told.seq));
    let mut packer = Box::new(Packer {
        is_slow: false,
        tap,
        guest,
        told,
        run: Batch::new(),
        left: order.limit.unwrap_or(u64::MAX),
    });
    drop(description);
    link.packets.set_limit(MAX_PACKET_BYTES);
    link.reply(&told).await?;

    let (mut asked, mut answered, mut spoke) = (0, 0, Instant::now());
    let (mut is_due, mut pace) = (false, Pace { since: spoke, from: told.seq, was_brisk: false });
    while packer.left > 0 {
        while let Some((tag, content)) = link.packets.take()? {
            match Data::parse(tag, content)? {
                Data::Poll { poll } => asked = poll,
                _ => return Err(error!(Protocol, "a reader may send nothing but polls")),
            }
        }
        let is_caught_up;
        let is_costly = packer.is_slow || packer.tap.unpacker.selection().is_costly();
        if !is_costly && packer.tap.is_at_hand(2 * TURN_BYTES) {
            is_caught_up = packer.pack(&mut link.out)?;
        } else {
            let turns = &session.realm.costly_turns;
            let _permit = if is_costly { turns.acquire().await.ok() } else { None };
            let mut out = std::mem::take(&mut link.out);
            (is_caught_up, packer, link.out) =
                blocking(move || Ok((packer.pack(&mut out)?, packer, out))).await?;
        }
        let was_quiet = link.out.is_empty();
        if is_caught_up && asked != answered || is_due && was_quiet {
            answered = if is_caught_up { asked } else { answered };
            packer.told = packer.tap.unpacker.bookmark();
            Data::Progress { poll: answered, end: packer.told.into() }.put(&mut link.out);
        }
        if !link.out.is_empty() {
            link.flush().await?;
            spoke = Instant::now();
        }
        if is_caught_up && !pace.is_brisk(packer.tap.unpacker.bookmark().seq) {
            link.shrink();
            packer.shrink();
        }

        let has_passed_some = packer.told.seq < packer.tap.unpacker.bookmark().seq;
        let due = session
            .realm
            .align(spoke, if has_passed_some { PROGRESS.min(heartbeat) } else { heartbeat });
        tokio::select! {
            biased;
            error = session.until_reload() => return Err(error),
            is_open = link.receive() => if !is_open? { return Ok(()) },
            () = tokio::task::yield_now(), if !is_caught_up => {}
            () = news.changed(), if is_caught_up => {}
            () = sleep_until(due), if is_caught_up => {}
        }
        is_due = Instant::now() >= due;
    }
    drop(packer);
    link.finish().await;
    Ok(())
}

/// Whether a reader gets through so many messages that it should keep its buffers between them.
#[derive(Debug)]
struct Pace {
    since: Instant,
    from: Seq,
    was_brisk: bool,
}

impl Pace {
    const BRISK_PER_SECOND: u64 = 10_000;

    fn is_brisk(&mut self, seq: Seq) -> bool {
        let elapsed = self.since.elapsed().as_secs();
        let is_brisk = seq - self.from >= Self::BRISK_PER_SECOND * elapsed.max(1);
        if elapsed > 0 {
            *self = Self { since: Instant::now(), from: seq, was_brisk: is_brisk };
        }
        is_brisk || self.was_brisk
    }
}

/// Turns what a tap reads into packets.
#[derive(Debug)]
struct Packer {
    tap: Tap,
    guest: Arc<Guest>,
    /// How far the client has been told.
    told: Bookmark,
    /// Selected messages with consecutive numbers, which end at `told`.
    run: Batch,
    left: u64,
    /// Whether its last turn ran out of time.
    is_slow: bool,
}

impl Packer {
    /// Packs one turn's worth. Says whether that was all there is.
    fn pack(&mut self, out: &mut Vec<u8>) -> Result<bool> {
        let start = self.tap.position();
        let mut turn = Turn::new(TURN, self.tap.unpacker.selection());
        let is_caught_up = loop {
            if !self.pack_frame(out, &mut turn)? || self.tap.position() - start >= TURN_BYTES {
                break false;
            }
            match self.tap.refill()? {
                Some(Event::Gap(gap)) => {
                    Data::Gap(gap).put(out);
                    self.guest.report_lost(gap.count().unwrap_or(0));
                    self.told = self.tap.unpacker.bookmark();
                }
                Some(_) => break true,
                None => {}
            }
        };
        self.is_slow = turn.is_over();
        self.guest.report_seq(self.tap.unpacker.bookmark().seq);
        Ok(is_caught_up)
    }

    /// Packs the rest of the open frame, unless the turn or the limit ends first.
    fn pack_frame(&mut self, out: &mut Vec<u8>, turn: &mut Turn) -> Result<bool> {
        let has_room = |this: &Self, out: &[u8]| {
            this.left > 0 && ((out.len() + this.run.bytes()) as u64) < TURN_BYTES
        };
        while has_room(self, out) && self.tap.unpacker.advance_while(|| turn.admits_one()) {
            let message = self.tap.unpacker.message();
            if message.seq() != self.told.seq + 1 {
                end_run(&mut self.run, self.told.seq, self.told.guard, out);
            }
            self.run.push_copy(message)?;
            (self.told, self.left) = (message.bookmark(), self.left - 1);
        }
        let is_finished = has_room(self, out) && !turn.is_over();
        end_run(&mut self.run, self.told.seq, self.told.guard, out);
        Ok(is_finished)
    }

    fn shrink(&mut self) {
        self.run = Batch::new();
        self.tap.unpacker.shrink();
    }
}

fn end_run(run: &mut Batch, last: Seq, time: Time, out: &mut Vec<u8>) {
    if !run.is_empty() {
        Data::Frame { first: Seq::new(last.get() + 1 - run.len() as u64), time, body: run.body() }
            .put(out);
        run.clear();
    }
}
