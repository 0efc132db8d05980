//! Counts the messages that wait in a ring for a subscriber, and remembers the count in stretches.
//!
//! Stored messages never change, so a stretch's count holds until one of them expires. The next
//! count reads only what is new, and what is left of the stretch that the subscriber has reached.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::hosted::Hosted;
use super::lock;
use super::tap::Tap;
use crate::error::Result;
use crate::message::{RingId, Selection, SelectionSource, Seq, Start, Time};

/// A stretch takes no more messages once it spans so many numbers, or counts so many bytes.
const STRETCH_NUMBERS: u64 = 16 << 10;
const STRETCH_BYTES: usize = 4 << 20;
/// A count that is not asked for again within this time may be forgotten.
const KEPT_FOR: Duration = Duration::from_mins(15);

/// What waits for a subscriber among these numbers, at this time.
#[derive(Debug)]
pub(super) struct Question {
    pub subscriber: String,
    pub ring: RingId,
    pub selection: Selection,
    pub seqs: Range<Seq>,
    pub now: Time,
}

/// The last count of each of a channel's subscribers, by name.
#[derive(Debug, Default)]
pub(super) struct Backlogs(Mutex<HashMap<String, Remembered>>);

#[derive(Debug)]
struct Remembered {
    /// What the count is true of.
    subject: (RingId, SelectionSource),
    stretches: Vec<Stretch>,
    at: Instant,
}

#[derive(Debug)]
struct Stretch {
    seqs: Range<Seq>,
    /// The rest describes only the messages that wait.
    count: u64,
    bytes: usize,
    oldest: Option<Time>,
    first_expiry: Time,
}

impl Stretch {
    fn starting_at(seq: Seq) -> Self {
        Self { seqs: seq..seq, count: 0, bytes: 0, oldest: None, first_expiry: Time::NEVER }
    }

    fn has_room_for(&self, seq: Seq) -> bool {
        seq - self.seqs.start < STRETCH_NUMBERS && self.bytes < STRETCH_BYTES
    }
}

impl Question {
    /// How many messages wait, and the time of the oldest. This may wait for the disk.
    pub fn answer(&self, channel: &Arc<Hosted>) -> Result<(u64, Option<Time>)> {
        let subject = (self.ring, SelectionSource::from(&self.selection));
        let known = lock(&channel.backlogs.0).remove(&self.subscriber);
        let known = known.filter(|it| it.subject == subject);
        let (mut stretches, mut next) = (Vec::new(), self.seqs.start);
        for stretch in known.into_iter().flat_map(|it| it.stretches).filter(|it| self.can_use(it)) {
            self.read(channel, next..stretch.seqs.start, &mut stretches)?;
            next = stretch.seqs.end;
            stretches.push(stretch);
        }
        self.read(channel, next..self.seqs.end, &mut stretches)?;

        let count = stretches.iter().map(|it| it.count).sum();
        let oldest = stretches.iter().find_map(|it| it.oldest);
        let remembered = Remembered { subject, stretches, at: Instant::now() };
        channel.backlogs.remember(&self.subscriber, remembered);
        Ok((count, oldest))
    }

    fn can_use(&self, stretch: &Stretch) -> bool {
        self.seqs.start <= stretch.seqs.start
            && stretch.seqs.end <= self.seqs.end
            && self.now < stretch.first_expiry
    }

    /// Extends `stretches`, which end where `seqs` start, to where those end.
    fn read(
        &self,
        channel: &Arc<Hosted>,
        seqs: Range<Seq>,
        stretches: &mut Vec<Stretch>,
    ) -> Result<()> {
        if seqs.is_empty() {
            return Ok(());
        }
        let mut open = stretches.pop().unwrap_or(Stretch::starting_at(seqs.start));
        let mut tap = Tap::open(channel.clone(), self.selection.clone(), Start::At(seqs.start))?;
        tap.read_until(seqs.end.previous(), |message| {
            let window = message.delivery().window(message.time());
            if window.due == message.time()
                && window.expires > self.now
                && message.delivery().is_for(&self.subscriber)
            {
                if !open.has_room_for(message.seq()) {
                    open.seqs.end = message.seq();
                    stretches
                        .push(std::mem::replace(&mut open, Stretch::starting_at(message.seq())));
                }
                open.count += 1;
                open.bytes += message.payload().len();
                open.oldest.get_or_insert(window.due);
                open.first_expiry = open.first_expiry.min(window.expires);
            }
            Ok(true)
        })?;
        open.seqs.end = seqs.end;
        stretches.push(open);
        Ok(())
    }
}

impl Backlogs {
    fn remember(&self, subscriber: &str, count: Remembered) {
        let mut all = lock(&self.0);
        // Before the table grows, so that the counts of removed subscribers do not pile up.
        if all.len() == all.capacity() {
            all.retain(|_, it| it.at.elapsed() < KEPT_FOR);
        }
        all.insert(subscriber.to_owned(), count);
    }
}
