//! Serves a reader that cannot map the ring.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::blocking;
use super::guests::Guest;
use super::link::Link;
use super::news::Listener;
use super::pump::{Pack, Pump};
use super::session::Session;
use super::tap::Tap;
use crate::error::{Result, error};
use crate::message::{Batch, Bookmark, Gap, Message, Selection, Seq, Start};
use crate::ring::Role;
use crate::wire::Data;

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
    let left = order.limit.unwrap_or(u64::MAX);
    let packer =
        Packer { guest: guest.clone(), told, run: Batch::new(), longest_run_bytes: 0, left };
    let mut pump = Pump::new(tap, packer, session.share().clone());
    drop(description);
    link.packets.set_limit(MAX_PACKET_BYTES);
    link.reply(&told).await?;

    let (mut asked, mut answered, mut spoke) = (0, 0, Instant::now());
    let mut is_due = false;
    while pump.packer.left > 0 {
        while let Some((tag, content)) = link.packets.take()? {
            match Data::parse(tag, content)? {
                Data::Poll { poll } => asked = poll,
                _ => return Err(error!(Protocol, "a reader may send nothing but polls")),
            }
        }
        let is_caught_up;
        (pump, is_caught_up) = pump.take_turn(&session.realm, &mut link.out).await?;
        guest.report_seq(pump.bookmark().seq);
        let was_quiet = link.out.is_empty();
        if is_caught_up && asked != answered || is_due && was_quiet {
            answered = if is_caught_up { asked } else { answered };
            pump.packer.told = pump.bookmark();
            Data::Progress { poll: answered, end: pump.packer.told.into() }.put(&mut link.out);
        }
        if !link.out.is_empty() {
            link.flush().await?;
            spoke = Instant::now();
        }
        if is_caught_up && pump.rest() {
            link.shrink();
        }

        let has_passed_some = pump.packer.told.seq < pump.bookmark().seq;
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
    drop(pump);
    link.finish().await;
    Ok(())
}

/// Turns messages into packets.
#[derive(Debug)]
struct Packer {
    guest: Arc<Guest>,
    /// How far the client has been told.
    told: Bookmark,
    /// Selected messages with consecutive numbers, which end at `told`.
    run: Batch,
    longest_run_bytes: usize,
    left: u64,
}

impl Pack for Packer {
    fn message(&mut self, message: Message<'_>, out: &mut Vec<u8>) -> Result<()> {
        if message.seq() != self.told.seq + 1 {
            self.end_run(out);
        }
        self.run.push_copy(message)?;
        (self.told, self.left) = (message.bookmark(), self.left - 1);
        Ok(())
    }

    fn gap(&mut self, gap: Gap, out: &mut Vec<u8>) {
        Data::Gap(gap).put(out);
        self.guest.report_lost(gap.count().unwrap_or(0));
        self.told = Bookmark::unguarded(self.told.ring, gap.last);
    }

    fn has_room(&self, room_bytes: usize) -> bool {
        self.left > 0 && self.run.bytes() < room_bytes
    }

    fn end_run(&mut self, out: &mut Vec<u8>) {
        if !self.run.is_empty() {
            let first = Seq::new(self.told.seq.get() + 1 - self.run.len() as u64);
            Data::Frame { first, time: self.told.guard, body: self.run.body() }.put(out);
            self.longest_run_bytes = self.longest_run_bytes.max(self.run.bytes());
            self.run.clear();
        }
    }

    fn held_bytes(&self) -> usize {
        self.longest_run_bytes
    }

    fn shrink(&mut self) {
        (self.run, self.longest_run_bytes) = (Batch::new(), 0);
    }
}
