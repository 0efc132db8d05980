//! Reads a channel as server-sent events.
//!
//! Each event's id is the bookmark after it. A client that comes back with the last id that it
//! has had goes on exactly there.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::reply::explain;
use crate::error::Result;
use crate::message::{Bookmark, Gap, Message, Selection, Seq, Start};
use crate::ring::Role;
use crate::server::blocking;
use crate::server::guests::Guest;
use crate::server::news::Listener;
use crate::server::pump::{Pack, Pump};
use crate::server::session::Session;
use crate::server::tap::Tap;
use crate::text::{Formatter, escape, gap_json, put};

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
    /// If not, it ends once it has passed what the channel holds now.
    pub follows: bool,
}

#[derive(Debug)]
pub(super) struct Events {
    session: Session,
    news: Listener,
    guest: Arc<Guest>,
    /// None once the last event has been printed.
    pump: Option<Box<Pump<Printer>>>,
    /// Whole events that have yet to be given out.
    out: Vec<u8>,
    /// It ends with the turn that reaches this number.
    until: Seq,
    is_caught_up: bool,
    spoke: Instant,
}

impl Events {
    pub async fn open(
        session: Session,
        channel: &str,
        selection: Selection,
        Extent { start, count, follows }: Extent,
    ) -> Result<Self> {
        let channel = session.realm.channel(channel)?;
        let (description, news) = (selection.to_string(), Listener::new(&channel)?);
        let source = channel.clone();
        let (tap, next_seq) = blocking(move || {
            Ok((Tap::open(source.clone(), selection, start)?, source.ring()?.next_seq()?))
        })
        .await?;
        let told = tap.unpacker.bookmark();
        let guest = channel.guests.admit(session.describe(Role::Reader, &description, told.seq));
        let (formatter, left) = (Formatter::default(), count.unwrap_or(u64::MAX));
        let printer = Printer { guest: guest.clone(), formatter, told, left };
        let pump = Pump::new(tap, printer, session.share().clone());
        Ok(Self {
            session,
            news,
            guest,
            pump: Some(pump),
            out: format!("retry: {RETRY_MS}\nid: {told}\n\n").into(),
            until: if follows { Seq::LIMIT } else { next_seq.previous() },
            is_caught_up: false,
            spoke: Instant::now(),
        })
    }

    /// Some whole events, as soon as there are any. The last is `end` or `error`.
    pub async fn next_piece(&mut self) -> Option<Vec<u8>> {
        while self.out.is_empty() {
            let pump = self.pump.take()?;
            self.pump = self.advance(pump).await.unwrap_or_else(|error| {
                self.out.extend_from_slice(b"event: error\ndata: ");
                escape::json(&mut self.out, &explain(&error));
                self.out.extend_from_slice(b"\n\n");
                None
            });
        }
        self.spoke = Instant::now();
        Some(std::mem::take(&mut self.out))
    }

    /// Waits until a turn is worth taking, and takes it. Gives the pump back unless that was the last.
    async fn advance(
        &mut self,
        mut pump: Box<Pump<Printer>>,
    ) -> Result<Option<Box<Pump<Printer>>>> {
        let has_passed_some = pump.packer.told.seq < pump.bookmark().seq;
        let silence = if has_passed_some { PROGRESS } else { HEARTBEAT };
        let due = self.session.realm.align(self.spoke, silence);
        tokio::select! {
            biased;
            error = self.session.until_reload() => return Err(error),
            () = tokio::task::yield_now(), if !self.is_caught_up => {}
            () = self.news.changed(), if self.is_caught_up => {}
            () = sleep_until(due), if self.is_caught_up => {}
        }
        (pump, self.is_caught_up) = pump.take_turn(&self.session.realm, &mut self.out).await?;
        let bookmark = pump.bookmark();
        self.guest.report_seq(bookmark.seq);
        if pump.packer.left == 0 || bookmark.seq >= self.until {
            let end = json!({ "bookmark": bookmark });
            print_event(&mut self.out, "end", bookmark, |out| escape::json(out, &end));
            return Ok(None);
        }
        if self.out.is_empty() && Instant::now() >= due {
            // With no data, a browser notes the id and tells its page nothing.
            put(&mut self.out, format_args!("id: {bookmark}\n\n"));
            pump.packer.told = bookmark;
        }
        if self.is_caught_up {
            pump.rest();
        }
        Ok(Some(pump))
    }
}

/// Turns messages and gaps into events.
#[derive(Debug)]
struct Printer {
    guest: Arc<Guest>,
    formatter: Formatter,
    /// The last id that was printed.
    told: Bookmark,
    /// How many more messages are wanted.
    left: u64,
}

impl Pack for Printer {
    #[inline]
    fn message(&mut self, message: Message<'_>, out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(b"event: message\nid: ");
        self.formatter.bookmark(out, message);
        out.extend_from_slice(b"\ndata: ");
        self.formatter.json(out, message);
        out.extend_from_slice(b"\n\n");
        (self.told, self.left) = (message.bookmark(), self.left - 1);
        Ok(())
    }

    fn gap(&mut self, gap: Gap, out: &mut Vec<u8>) {
        self.guest.report_lost(gap.count().unwrap_or(0));
        self.told = Bookmark::unguarded(self.told.ring, gap.last);
        print_event(out, "gap", self.told, |out| gap_json(out, gap));
    }

    fn has_room(&self, room_bytes: usize) -> bool {
        self.left > 0 && room_bytes > 0
    }
}

fn print_event(out: &mut Vec<u8>, name: &str, id: Bookmark, data: impl FnOnce(&mut Vec<u8>)) {
    put(out, format_args!("event: {name}\nid: {id}\ndata: "));
    data(out);
    out.extend_from_slice(b"\n\n");
}
