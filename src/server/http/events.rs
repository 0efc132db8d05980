//! Reads a channel as server-sent events.
//!
//! Nothing is read from the ring until the connection asks for another piece. So a slow client
//! costs a bounded buffer, is lapped like any slow reader, and delays nobody.
//!
//! Each event's id is the bookmark after it. A client that comes back with the last id that it
//! has had goes on exactly there.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::reply::explain;
use crate::error::Result;
use crate::message::{Bookmark, Event, Gap, Selection, Seq, Start};
use crate::ring::Role;
use crate::server::blocking;
use crate::server::guests::Guest;
use crate::server::hosted::Hosted;
use crate::server::news::Listener;
use crate::server::session::Session;
use crate::server::tap::Tap;
use crate::server::turn::Turn;
use crate::text::{Formatter, escape, gap_json, put};

/// How much is read, or printed, before the socket and other connections get their turn.
const TURN_BYTES: usize = 256 << 10;
/// A turn also ends after this long, and the next is then taken where it holds up no worker.
const TURN: Duration = Duration::from_millis(2);
/// How soon a client hears that its bookmark has passed messages that it did not select.
const PROGRESS: Duration = Duration::from_secs(1);
/// The longest silence, which keeps proxies from giving up.
const HEARTBEAT: Duration = Duration::from_secs(5);
/// How soon a browser should come back.
const RETRY_MS: u32 = 1000;

/// Which stretch of the channel is wanted.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extent {
    pub start: Start,
    pub count: Option<u64>,
    /// If not, it ends where the channel ends now.
    pub follows: bool,
}

#[derive(Debug)]
pub(super) struct Events {
    session: Session,
    news: Listener,
    /// None once the last event has been given out.
    printer: Option<Box<Printer>>,
    spoke: Instant,
}

/// How a turn has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Standing {
    /// No turn has been taken yet.
    New,
    Behind,
    CaughtUp,
    Finished,
}

impl Events {
    pub async fn open(
        session: Session,
        channel: &str,
        selection: Selection,
        extent: Extent,
    ) -> Result<Self> {
        let channel = session.realm.channel(channel)?;
        let (description, news) = (selection.to_string(), Listener::new(&channel)?);
        let source = channel.clone();
        let (tap, next_seq) = blocking(move || {
            Ok((Tap::open(source.clone(), selection, extent.start)?, source.ring()?.next_seq()?))
        })
        .await?;
        let told = tap.unpacker.bookmark();
        let printer = Box::new(Printer {
            guest: channel.guests.admit(session.describe(Role::Reader, &description, told.seq)),
            channel,
            tap,
            formatter: Formatter::default(),
            out: Vec::new(),
            told,
            left: extent.count.unwrap_or(u64::MAX),
            until: if extent.follows { Seq::LIMIT } else { next_seq.previous() },
            standing: Standing::New,
            is_slow: false,
        });
        Ok(Self { session, news, printer: Some(printer), spoke: Instant::now() })
    }

    /// Some whole events, as soon as there are any. The last is `end` or `error`.
    pub async fn next_piece(&mut self) -> Option<Vec<u8>> {
        let printer = self.printer.take()?;
        Some(self.fill(printer).await.unwrap_or_else(|error| {
            let mut out = b"event: error\ndata: ".to_vec();
            escape::json(&mut out, &explain(&error));
            out.extend_from_slice(b"\n\n");
            out
        }))
    }

    /// A failure drops what its turn has printed, ids and all, so the client can resume before it.
    async fn fill(&mut self, mut printer: Box<Printer>) -> Result<Vec<u8>> {
        if printer.standing == Standing::New {
            put(&mut printer.out, format_args!("retry: {RETRY_MS}\n"));
            printer.print_progress();
            printer.standing = Standing::Behind;
        }
        while printer.out.is_empty() {
            let has_passed_some = printer.told.seq < printer.tap.unpacker.bookmark().seq;
            let silence = if has_passed_some { PROGRESS } else { HEARTBEAT };
            let due = self.session.realm.align(self.spoke, silence);
            self.wait(printer.standing, due).await?;
            printer = self.take_turn(printer).await?;
            if printer.out.is_empty() && Instant::now() >= due {
                printer.print_progress();
                printer.tap.unpacker.shrink();
            }
        }
        let piece = std::mem::take(&mut printer.out);
        self.spoke = Instant::now();
        self.printer = (printer.standing != Standing::Finished).then_some(printer);
        Ok(piece)
    }

    async fn wait(&mut self, standing: Standing, due: Instant) -> Result<()> {
        let is_caught_up = standing == Standing::CaughtUp;
        tokio::select! {
            biased;
            error = self.session.until_reload() => return Err(error),
            () = tokio::task::yield_now(), if !is_caught_up => {}
            () = self.news.changed(), if is_caught_up => {}
            () = sleep_until(due), if is_caught_up => {}
        }
        Ok(())
    }

    async fn take_turn(&mut self, mut printer: Box<Printer>) -> Result<Box<Printer>> {
        let is_costly = printer.is_slow || printer.tap.unpacker.selection().is_costly();
        if !is_costly && printer.tap.is_at_hand(2 * TURN_BYTES as u64) {
            return printer.print_turn().map(|()| printer);
        }
        let turns = &self.session.realm.costly_turns;
        let _permit = if is_costly { turns.acquire().await.ok() } else { None };
        blocking(move || printer.print_turn().map(|()| printer)).await
    }
}

/// Turns what a tap reads into events.
#[derive(Debug)]
struct Printer {
    tap: Tap,
    guest: Arc<Guest>,
    channel: Arc<Hosted>,
    formatter: Formatter,
    out: Vec<u8>,
    /// The last id that was printed.
    told: Bookmark,
    /// How many more messages are wanted, and the last number that is. That one ends a frame.
    left: u64,
    until: Seq,
    standing: Standing,
    /// Whether its last turn ran out of time.
    is_slow: bool,
}

impl Printer {
    fn print_turn(&mut self) -> Result<()> {
        let start = self.tap.position();
        let mut turn = Turn::new(TURN, self.tap.unpacker.selection());
        self.standing = loop {
            let is_frame_done = self.print_frame(&mut turn);
            if self.left == 0 || self.tap.unpacker.bookmark().seq >= self.until {
                self.print_end();
                break Standing::Finished;
            }
            if !is_frame_done || self.tap.position() - start >= TURN_BYTES as u64 {
                break Standing::Behind;
            }
            match self.tap.refill()? {
                Some(Event::Gap(gap)) => self.print_gap(gap),
                Some(_) => break Standing::CaughtUp,
                None => {}
            }
        };
        self.is_slow = turn.is_over();
        self.guest.report_seq(self.tap.unpacker.bookmark().seq);
        Ok(())
    }

    /// Prints the rest of the open frame, unless the turn or the count ends first.
    fn print_frame(&mut self, turn: &mut Turn) -> bool {
        let has_room = |this: &Self| this.left > 0 && this.out.len() < TURN_BYTES;
        while has_room(self) && self.tap.unpacker.advance_while(|| turn.admits_one()) {
            let (message, out) = (self.tap.unpacker.message(), &mut self.out);
            out.extend_from_slice(b"event: message\nid: ");
            self.formatter.bookmark(out, message);
            out.extend_from_slice(b"\ndata: ");
            self.formatter.json(out, message);
            out.extend_from_slice(b"\n\n");
            (self.told, self.left) = (message.bookmark(), self.left - 1);
        }
        has_room(self) && !turn.is_over()
    }

    fn print_gap(&mut self, gap: Gap) {
        self.guest.report_lost(gap.count().unwrap_or(0));
        self.channel.roster.count_gap(gap);
        self.print_event("gap", |out| gap_json(out, gap));
    }

    fn print_end(&mut self) {
        let end = json!({ "bookmark": self.tap.unpacker.bookmark() });
        self.print_event("end", |out| escape::json(out, &end));
    }

    fn print_event(&mut self, name: &str, data: impl FnOnce(&mut Vec<u8>)) {
        self.told = self.tap.unpacker.bookmark();
        put(&mut self.out, format_args!("event: {name}\nid: {}\ndata: ", self.told));
        data(&mut self.out);
        self.out.extend_from_slice(b"\n\n");
    }

    /// With no data, a browser notes the id and tells its page nothing.
    fn print_progress(&mut self) {
        self.told = self.tap.unpacker.bookmark();
        put(&mut self.out, format_args!("id: {}\n\n", self.told));
    }
}
