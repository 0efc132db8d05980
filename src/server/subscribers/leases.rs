//! Leasing messages to workers, and settling them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::letters::Cause;
use super::round::Books;
use super::store::{Ending, Parked};
use super::subscriber::{Flight, Subscriber};
use crate::error::Result;
use crate::message::{Event, Gap, GapReason, Message, Selection, Seq, Start, Taken, Time, Window};
use crate::server::tap::Tap;
use crate::wire::{MAX_IN_FLIGHT, Runs, Verdict};

/// A take ends at this size, which leaves room in a packet for the largest message after it.
const TAKE_BYTES: usize = 2 << 20;
/// The memory that one subscriber's messages in flight may take.
const MAX_IN_FLIGHT_BYTES: usize = 256 << 20;
pub const MAX_GAPS: usize = 1000;
/// Leases are looked through at most this often.
const LEASE_GRAIN: Duration = Duration::from_millis(20);

pub fn has_room(taken: &Taken, most: usize) -> bool {
    taken.len() < most && taken.batch.bytes() < TAKE_BYTES
}

/// Why messages come back unfinished.
#[derive(Clone, Copy, Debug)]
enum Return<'a> {
    Untried,
    /// Through no fault of theirs, so they need no backoff.
    Interrupted(&'a str),
    Failed(&'a str),
    Rejected(&'a str),
}

impl Subscriber {
    pub fn take(
        &mut self,
        books: &mut Books<'_, '_>,
        worker: u64,
        most: usize,
    ) -> Result<Arc<Taken>> {
        let in_use = self.sources.iter().filter(|source| Arc::strong_count(source) > 1);
        let held: usize = in_use.map(|source| source.batch.bytes()).sum();
        let most = if held < MAX_IN_FLIGHT_BYTES {
            most.min(MAX_IN_FLIGHT - self.flights.len())
        } else {
            0
        };

        let (mut taken, mut windows) =
            (self.recycle().unwrap_or_else(|| Taken::new(books.ring)), Vec::new());
        while self.record.parked > 0 && has_room(&taken, most) {
            let Some((seq, window)) =
                books.tables.schedule(self.id, Time::default()..=books.now)?.next().transpose()?
            else {
                break;
            };
            if window.expires <= books.now {
                self.expire_parked(books, seq)?;
                continue;
            }
            let tries = books.tables.unschedule(self.id, seq)?.map_or(0, |parked| parked.tries);
            books.tables.copy_into(&mut taken, seq, tries.saturating_add(1))?;
            windows.push(window);
        }
        let parked = taken.len();
        self.advance(books, |message| {
            if !has_room(&taken, most) {
                return Ok(false);
            }
            windows.push(message.delivery().window(message.time()));
            taken.push(message, 1).map(|()| true)
        })?;
        if self.gaps_out.is_none() {
            taken.gaps = books
                .tables
                .unreported(self.id, Seq::default())?
                .take(MAX_GAPS)
                .collect::<Result<_>>()?;
            self.gaps_out = Some((worker, taken.gaps.clone())).filter(|(_, gaps)| !gaps.is_empty());
        }

        let (source, lease_end) =
            (Arc::new(taken), Instant::now() + Duration::from_millis(self.record.ack_wait_ms));
        for (index, ((seq, run), Window { due, expires })) in
            source.places().zip(windows).enumerate()
        {
            let flight = Flight {
                worker,
                lease_end,
                tries: run.tries,
                due,
                expires,
                is_parked: index < parked,
                source: source.clone(),
            };
            self.flights.insert(seq, flight);
        }
        if !source.batch.is_empty() {
            self.sources.push(source.clone());
            self.expect_lease_end(lease_end);
            self.is_changed = true;
        }
        Ok(source)
    }

    /// Frees the takes that are all settled, but for one, which it returns empty. Fresh memory for
    /// each take would cost more in page faults than the take itself.
    pub fn recycle(&mut self) -> Option<Taken> {
        let settled = self.sources.extract_if(.., |source| Arc::strong_count(source) == 1).last();
        let mut taken = Arc::into_inner(settled?)?;
        taken.batch.clear();
        taken.runs.clear();
        taken.gaps.clear();
        Some(taken)
    }

    /// Applies a worker's verdict, and returns the messages for which it came too late.
    pub fn settle(
        &mut self,
        books: &mut Books<'_, '_>,
        worker: u64,
        seqs: &Runs,
        verdict: &Verdict,
    ) -> Result<Runs> {
        // Workers that found the limit on messages in flight reached may go on.
        self.has_news |= !self.record.is_level || self.record.parked > 0;
        let (mut too_late, mut leased) = (Runs::default(), Vec::new());
        for seq in seqs.iter() {
            if *verdict == Verdict::Ack {
                if !self.ack(books, seq)? {
                    too_late.push(seq);
                }
            } else if self.flights.get(&seq).is_some_and(|flight| flight.worker == worker) {
                leased.push(seq);
            } else {
                too_late.push(seq);
            }
        }
        match verdict {
            Verdict::Ack => {}
            Verdict::Retry(reason) => self.give_back(books, leased, Return::Failed(reason))?,
            Verdict::Reject(reason) => self.give_back(books, leased, Return::Rejected(reason))?,
            Verdict::Release => self.give_back(books, leased, Return::Untried)?,
            Verdict::Extend(millis) => {
                let lease_end = Instant::now() + Duration::from_millis(*millis);
                for seq in leased {
                    self.flights.entry(seq).and_modify(|flight| flight.lease_end = lease_end);
                }
                self.expect_lease_end(lease_end);
            }
        }
        Ok(too_late)
    }

    /// The work is done, whoever has the lease now. Says whether the message is done too.
    fn ack(&mut self, books: &mut Books<'_, '_>, seq: Seq) -> Result<bool> {
        if let Some(flight) = self.flights.remove(&seq) {
            return self.finish(books, seq, flight.is_parked).map(|()| true);
        }
        match (books.tables.parked(self.id, seq)?, books.tables.ending(self.id, seq)?) {
            (Some(parked), _) if parked.tries > 0 => self.finish(books, seq, true).map(|()| true),
            (Some(_), _) => Ok(false),
            (None, Some(ending)) => Ok(ending == Ending::Done),
            (None, None) => Ok(seq <= self.cursor(books.scouted)),
        }
    }

    /// The worker has been heard from, so the gaps that it was given have arrived.
    pub fn hear_from(&mut self, books: &mut Books<'_, '_>, worker: u64) -> Result<()> {
        if let Some((_, gaps)) = self.gaps_out.take_if(|(holder, _)| *holder == worker) {
            gaps.into_iter().try_for_each(|gap| books.tables.remove_unreported(self.id, gap))?;
            (self.is_changed, self.has_news) = (true, true);
        }
        Ok(())
    }

    /// Takes back all that a worker has. `is_blamed` unless it was the server that ended the line.
    pub fn dismiss(
        &mut self,
        books: &mut Books<'_, '_>,
        worker: u64,
        is_blamed: bool,
    ) -> Result<()> {
        self.has_news |= self.gaps_out.take_if(|(holder, _)| *holder == worker).is_some();
        let leased = self
            .flights
            .iter()
            .filter(|(_, flight)| flight.worker == worker)
            .map(|(seq, _)| *seq)
            .collect();
        let why = if is_blamed {
            Return::Failed("its worker disconnected")
        } else {
            Return::Interrupted("the server reloaded")
        };
        self.give_back(books, leased, why)
    }

    pub fn end_leases(&mut self, books: &mut Books<'_, '_>) -> Result<()> {
        let now = Instant::now();
        if self.next_lease_end.is_some_and(|end| end <= now) {
            let ended = self
                .flights
                .iter()
                .filter(|(_, flight)| flight.lease_end <= now)
                .map(|(seq, _)| *seq)
                .collect();
            self.give_back(books, ended, Return::Failed("its lease ran out"))?;
            self.next_lease_end =
                self.flights.values().map(|flight| flight.lease_end.max(now + LEASE_GRAIN)).min();
        }
        Ok(())
    }

    /// Brings the record up to date with what is in flight.
    pub fn note_flights(&mut self) {
        self.record.in_flight.clear();
        for (seq, flight) in &self.flights {
            self.record.in_flight.entry(flight.tries).or_default().push(*seq);
        }
    }

    /// After a restart: takes back what the record says was in flight, if it is still there.
    pub fn recover_flights(&mut self, books: &mut Books<'_, '_>) -> Result<()> {
        let why = Return::Interrupted("the server restarted");
        let stored = std::mem::take(&mut self.record.in_flight);
        let in_order: BTreeMap<_, _> = stored
            .iter()
            .flat_map(|(tries, seqs)| seqs.iter().take(MAX_IN_FLIGHT).map(|seq| (seq, *tries)))
            .collect();
        let mut tap = Tap::open(books.channel.clone(), Selection::all(), Start::Now)?;
        let mut gaps = Vec::<Gap>::new();
        for (seq, tries) in in_order {
            self.is_changed = true;
            if let Some(parked) = books.tables.parked(self.id, seq)? {
                let mut copy = Taken::new(books.ring);
                books.tables.copy_into(&mut copy, seq, tries)?;
                copy.messages().try_for_each(|(message, _)| {
                    self.take_back(books, message, tries, parked.window.expires, why)
                })?;
                continue;
            }
            let reason = match tap.fetch(seq)? {
                Event::Message(message) => {
                    let expires = message.delivery().window(message.time()).expires;
                    self.take_back(books, message, tries, expires, why)?;
                    continue;
                }
                Event::Gap(gap) => gap.reason,
                Event::Idle => GapReason::Damaged,
            };
            // A power cut's gap has no count, and these messages are known to have existed.
            let reason = if reason == GapReason::PowerCut { GapReason::Damaged } else { reason };
            match gaps.last_mut() {
                Some(gap) if (gap.last + 1, gap.reason) == (seq, reason) => gap.last = seq,
                _ => gaps.push(Gap { first: seq, last: seq, reason }),
            }
        }
        gaps.into_iter().try_for_each(|gap| self.lose(books, gap))
    }

    fn expect_lease_end(&mut self, end: Instant) {
        self.next_lease_end = Some(self.next_lease_end.map_or(end, |next| next.min(end)));
    }

    /// Ends these leases. Each take that they went out in is read through once.
    fn give_back(
        &mut self,
        books: &mut Books<'_, '_>,
        seqs: Vec<Seq>,
        why: Return<'_>,
    ) -> Result<()> {
        let mut ended: BTreeMap<_, _> =
            seqs.into_iter().filter_map(|seq| self.flights.remove_entry(&seq)).collect();
        while let Some((_, first)) = ended.first_key_value() {
            let source = first.source.clone();
            for (message, _) in source.messages() {
                if let Some(flight) = ended.remove(&message.seq()) {
                    self.take_back(books, message, flight.tries, flight.expires, why)?;
                }
            }
        }
        Ok(())
    }

    fn take_back(
        &mut self,
        books: &mut Books<'_, '_>,
        message: Message<'_>,
        tries: u32,
        expires: Time,
        why: Return<'_>,
    ) -> Result<()> {
        self.has_news |= !self.record.is_level;
        let (tries, pause) = match why {
            Return::Untried => (tries - 1, Duration::ZERO),
            Return::Rejected(reason) => {
                return self.bury(books, message, tries, Cause::Rejected, reason);
            }
            Return::Interrupted(reason) | Return::Failed(reason)
                if tries >= self.record.max_tries =>
            {
                return self.bury(books, message, tries, Cause::MaxTries, reason);
            }
            Return::Interrupted(_) => (tries, Duration::ZERO),
            Return::Failed(_) => (tries, self.record.backoff(tries)),
        };
        self.park(
            books,
            message,
            Parked { window: Window { due: books.now + pause, expires }, tries },
        )
    }
}
