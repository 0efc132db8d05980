//! Looking at a subscriber without taking from it: browsing, one message's status, and its counts.

use std::sync::Arc;

use serde::Serialize;

use super::leases::{MAX_GAPS, has_room};
use super::round::Books;
use super::store::Ending;
use super::subscriber::Subscriber;
use crate::error::{Result, error};
use crate::message::{Event, Selection, Seq, Start, Taken, Time};
use crate::ring::WhenFull;
use crate::server::backlog::Question;
use crate::server::hosted::Hosted;
use crate::server::tap::Tap;
use crate::wire::{MessageState, MessageStatus, SubscriberInfo, millis};

impl Subscriber {
    /// What could be taken now, after `after`, in the order of numbers.
    pub fn browse(&mut self, books: &mut Books<'_, '_>, after: Seq, most: usize) -> Result<Taken> {
        self.catch_up(books)?;
        let mut due = Vec::new();
        for row in books.tables.all_parked(self.id, after + 1..=Seq::LIMIT)? {
            let (seq, parked) = row?;
            if due.len() == most {
                break;
            }
            if (parked.window.due..parked.window.expires).contains(&books.now)
                && !self.flights.contains_key(&seq)
            {
                due.push((seq, parked.tries));
            }
        }
        let (mut taken, mut due) = (Taken::new(books.ring), due.into_iter().peekable());
        let mut add_parked_before =
            |books: &Books<'_, '_>, taken: &mut Taken, end: Seq| -> Result<()> {
                while let Some((seq, tries)) =
                    due.next_if(|(seq, _)| *seq < end && has_room(taken, most))
                {
                    books.tables.copy_into(taken, seq, tries)?;
                }
                Ok(())
            };
        if let Some(start) = self.waiting_after(books.scouted, after) {
            self.look_ahead(books, start, |this, books, message| {
                add_parked_before(books, &mut taken, message.seq())?;
                let window = message.delivery().window(message.time());
                let is_waiting = window.due == message.time() && window.expires > books.now;
                if is_waiting
                    && has_room(&taken, most)
                    && (window.expires == Time::NEVER || !this.knows(books, message.seq())?)
                {
                    taken.push(message, 0)?;
                }
                Ok(has_room(&taken, most))
            })?;
        }
        add_parked_before(books, &mut taken, Seq::LIMIT)?;
        // A gap beyond the last message would make the next browse skip what lies between.
        let end = taken.seqs().last().unwrap_or(Seq::LIMIT);
        let gaps = books.tables.unreported(self.id, after + 1)?.take(MAX_GAPS);
        taken.gaps = gaps
            .filter(|gap| gap.as_ref().map_or(true, |gap| gap.first < end))
            .collect::<Result<_>>()?;
        Ok(taken)
    }

    pub fn status(&mut self, books: &mut Books<'_, '_>, seq: Seq) -> Result<MessageStatus> {
        if !(Seq::FIRST..=books.scouted).contains(&seq) {
            return Err(error!(
                NotFound,
                "there is no message {seq}: the newest is {}", books.scouted
            ));
        }
        self.catch_up(books)?;
        let settled = |state| Ok(MessageStatus { state, tries: None, due: None });
        let unsettled = |state, tries, due| Ok(MessageStatus { state, tries: Some(tries), due });
        if let Some(flight) = self.flights.get(&seq) {
            return unsettled(MessageState::InFlight, flight.tries, None);
        }
        match (books.tables.parked(self.id, seq)?, books.tables.ending(self.id, seq)?) {
            (Some(parked), _) if parked.window.expires <= books.now => {
                return settled(MessageState::Expired);
            }
            (Some(parked), _) if parked.window.due > books.now => {
                return unsettled(MessageState::Delayed, parked.tries, Some(parked.window.due));
            }
            (Some(parked), _) => return unsettled(MessageState::Waiting, parked.tries, None),
            (None, Some(Ending::Done)) => return settled(MessageState::Done),
            (None, Some(Ending::Failed)) => return settled(MessageState::Failed),
            (None, Some(Ending::Expired)) => return settled(MessageState::Expired),
            (None, Some(Ending::Lost)) => return settled(MessageState::Overwritten),
            (None, None) => {}
        }
        let (is_passed, is_early) =
            (seq <= self.cursor(books.scouted), seq <= self.record.before_start);
        let mut tap = Tap::open(books.channel.clone(), Selection::all(), Start::Now)?;
        match tap.fetch(seq)? {
            Event::Message(message)
                if !self.wants(message)
                    || is_early && !message.delivery().names(&self.record.name) =>
            {
                settled(MessageState::NotSelected)
            }
            Event::Message(message)
                if !is_passed && message.delivery().window(message.time()).expires <= books.now =>
            {
                settled(MessageState::Expired)
            }
            Event::Message(_) if !is_passed => unsettled(MessageState::Waiting, 0, None),
            Event::Gap(_) | Event::Idle if is_early => settled(MessageState::NotSelected),
            _ if !is_passed => settled(MessageState::Overwritten),
            _ if seq <= self.record.forgotten_until => settled(MessageState::Forgotten),
            _ => settled(MessageState::Done),
        }
    }

    /// Its place on the ring, which takes no counting.
    pub fn standing(&mut self, books: &mut Books<'_, '_>) -> Result<Standing> {
        self.catch_up(books)?;
        let ring = books.channel.ring()?;
        let holds_ring = ring.header.when_full == WhenFull::Wait;
        let seq = match holds_ring {
            true => self.oldest_needed(books.scouted).previous(),
            // What is in flight has a copy, and outlasts a lap.
            false => self.cursor(books.scouted),
        };
        Ok(Standing {
            subscriber: self.record.name.clone(),
            selection: self.selection.to_string(),
            seq,
            lag: ring.leaps().count(seq + 1..ring.next_seq()?),
            lost: self.record.lost,
            holds_ring,
        })
    }

    /// Its counts, but for the messages that wait in the ring.
    pub fn survey(&mut self, books: &mut Books<'_, '_>) -> Result<Survey> {
        self.catch_up(books)?;
        let (mut due, mut oldest) = (0, self.flights.values().map(|flight| flight.due).min());
        for row in books.tables.schedule(self.id, Time::default()..=books.now)? {
            oldest = Some(oldest.unwrap_or(Time::NEVER).min(row?.1.due));
            due += 1;
        }
        let parked_in_flight =
            self.flights.values().filter(|flight| flight.is_parked).count() as u64;
        let record = &self.record;
        let info = SubscriberInfo {
            name: record.name.clone(),
            selection: self.selection.to_string(),
            ack_wait_ms: record.ack_wait_ms,
            backoff_ms: record.backoff_ms,
            max_tries: record.max_tries,
            workers: self.bell.receiver_count() as u64,
            backlog: due,
            delayed: record.parked.saturating_sub(due + parked_in_flight),
            in_flight: self.flights.len() as u64,
            done: record.done,
            failed: record.failed,
            expired: record.expired,
            lost: record.lost,
            oldest_age_ms: None,
        };
        let seqs = self.cursor(books.scouted) + 1..books.scouted + 1;
        let ring = (!seqs.is_empty()).then(|| Question {
            subscriber: record.name.clone(),
            ring: books.ring,
            selection: self.selection.clone(),
            seqs,
            now: books.now,
        });
        Ok(Survey { info, oldest, ring, now: books.now })
    }
}

/// A subscriber, seen as a reader of the ring.
#[derive(Debug, Serialize)]
pub struct Standing {
    pub subscriber: String,
    selection: String,
    /// It needs nothing of the ring up to here.
    pub seq: Seq,
    lag: u64,
    lost: u64,
    /// Publishers wait rather than lap it.
    holds_ring: bool,
}

/// A subscriber's counts, and the stretch of the ring that has yet to be counted.
#[derive(Debug)]
pub struct Survey {
    info: SubscriberInfo,
    oldest: Option<Time>,
    ring: Option<Question>,
    now: Time,
}

impl Survey {
    /// Counts the backlog, which holds up no worker.
    pub fn complete(self, channel: &Arc<Hosted>) -> Result<SubscriberInfo> {
        let Self { mut info, mut oldest, ring, now } = self;
        if let Some(question) = ring {
            let (count, oldest_in_ring) = question.answer(channel)?;
            info.backlog += count;
            oldest = oldest.into_iter().chain(oldest_in_ring).min();
        }
        Ok(SubscriberInfo { oldest_age_ms: oldest.map(|oldest| millis(now - oldest)), ..info })
    }
}
