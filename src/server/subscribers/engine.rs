//! The subscribers of one channel, in memory and on disk.
//!
//! Nobody is told anything until the state that implies it is on disk. If a round fails, memory may
//! be ahead of the disk, so the engine is dropped and loaded again, as after a crash.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use redb::{Database, WriteTransaction};

use super::round::{Books, ChannelRecord, Round};
use super::scout::Scout;
use super::store::{self, CHANNEL, Tables};
use super::subscriber::{Record, Subscriber};
use super::{Job, letters};
use crate::error::{Error, Result, error};
use crate::message::{Epochs, Selection, Seq, Start, Time};
use crate::ring::{Position, Ring, WhenFull};
use crate::server::hosted::Hosted;
use crate::server::tap::Tap;
use crate::server::{Realm, imports};

/// How soon the scout's progress is stored, when nothing else is.
const SAVE_INTERVAL: Duration = Duration::from_secs(1);
/// How long dead letters that could not be published wait for the next try.
const LETTER_PAUSE: Duration = Duration::from_secs(5);
/// The system clock may be stepped, so no rest that is measured by it is longer.
const LONGEST_REST: Duration = Duration::from_secs(1);
/// A smaller step back of that clock only makes retries as much later.
const CLOCK_STEP: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Engine {
    channel: Arc<Hosted>,
    database: Database,
    epochs: Epochs,
    record: ChannelRecord,
    saved: Saved,
    subscribers: Vec<Subscriber>,
    scout: Scout,
    is_recovered: bool,
    /// The system clock at the last round.
    clock: Time,
    courier: letters::Courier,
    next_letters: Instant,
    /// Why dead letters stay in the outbox, if they do.
    pub stuck_letters: Option<Error>,
}

/// The channel's record as it is on disk, when that was written, and where the scout stood.
#[derive(Debug)]
struct Saved {
    record: ChannelRecord,
    at: Instant,
    position: Position,
}

pub fn path(realm: &Realm, channel: &str) -> PathBuf {
    realm.directory.path().join(format!("{channel}.subscribers"))
}

impl Engine {
    pub fn load(realm: &Realm, channel: &Arc<Hosted>) -> Result<Self> {
        let (path, ring) = (path(realm, &channel.name), channel.live_ring()?);
        let epochs = ring.epochs()?;
        if path.symlink_metadata().is_err() {
            let scouted = ring.next_seq()?.previous();
            let record = ChannelRecord {
                ring: ring.header.id,
                scouted,
                epoch: epochs.at(scouted),
                stored_at: Time::now(),
                letters: 0,
                letters_published: 0,
            };
            store::create(&path, &record)?;
        }
        channel.subscribers.anchor.set(&path)?;
        let database = store::open(&path)?;
        let transaction = database.begin_write()?;
        let tables = Tables::open(&transaction)?;
        let (_, record): (_, ChannelRecord) = tables
            .records(CHANNEL..=CHANNEL)?
            .pop()
            .ok_or_else(|| store::damaged("it names no ring"))?;
        if record.ring != ring.header.id || !ring.has_passed(record.epoch, record.scouted)? {
            return Err(error!(
                ForeignBookmark,
                "these subscribers are from another ring, or from a later state of this one; \
                 put their ring back, or remove this file and add them again"
            ));
        }
        let load = |(id, record): (u64, Record)| {
            Ok(Subscriber::new(id, record.clone(), record.selection.compile()?))
        };
        let mut subscribers = tables
            .records(CHANNEL + 1..=u64::MAX)?
            .into_iter()
            .map(load)
            .collect::<Result<Vec<_>>>()?;
        subscribers.sort_by(|a, b| a.record.name.cmp(&b.record.name));
        drop(tables);
        transaction.abort()?;
        let scout = Scout::new(Tap::open(
            channel.clone(),
            Selection::all(),
            Start::At(record.scouted + 1),
        )?);
        let (channel, now) = (channel.clone(), Instant::now());
        Ok(Self {
            channel,
            database,
            epochs,
            clock: record.stored_at,
            courier: letters::Courier::new(record.letters)?,
            saved: Saved { record: record.clone(), at: now, position: scout.position() },
            record,
            subscribers,
            scout,
            is_recovered: false,
            next_letters: now,
            stuck_letters: None,
        })
    }

    /// Runs a round with these jobs, and returns how long it may rest if nothing comes up.
    pub fn run(&mut self, realm: &Realm, jobs: &mut [Box<dyn Job>]) -> Result<Option<Duration>> {
        let header = self.channel.live_ring()?.header;
        let waits = header.when_full == WhenFull::Wait;
        let transaction = self.database.begin_write()?;
        let (is_caught_up, is_changed) = self.work(Tables::open(&transaction)?, jobs)?;
        // A ring that waits is let go only as far as is stored, so there each step is. Any other
        // must not overwrite the stored place, or a restart would report a gap where none was.
        let unsaved_bytes = self.scout.position().0.abs_diff(self.saved.position.0);
        let is_pressing = waits
            || unsaved_bytes > header.capacity / 2
            || self.saved.at.elapsed() >= SAVE_INTERVAL;
        if is_changed || self.record != self.saved.record && is_pressing {
            imports::secure(&self.channel)?;
            self.commit(transaction)?;
        } else {
            transaction.abort()?;
        }

        self.hold(&*self.channel.live_ring()?)?;
        for subscriber in &mut self.subscribers {
            if std::mem::take(&mut subscriber.has_news) {
                subscriber.bell.send_replace(());
            }
            if subscriber.record.is_level || subscriber.bell.receiver_count() == 0 {
                subscriber.recycle();
            }
            // A tap keeps a frame, and after a resize the whole of the old file.
            subscriber
                .tap
                .take_if(|(tap, _)| subscriber.bell.receiver_count() == 0 || tap.is_lapped());
        }
        if self.record.letters_published < self.record.letters
            && self.next_letters <= Instant::now()
        {
            self.publish_letters(realm)?;
        }
        // A resize leaves all of a ring that waits held, and may bring no news.
        let recheck = (waits && self.has_subscribers()).then_some(LONGEST_REST);
        Ok(self
            .rest()
            .into_iter()
            .chain(recheck)
            .chain((!is_caught_up).then_some(Duration::ZERO))
            .min())
    }

    /// Whether anything depends on the ring's news.
    pub fn has_subscribers(&self) -> bool {
        !self.subscribers.is_empty()
    }

    /// Says whether the scout has caught up, and whether anything must be stored at once.
    fn work(&mut self, tables: Tables<'_>, jobs: &mut [Box<dyn Job>]) -> Result<(bool, bool)> {
        let (channel, ring, scouted) = (&self.channel, self.record.ring, self.record.scouted);
        let books =
            Books { tables, channel, ring, record: &mut self.record, scouted, now: Time::now() };
        let mut round = Round {
            books,
            subscribers: &mut self.subscribers,
            scout: &mut self.scout,
            is_changed: false,
        };
        if !std::mem::replace(&mut self.is_recovered, true) {
            round.each(Subscriber::recover_flights)?;
        }
        let is_caught_up = round.scout.run(&mut round.books, round.subscribers)?;
        round.books.now = Time::now();
        if round.books.now + CLOCK_STEP < std::mem::replace(&mut self.clock, round.books.now) {
            round.each(Subscriber::bring_retries_forward)?;
        }
        round.each(Subscriber::keep_time)?;
        jobs.iter_mut().try_for_each(|job| job.run(&mut round))?;
        let mut is_changed = round.is_changed;
        round.each(|subscriber, books| {
            subscriber.announce_due(books)?;
            if std::mem::take(&mut subscriber.is_changed) {
                subscriber.note_flights();
                books.tables.save_record(subscriber.id, &subscriber.record)?;
                is_changed = true;
            }
            Ok(())
        })?;
        round.books.record.scouted = round.books.scouted;
        Ok((is_caught_up, is_changed))
    }

    fn commit(&mut self, transaction: WriteTransaction) -> Result<()> {
        (self.record.epoch, self.record.stored_at) =
            (self.epochs.at(self.record.scouted), self.clock);
        Tables::open(&transaction)?.save_record(CHANNEL, &self.record)?;
        transaction.commit()?;
        self.saved = Saved {
            record: self.record.clone(),
            at: Instant::now(),
            position: self.scout.position(),
        };
        Ok(())
    }

    fn publish_letters(&mut self, realm: &Realm) -> Result<()> {
        let transaction = self.database.begin_write()?;
        let published = letters::letter_box(&realm.channels).and_then(|letter_box| {
            self.courier.publish(
                &mut Tables::open(&transaction)?,
                &letter_box,
                self.record.letters_published,
            )
        });
        match published {
            Ok(count) => {
                self.stuck_letters = None;
                self.record.letters_published = count.unwrap_or(self.record.letters);
                self.commit(transaction)
            }
            Err(error) => {
                self.stuck_letters = Some(error.about("dead letters wait to be published"));
                self.next_letters = Instant::now() + LETTER_PAUSE;
                Ok(())
            }
        }
    }

    /// Holds a ring that waits at the oldest message that a subscriber still needs from it.
    fn hold(&self, ring: &Ring) -> Result<()> {
        if ring.header.when_full != WhenFull::Wait {
            return Ok(());
        }
        let needs = self.subscribers.iter().map(|subscriber| {
            (subscriber.oldest_needed(self.record.scouted), subscriber.record.name.as_str())
        });
        let hold = needs.min().map(|(seq, name): (Seq, _)| {
            ring.position_of_message(seq).map(|position| (position, name))
        });
        ring.hold(hold.transpose()?);
        Ok(())
    }

    fn rest(&self) -> Option<Duration> {
        let now = Time::now();
        let timers = self
            .subscribers
            .iter()
            .filter_map(|subscriber| subscriber.rest(now))
            .map(|rest| rest.min(LONGEST_REST));
        let save = (self.record != self.saved.record)
            .then(|| SAVE_INTERVAL.saturating_sub(self.saved.at.elapsed()));
        let letters = (self.record.letters_published < self.record.letters)
            .then(|| self.next_letters.saturating_duration_since(Instant::now()));
        timers.chain(save).chain(letters).min()
    }
}
