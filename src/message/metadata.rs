//! Builds what a message carries beside its type and payload.

use std::time::Duration;

use super::entries::{self, tag};
use super::properties::{self, Properties, Value};
use super::record::check_name;
use super::{DeliveryOptions, Time, check_subscriber_name, short};
use crate::error::{Result, error};

/// The most properties of one message.
pub const MAX_PROPERTIES: usize = 256;
/// The most that a publisher may fill. The rest of a record's 64 KiB is for the server.
pub const MAX_METADATA_BYTES: usize = 60 << 10;

/// A message's typed properties and delivery options, encoded once and ready to go with any number of messages.
///
/// There may be 256 properties, and 60 KiB in all. Reuse it with [`Metadata::clear`], and setting them
/// allocates nothing.
///
/// ```
/// use ringbus::{Metadata, Value};
///
/// let mut metadata = Metadata::new();
/// metadata.set("DESTINATION", "eur")?.set("mag", 4.6)?;
/// assert_eq!(metadata.properties().get("mag"), Some(Value::Float(4.6)));
/// # Ok::<(), ringbus::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata(pub(crate) Vec<u8>);

impl Metadata {
    /// With nothing in it.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Sets a property, in place of any of that name. A name follows the rules for a type.
    pub fn set<'a>(&mut self, name: &str, value: impl Into<Value<'a>>) -> Result<&mut Self> {
        let value = value.into();
        check_name("property name", name)?;
        if matches!(value, Value::Float(number) if !number.is_finite()) {
            return Err(error!(
                InvalidInput,
                "invalid property {name:?}: its number is not finite"
            ));
        }
        let is_it = |tag, content: &[u8]| {
            properties::split(tag, content)
                .is_some_and(|(found, _)| short::same(found, name.as_bytes()))
        };
        let others = entries::iter(&self.0).filter(|(tag, content)| !is_it(*tag, content));
        let (count, bytes) = others.fold((0, 0), |(count, bytes), (tag, content)| {
            (
                count + usize::from(properties::split(tag, content).is_some()),
                bytes + entries::HEAD_BYTES + content.len(),
            )
        });
        if count == MAX_PROPERTIES {
            return Err(error!(TooLarge, "too many properties: the limit is {MAX_PROPERTIES}"));
        }
        value.encode(|tag, value| {
            check_size(bytes + entries::HEAD_BYTES + 1 + name.len() + value.len())?;
            if bytes < self.0.len() {
                entries::remove(&mut self.0, is_it);
            }
            entries::put(&mut self.0, tag, &[&[name.len() as u8], name.as_bytes(), value]);
            Ok(self)
        })
    }

    /// Has named subscribers get the message only this long after it is stored. Those behind it
    /// flow on, and the server keeps a copy, so it survives being overwritten.
    pub fn delay(&mut self, delay: Duration) -> Result<&mut Self> {
        self.replace(tag::DELAY, (Time::default() + delay).nanos())
    }

    /// The same as [`delay`](Self::delay), until a time. With both, the later counts.
    pub fn not_before(&mut self, time: Time) -> Result<&mut Self> {
        self.replace(tag::NOT_BEFORE, time.nanos())
    }

    /// Makes the message a dead letter for each subscriber that has not finished it this long after
    /// it is due. A try that is under way then may still succeed.
    pub fn time_to_live(&mut self, span: Duration) -> Result<&mut Self> {
        self.replace(tag::TIME_TO_LIVE, (Time::default() + span).nanos())
    }

    /// Names a subscriber that the message is for. Once any is named, no other gets it.
    pub fn add_recipient(&mut self, subscriber: &str) -> Result<&mut Self> {
        check_subscriber_name(subscriber)?;
        if !self.delivery().names(subscriber) {
            check_size(self.0.len() + entries::HEAD_BYTES + subscriber.len())?;
            entries::put(&mut self.0, tag::RECIPIENT, &[subscriber.as_bytes()]);
        }
        Ok(self)
    }

    /// The delivery options that are set.
    pub fn delivery(&self) -> DeliveryOptions<'_> {
        DeliveryOptions(&self.0)
    }

    /// For the server: adds a property that is valid and new, even beyond a publisher's limits.
    /// One that would overflow the record is left out.
    pub(crate) fn add(&mut self, name: &str, value: Value<'_>) {
        value.encode(|tag, value| {
            if self.0.len() + entries::HEAD_BYTES + 1 + name.len() + value.len() <= u16::MAX.into()
            {
                entries::put(&mut self.0, tag, &[&[name.len() as u8], name.as_bytes(), value]);
            }
        });
    }

    fn replace(&mut self, tag: u8, number: u64) -> Result<&mut Self> {
        entries::remove(&mut self.0, |found, _| found == tag);
        check_size(self.0.len() + entries::HEAD_BYTES + 8)?;
        entries::put(&mut self.0, tag, &[&number.to_le_bytes()]);
        Ok(self)
    }

    /// The properties that are set.
    pub fn properties(&self) -> Properties<'_> {
        Properties(&self.0)
    }

    /// Its encoded size. A property takes its name, its value and 4 bytes.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    /// Empties it, and keeps its memory.
    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_METADATA_BYTES {
        return Err(error!(
            TooLarge,
            "properties too large: they would take {bytes} bytes, and the limit is {MAX_METADATA_BYTES}"
        ));
    }
    Ok(())
}
