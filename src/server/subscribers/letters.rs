//! Dead letters: making them, publishing each exactly once, and putting them back.
//!
//! A letter goes into the outbox in the transaction that ends its message. It is published under
//! a stamp with its count, and leaves the outbox once its channel has it on disk.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use super::round::Books;
use super::store::{Ending, Parked, Tables};
use super::subscriber::Subscriber;
use crate::error::{ErrorKind, Result};
use crate::message::{
    Batch, Bookmark, Frame, Message, Metadata, Properties, Selection, Seq, Stamp, Start, Time,
    Value, Window,
};
use crate::ring::{Ring, Step, random};
use crate::server::channels::Channels;
use crate::server::hosted::Hosted;
use crate::server::intake::{self, Parcel};
use crate::server::tap::Tap;
use crate::wire::{ChannelOptions, DEAD_LETTER_CHANNEL, cut_reason};

/// Large enough for a letter about the largest message.
const DEAD_LETTER_RING_BYTES: u64 = 64 << 20;
const MAX_PUBLISHED_IN_ROUND: u64 = 20_000;

/// The properties that a letter has beyond its message's own.
const REASON: &str = "dead_reason";
const DETAIL: &str = "dead_detail";
const CHANNEL: &str = "dead_channel";
const SUBSCRIBER: &str = "dead_subscriber";
const BOOKMARK: &str = "dead_bookmark";
const SEQ: &str = "dead_seq";
const TRIES: &str = "dead_tries";
const SUBJECT: &str = "dead_subject";
const ADDED: [&str; 8] = [REASON, DETAIL, CHANNEL, SUBSCRIBER, BOOKMARK, SEQ, TRIES, SUBJECT];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    MaxTries,
    Rejected,
    Expired,
    NoRoom,
    TooLarge,
    Malformed,
}

impl Books<'_, '_> {
    pub fn post_letter(
        &mut self,
        subscriber: &str,
        message: Message<'_>,
        tries: u32,
        cause: Cause,
        detail: &str,
    ) -> Result<()> {
        // A letter about a letter would come to the same subscribers again, without end.
        if self.channel.name == DEAD_LETTER_CHANNEL && message.properties().get(REASON).is_some() {
            return Ok(());
        }
        let mut metadata = describe(message, cause, detail);
        metadata.add(CHANNEL, self.channel.name.as_str().into());
        metadata.add(SUBSCRIBER, subscriber.into());
        metadata.add(TRIES, tries.into());
        let mut letter = Batch::new();
        letter.push_with(message.type_name(), message.payload(), &metadata)?;
        self.record.letters += 1;
        self.tables.post(self.record.letters, &letter)
    }
}

/// Makes a letter of a message that a join cannot carry to or from this NATS subject, and waits
/// until it is on disk. The join does this as a client of the realm in `directory`.
pub fn post_for_join(
    directory: &Path,
    subject: &str,
    message: Message<'_>,
    cause: Cause,
    detail: &str,
) -> Result<()> {
    // It is such a letter already, and another could come back by the same joins, without end.
    if message.properties().get(SUBJECT).is_some() {
        return Ok(());
    }
    let realm = crate::connect(directory)?;
    let letter_box = match realm.create_channel(DEAD_LETTER_CHANNEL, letter_box_options()) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            realm.channel(DEAD_LETTER_CHANNEL)
        }
        created => created,
    }?;
    // A letter about a letter would come to the same join again, without end.
    if letter_box.status()?.ring.is_some_and(|ring| ring.ring_id == message.bookmark.ring) {
        return Ok(());
    }
    let (mut metadata, mut publisher) = (describe(message, cause, detail), letter_box.publisher()?);
    metadata.add(SUBJECT, subject.into());
    publisher.send_with(message.type_name(), message.payload(), &metadata)?;
    publisher.sync()
}

/// The properties that every letter has.
fn describe(message: Message<'_>, cause: Cause, detail: &str) -> Metadata {
    let reason = match cause {
        Cause::MaxTries => "max-tries",
        Cause::Rejected => "rejected",
        Cause::Expired => "expired",
        Cause::NoRoom => "no-room",
        Cause::TooLarge => "too-large",
        Cause::Malformed => "malformed",
    };
    let mut metadata = own_properties(message.properties());
    metadata.add(REASON, reason.into());
    metadata.add(DETAIL, cut_reason(detail).into());
    metadata.add(BOOKMARK, message.bookmark().to_string().as_str().into());
    metadata.add(SEQ, Value::Integer(message.seq().get() as i64));
    metadata
}

/// A message's properties, without its delivery options and what a letter adds.
fn own_properties(properties: Properties<'_>) -> Metadata {
    let mut metadata = Metadata::new();
    properties
        .iter()
        .filter(|(name, _)| !ADDED.contains(name))
        .for_each(|(name, value)| metadata.add(name, value));
    metadata
}

fn letter_box_options() -> ChannelOptions {
    ChannelOptions::default().with_size(DEAD_LETTER_RING_BYTES)
}

/// The channel for dead letters, made if need be.
pub fn letter_box(channels: &Channels) -> Result<Arc<Hosted>> {
    match channels.create(DEAD_LETTER_CHANNEL, &letter_box_options()) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => channels.find(DEAD_LETTER_CHANNEL)?,
    }
}

/// Publishes the letters of one channel, from when its subscribers are loaded.
#[derive(Debug)]
pub struct Courier {
    /// A new one each time, since a file that was put back from a copy gives its counts again.
    producer: u64,
    /// Letters up to this count are from before, and any of them may have been published.
    inherited: u64,
}

impl Courier {
    pub fn new(inherited: u64) -> Result<Self> {
        Ok(Self { producer: random()?, inherited })
    }

    /// Moves letters from the outbox, which begins after the count `published`, to their channel.
    /// Returns the count of the last, if any.
    pub fn publish(
        &self,
        tables: &mut Tables<'_>,
        letter_box: &Hosted,
        published: u64,
    ) -> Result<Option<u64>> {
        // A power cut may keep a letter and take the one before it, so each is looked for.
        let held = find_letters(&*letter_box.ring()?, published + 1..=self.inherited)?;
        let (ticket, _) = intake::admit(letter_box, self.producer, None)?;
        let (mut letter, mut parcel) = (Batch::new(), Parcel::default());
        let (mut last, mut left, mut failure) = (None, MAX_PUBLISHED_IN_ROUND, Ok(()));
        tables.read_outbox(|count, record| {
            if !held.contains(&(count, crc32fast::hash(record))) {
                letter.copy_from(1, record);
                parcel.fill(letter.body(), ticket.stamp(count), None);
                failure = intake::store_patiently(letter_box, &ticket, &parcel).map(drop);
            }
            (last, left) = (failure.is_ok().then_some(count).or(last), left - 1);
            failure.is_ok() && left > 0
        })?;
        let Some(count) = last else { return failure.map(|()| None) };
        let ring = letter_box.live_ring()?;
        ring.sync_until(ring.next_seq()?)?;
        tables.clear_outbox(count).map(|()| last)
    }
}

/// The count and the checksum of each letter in the ring that has one of these counts.
fn find_letters(ring: &Ring, counts: RangeInclusive<u64>) -> Result<HashSet<(u64, u32)>> {
    let (mut found, mut frame, end) = (HashSet::new(), Frame::default(), ring.next_seq()?);
    let (mut follower, _) = ring.seek(Start::Oldest, &Selection::all())?;
    while !counts.is_empty() && follower.expected() < end {
        match follower.step_thoroughly(ring, &mut frame)? {
            Step::Frame => found.extend(
                Stamp::find(frame.trailer())
                    .filter(|stamp| counts.contains(&stamp.number))
                    .map(|stamp| (stamp.number, crc32fast::hash(frame.records()))),
            ),
            Step::Gap(_) => {}
            Step::CaughtUp => break,
        }
    }
    Ok(found)
}

impl Subscriber {
    /// Parks its dead letters again, if `is_wanted`, and says how many.
    pub fn requeue(
        &mut self,
        books: &mut Books<'_, '_>,
        letter_box: Arc<Hosted>,
        is_wanted: impl Fn(Seq) -> bool,
    ) -> Result<u64> {
        let (end, mut count) = (letter_box.ring()?.next_seq()?.previous(), 0);
        Tap::open(letter_box, Selection::all(), Start::Oldest)?.read_until(end, |letter| {
            let properties = letter.properties();
            let Some(Value::String(bookmark)) = properties.get(BOOKMARK) else { return Ok(true) };
            let Ok(bookmark) = bookmark.parse::<Bookmark>() else { return Ok(true) };
            if properties.get(SUBSCRIBER) != Some(self.record.name.as_str().into())
                || bookmark.ring != books.ring
                || !is_wanted(bookmark.seq)
            {
                return Ok(true);
            }
            // The ending makes sure that a letter goes back once, and only for a message that failed.
            match books.tables.ending(self.id, bookmark.seq)? {
                Some(Ending::Failed) => self.record.failed -= 1,
                Some(Ending::Expired) => self.record.expired -= 1,
                _ => return Ok(true),
            }
            books.tables.remove_ending(self.id, bookmark.seq)?;
            (self.record.endings, count) = (self.record.endings - 1, count + 1);
            let metadata = own_properties(properties);
            let parked =
                Parked { window: Window { due: books.now, expires: Time::NEVER }, tries: 0 };
            self.park(books, Message { bookmark, metadata: &metadata.0, ..letter }, parked)
                .map(|()| true)
        })?;
        Ok(count)
    }
}
