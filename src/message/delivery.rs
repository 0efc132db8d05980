//! How a message is to be delivered to named subscribers, as entries of its metadata.
//!
//! Readers and `dump` show every message regardless. Times and spans are `u64` nanoseconds.

use std::time::Duration;

use super::entries::{self, tag};
use super::{Origin, Time};
use crate::error::{Result, error};

/// The longest name of a channel or a subscriber.
const MAX_NAME_BYTES: usize = 64;

/// Checks that a subscriber may have this name: up to 64 ASCII letters, digits, `-`, `_` and `.`,
/// of which the first is a letter or a digit.
pub fn check_subscriber_name(name: &str) -> Result<()> {
    check_plain_name("subscriber", name)
}

pub(crate) fn check_plain_name(what: &str, name: &str) -> Result<()> {
    let is_valid = name.len() <= MAX_NAME_BYTES
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if is_valid {
        return Ok(());
    }
    let shown = &name[..name.floor_char_boundary(2 * MAX_NAME_BYTES)];
    Err(error!(
        InvalidInput,
        "invalid {what} name {shown:?}: it may have up to {MAX_NAME_BYTES} ASCII letters, \
         digits, '-', '_' and '.', and starts with a letter or a digit"
    ))
}

/// The delivery options of a message, read in place. [`Metadata`](super::Metadata) sets them.
#[derive(Clone, Copy, Debug, Default)]
pub struct DeliveryOptions<'a>(pub(crate) &'a [u8]);

impl<'a> DeliveryOptions<'a> {
    /// How long after it was first stored it may be delivered.
    pub fn delay(self) -> Option<Duration> {
        self.number(tag::DELAY).map(Duration::from_nanos)
    }

    /// The earliest time at which it may be delivered.
    pub fn not_before(self) -> Option<Time> {
        self.number(tag::NOT_BEFORE).map(Time::from_nanos)
    }

    /// For how long it may be delivered, from the end of any delay.
    pub fn time_to_live(self) -> Option<Duration> {
        self.number(tag::TIME_TO_LIVE).map(Duration::from_nanos)
    }

    /// The subscribers that it is for. With none named, it is for all.
    pub fn recipients(self) -> impl Iterator<Item = &'a str> {
        let named = entries::iter(self.0).filter(|(tag, _)| *tag == tag::RECIPIENT);
        named.map(|(_, name)| str::from_utf8(name).unwrap_or_default())
    }

    #[inline]
    pub(crate) fn is_for(self, subscriber: &str) -> bool {
        self.0.is_empty() || self.recipients().next().is_none() || self.names(subscriber)
    }

    pub(crate) fn names(self, subscriber: &str) -> bool {
        self.recipients().any(|name| name == subscriber)
    }

    /// When a message that was stored at this time may be delivered.
    #[inline]
    pub(crate) fn window(self, stored: Time) -> Window {
        if self.0.is_empty() {
            return Window { due: stored, expires: Time::NEVER };
        }
        // Crossing a join neither starts a delay again nor adds to a time to live.
        let sent = Origin::find(self.0).map_or(stored, |origin| origin.time.min(stored));
        let due =
            (sent + self.delay().unwrap_or_default()).max(self.not_before().unwrap_or_default());
        Window {
            due: due.max(stored),
            expires: self.time_to_live().map_or(Time::NEVER, |span| due + span),
        }
    }

    fn number(self, wanted: u8) -> Option<u64> {
        let (_, content) = entries::iter(self.0).find(|(tag, _)| *tag == wanted)?;
        content.try_into().ok().map(u64::from_le_bytes)
    }
}

/// From when, and until when, a message may be delivered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Window {
    pub due: Time,
    pub expires: Time,
}
