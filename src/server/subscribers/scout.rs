//! Reads a channel once for all its subscribers, as far as it has been written.
//!
//! It sets delayed messages aside before they can be overwritten, and tells a level subscriber when
//! the first message for it has come. So a subscriber that has nothing to do costs nothing, and one
//! that is behind costs nothing until it is taken from.

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::round::Books;
use super::store::Parked;
use super::subscriber::Subscriber;
use crate::error::Result;
use crate::message::{Event, Message, Seq, Time};
use crate::ring::Position;
use crate::server::tap::Tap;

/// After setting this many aside, a round ends, so that its transaction stays small.
const MAX_PARKED_IN_ROUND: usize = 20_000;
/// The memory for remembering who selects which type.
const MAX_TYPES_BYTES: usize = 8 << 20;

#[derive(Debug)]
pub struct Scout {
    tap: Tap,
    /// The subscribers, by index, whose patterns let each type through.
    by_type: HashMap<Box<str>, FixedBitSet>,
    bytes: usize,
}

impl Scout {
    pub fn new(tap: Tap) -> Self {
        Self { tap, by_type: HashMap::default(), bytes: 0 }
    }

    pub fn position(&self) -> Position {
        self.tap.position()
    }

    /// To be called whenever subscribers come, go or change.
    pub fn forget_types(&mut self) {
        (self.by_type, self.bytes) = (HashMap::default(), 0);
    }

    /// Reads whole frames, up to where the ring ends now. Says whether it got there.
    pub fn run(
        &mut self,
        books: &mut Books<'_, '_>,
        subscribers: &mut [Subscriber],
    ) -> Result<bool> {
        let end = books.channel.ring()?.next_seq()?;
        let mut level = FixedBitSet::with_capacity(subscribers.len());
        level.extend((0..subscribers.len()).filter(|&index| subscribers[index].record.is_level));
        let (mut parked, mut woken) = (0, Vec::new());
        while books.scouted + 1 < end && parked < MAX_PARKED_IN_ROUND {
            match self.tap.refill()? {
                Some(Event::Gap(gap)) => {
                    level.ones().for_each(|index| subscribers[index].wake(gap.first));
                    level.clear();
                }
                Some(_) => break,
                None => {}
            }
            let mut is_anyone_level = !level.is_clear();
            while self.tap.unpacker.advance() {
                let message = self.tap.unpacker.message();
                let window = message.delivery().window(message.time());
                let is_plain = window.due == message.time() && window.expires == Time::NEVER;
                if is_plain && !is_anyone_level {
                    continue;
                }
                let selecting =
                    selecting(&mut self.by_type, &mut self.bytes, subscribers, message.type_name());
                match is_plain {
                    true => woken.extend(selecting.intersection(&level)),
                    false => woken.extend(selecting.ones()),
                }
                for index in woken.drain(..) {
                    let subscriber = &mut subscribers[index];
                    if !is_meant_for(subscriber, message) {
                        continue;
                    }
                    if window.due > message.time() {
                        parked += usize::from(subscriber.set_aside(books, message)?);
                        continue;
                    }
                    subscriber.expect_expiry(window.expires);
                    if level.contains(index) {
                        subscriber.wake(message.seq());
                        level.remove(index);
                        is_anyone_level = !level.is_clear();
                    }
                }
            }
            books.scouted = self.tap.unpacker.bookmark().seq;
        }
        Ok(parked < MAX_PARKED_IN_ROUND)
    }
}

fn selecting<'a>(
    by_type: &'a mut HashMap<Box<str>, FixedBitSet>,
    bytes: &mut usize,
    subscribers: &[Subscriber],
    type_name: &str,
) -> &'a FixedBitSet {
    if !by_type.contains_key(type_name) {
        if *bytes > MAX_TYPES_BYTES {
            by_type.clear();
            *bytes = 0;
        }
        let mut selecting = FixedBitSet::with_capacity(subscribers.len());
        selecting.extend(
            (0..subscribers.len())
                .filter(|&index| subscribers[index].selection.selects_type(type_name)),
        );
        *bytes += 96 + type_name.len() + subscribers.len() / 8;
        by_type.insert(type_name.into(), selecting);
    }
    &by_type[type_name]
}

/// For a message whose type the subscriber selects.
fn is_meant_for(subscriber: &Subscriber, message: Message<'_>) -> bool {
    message.seq() > subscriber.record.cursor
        && message.delivery().is_for(&subscriber.record.name)
        && subscriber.selection.selects_properties(message.properties())
}

impl Subscriber {
    /// For a level subscriber: this message is the first that it must look at.
    fn wake(&mut self, first: Seq) {
        (self.record.cursor, self.record.is_level) =
            (self.record.cursor.max(first.previous()), false);
        (self.is_changed, self.has_news) = (true, true);
    }

    /// Parks a message that has not been taken yet, unless that has been done. Says whether it did.
    pub fn set_aside(&mut self, books: &mut Books<'_, '_>, message: Message<'_>) -> Result<bool> {
        let is_new = !self.knows(books, message.seq())?;
        if is_new {
            self.park(
                books,
                message,
                Parked { window: message.delivery().window(message.time()), tries: 0 },
            )?;
        }
        Ok(is_new)
    }
}
