//! One subscriber's state, and the ways in which a message ends for it or is set aside.
//!
//! Every message up to the cursor is in flight, parked, or ended, or else it is done or was not
//! for this subscriber. A message after the cursor waits in the ring, unless it is parked or ended.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::letters::Cause;
use super::round::Books;
use super::store::{Ending, Parked};
use crate::error::{Result, error};
use crate::message::{Gap, Message, Selection, SelectionSource, Seq, Taken, Time};
use crate::server::tap::Tap;
use crate::wire::{LONGEST_SPAN_MS, Runs, SubscriberOptions, check_lease};

const LONGEST_BACKOFF: Duration = Duration::from_secs(15 * 60);
/// How many messages a channel sets aside, for all its subscribers together.
const MAX_PARKED: u64 = 20_000_000;
/// How many endings a subscriber remembers. Older outcomes are forgotten, and stay counted.
const MAX_ENDINGS: u64 = 1_000_000;

/// What is stored of a subscriber, apart from its rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    pub selection: SelectionSource,
    pub ack_wait_ms: u64,
    pub backoff_ms: u64,
    pub max_tries: u32,
    /// The last message before its start.
    pub before_start: Seq,
    pub cursor: Seq,
    /// Nothing waits for it in the ring, so its cursor moves with the scout, and is not stored anew.
    pub is_level: bool,
    /// The messages in flight, by their count of tries.
    pub in_flight: BTreeMap<u32, Runs>,
    /// No message that it waits for expires before this.
    pub next_expiry: Option<Time>,
    pub done: u64,
    pub failed: u64,
    pub expired: u64,
    pub lost: u64,
    /// How many of its messages are parked, and how many endings it has.
    pub parked: u64,
    pub endings: u64,
    /// Endings up to here may have been dropped.
    pub forgotten_until: Seq,
}

impl Record {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ack_wait_ms: 30_000,
            backoff_ms: 1000,
            max_tries: 10,
            ..Self::default()
        }
    }

    /// Takes over what is set in `options`, or changes nothing if any of that is invalid.
    pub fn configure(&mut self, options: &SubscriberOptions) -> Result<()> {
        let ack_wait_ms = options.ack_wait_ms.unwrap_or(self.ack_wait_ms);
        let backoff_ms = options.backoff_ms.unwrap_or(self.backoff_ms);
        let max_tries = options.max_tries.unwrap_or(self.max_tries);
        check_lease(ack_wait_ms)?;
        if backoff_ms > LONGEST_SPAN_MS {
            return Err(error!(
                InvalidInput,
                "invalid backoff of {backoff_ms} ms: it may be up to a day"
            ));
        }
        if max_tries == 0 {
            return Err(error!(
                InvalidInput,
                "invalid number of tries 0: a message needs at least one"
            ));
        }
        (self.ack_wait_ms, self.backoff_ms, self.max_tries) = (ack_wait_ms, backoff_ms, max_tries);
        self.selection = options.selection.clone().unwrap_or_else(|| self.selection.clone());
        Ok(())
    }

    /// The pause after this many tries.
    pub fn backoff(&self, tries: u32) -> Duration {
        let first = Duration::from_millis(self.backoff_ms);
        (first * (1 << tries.saturating_sub(1).min(24))).min(LONGEST_BACKOFF.max(first))
    }
}

/// A message that a worker has.
#[derive(Clone, Debug)]
pub struct Flight {
    pub worker: u64,
    pub lease_end: Instant,
    pub tries: u32,
    pub due: Time,
    pub expires: Time,
    pub is_parked: bool,
    /// The take that it went out in, from which it is set aside even if the ring has lost it.
    pub source: Arc<Taken>,
}

#[derive(Debug)]
pub struct Subscriber {
    pub id: u64,
    pub record: Record,
    /// The record differs from the stored one, or rows have changed.
    pub is_changed: bool,
    pub selection: Selection,
    /// Reads the ring at the cursor, and whether it is on the message just after it.
    pub tap: Option<(Box<Tap>, bool)>,
    pub flights: BTreeMap<Seq, Flight>,
    /// The takes that have a message in flight, or had until lately.
    pub sources: Vec<Arc<Taken>>,
    /// No lease ends before this, and no parked message that is not due yet is due before that.
    pub next_lease_end: Option<Instant>,
    pub next_due: Option<Time>,
    /// The worker that was last given gaps, until it is heard from again.
    pub gaps_out: Option<(u64, Vec<Gap>)>,
    /// Wakes its workers, once the round is over, if there may be something new to take.
    pub bell: watch::Sender<()>,
    pub has_news: bool,
}

impl Subscriber {
    pub fn new(id: u64, record: Record, selection: Selection) -> Self {
        Self {
            id,
            record,
            is_changed: false,
            selection,
            tap: None,
            flights: BTreeMap::new(),
            sources: Vec::new(),
            next_lease_end: None,
            next_due: Some(Time::default()),
            gaps_out: None,
            bell: watch::Sender::new(()),
            has_news: false,
        }
    }

    pub fn wants(&self, message: Message<'_>) -> bool {
        message.delivery().is_for(&self.record.name)
            && self.selection.selects_type(message.type_name())
            && self.selection.selects_properties(message.properties())
    }

    /// The last message that it has looked at.
    pub fn cursor(&self, scouted: Seq) -> Seq {
        if self.record.is_level { self.record.cursor.max(scouted) } else { self.record.cursor }
    }

    /// The oldest message that a ring which waits must keep for it.
    pub fn oldest_needed(&self, scouted: Seq) -> Seq {
        let in_flight = self.flights.iter().find(|(_, flight)| !flight.is_parked);
        let next = self.cursor(scouted).min(scouted) + 1;
        in_flight.map_or(next, |(&seq, _)| seq.min(next))
    }

    /// Whether the message is parked or ended, and so none of the cursor's business.
    pub fn knows(&self, books: &Books<'_, '_>, seq: Seq) -> Result<bool> {
        Ok(books.tables.parked(self.id, seq)?.is_some()
            || books.tables.ending(self.id, seq)?.is_some())
    }

    /// Sets a message aside, or makes it a dead letter if there is no room.
    pub fn park(
        &mut self,
        books: &mut Books<'_, '_>,
        message: Message<'_>,
        parked: Parked,
    ) -> Result<()> {
        if books.tables.parked_count()? >= MAX_PARKED
            && books.tables.parked(self.id, message.seq())?.is_none()
        {
            let detail =
                format!("the channel has {MAX_PARKED} messages set aside, which is the limit");
            return self.bury(books, message, parked.tries, Cause::NoRoom, &detail);
        }
        self.record.parked += u64::from(books.tables.park(self.id, message, parked)?);
        self.next_due = Some(self.next_due.unwrap_or(Time::NEVER).min(parked.window.due));
        self.expect_expiry(parked.window.expires);
        self.is_changed = true;
        Ok(())
    }

    pub fn expect_expiry(&mut self, expires: Time) {
        if expires < self.record.next_expiry.unwrap_or(Time::NEVER) {
            (self.record.next_expiry, self.is_changed) = (Some(expires), true);
        }
    }

    /// Counts a message as done. It needs an ending only if the cursor has yet to pass it.
    pub fn finish(&mut self, books: &mut Books<'_, '_>, seq: Seq, is_parked: bool) -> Result<()> {
        (self.record.done, self.is_changed) = (self.record.done + 1, true);
        if is_parked {
            self.unpark(books, seq)?;
            if seq > self.cursor(books.scouted) {
                self.end(books, seq..=seq, Ending::Done)?;
            }
        }
        Ok(())
    }

    /// Ends a message as a dead letter.
    pub fn bury(
        &mut self,
        books: &mut Books<'_, '_>,
        message: Message<'_>,
        tries: u32,
        cause: Cause,
        detail: &str,
    ) -> Result<()> {
        books.post_letter(&self.record.name, message, tries, cause, detail)?;
        let (count, ending) = match cause {
            Cause::Expired => (&mut self.record.expired, Ending::Expired),
            _ => (&mut self.record.failed, Ending::Failed),
        };
        *count += 1;
        self.unpark(books, message.seq())?;
        self.end(books, message.seq()..=message.seq(), ending)
    }

    /// Makes a dead letter of a parked message that has expired.
    pub fn expire_parked(&mut self, books: &mut Books<'_, '_>, seq: Seq) -> Result<()> {
        let (tries, mut copy) = (
            books.tables.parked(self.id, seq)?.map_or(0, |parked| parked.tries),
            Taken::new(books.ring),
        );
        books.tables.copy_into(&mut copy, seq, tries)?;
        copy.messages()
            .try_for_each(|(message, _)| self.bury(books, message, tries, Cause::Expired, ""))
    }

    /// Records as lost those messages of a gap that were not set aside or ended in time.
    pub fn lose(&mut self, books: &mut Books<'_, '_>, gap: Gap) -> Result<()> {
        let mut first = gap.first;
        while first <= gap.last {
            let parked = books.tables.first_parked(self.id, first..=gap.last)?.map(|seq| seq..=seq);
            let ended = books.tables.ending_from(self.id, first)?.map(|(seqs, _)| seqs);
            let known = parked.into_iter().chain(ended).min_by_key(|seqs| *seqs.start());
            let known = known.unwrap_or(gap.last + 1..=gap.last);
            if *known.start() > first {
                let lost = Gap { first, last: known.start().previous().min(gap.last), ..gap };
                self.record.lost = self.record.lost.saturating_add(lost.count().unwrap_or(0));
                books.tables.add_unreported(self.id, lost)?;
                self.end(books, lost.first..=lost.last, Ending::Lost)?;
                self.has_news = true;
            }
            first = *known.end() + 1;
        }
        Ok(())
    }

    fn unpark(&mut self, books: &mut Books<'_, '_>, seq: Seq) -> Result<()> {
        self.record.parked -= u64::from(books.tables.unpark(self.id, seq)?);
        Ok(())
    }

    fn end(
        &mut self,
        books: &mut Books<'_, '_>,
        seqs: RangeInclusive<Seq>,
        ending: Ending,
    ) -> Result<()> {
        books.tables.end(self.id, seqs, ending)?;
        (self.record.endings, self.is_changed) = (self.record.endings + 1, true);
        // One after the cursor must stay, or the cursor would take its message for new.
        while self.record.endings > MAX_ENDINGS
            && let Some((oldest, _)) = books.tables.ending_from(self.id, Seq::default())?
            && *oldest.end() <= self.cursor(books.scouted)
        {
            books.tables.remove_ending(self.id, *oldest.end())?;
            self.record.endings -= 1;
            self.record.forgotten_until = self.record.forgotten_until.max(*oldest.end());
        }
        Ok(())
    }
}
