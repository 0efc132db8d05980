//! Reads and prints a message's delivery options, in the same spellings.

use std::collections::HashSet;
use std::fmt;
use std::time::Duration;

use serde::de::{Deserialize, Deserializer, Error};

use super::decoder::Text;
use super::{escape, put};
use crate::message::{DeliveryOptions, MAX_METADATA_BYTES, Metadata, Time};

/// The delivery options that a sender has given.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Delivery {
    /// As [`Metadata::delay`].
    #[serde(deserialize_with = "span")]
    pub delay: Option<Duration>,
    /// As [`Metadata::not_before`].
    #[serde(deserialize_with = "time")]
    pub not_before: Option<Time>,
    /// As [`Metadata::time_to_live`].
    #[serde(deserialize_with = "span")]
    pub ttl: Option<Duration>,
    /// As [`Metadata::add_recipient`].
    pub to: Vec<String>,
}

impl Delivery {
    /// Sets these options, and where one is left out, that of `fallback`.
    pub fn apply_over(&self, fallback: &Self, metadata: &mut Metadata) -> crate::Result<()> {
        if let Some(delay) = self.delay.or(fallback.delay) {
            metadata.delay(delay)?;
        }
        if let Some(time) = self.not_before.or(fallback.not_before) {
            metadata.not_before(time)?;
        }
        if let Some(span) = self.ttl.or(fallback.ttl) {
            metadata.time_to_live(span)?;
        }
        let recipients = if self.to.is_empty() { &fallback.to } else { &self.to };
        match &recipients[..] {
            [] => Ok(()),
            [name] => metadata.add_recipient(name).map(drop),
            names => add_recipients(metadata, names),
        }
    }
}

/// As [`Metadata::add_recipient`] for each name, without its search through all that came before.
fn add_recipients(metadata: &mut Metadata, names: &[String]) -> crate::Result<()> {
    let (before, mut entry) = (metadata.clone(), Metadata::new());
    let mut known: HashSet<&str> = before.delivery().recipients().collect();
    for name in names.iter().filter(|name| known.insert(name)) {
        entry.clear();
        if metadata.bytes() + entry.add_recipient(name)?.bytes() <= MAX_METADATA_BYTES {
            metadata.0.extend_from_slice(&entry.0);
        } else {
            // It refuses, and names the limit.
            metadata.add_recipient(name)?;
        }
    }
    Ok(())
}

fn span<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Duration>, D::Error> {
    parsed(json, super::duration)
}

fn time<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Time>, D::Error> {
    parsed(json, super::time)
}

fn parsed<'de, D: Deserializer<'de>, T>(
    json: D,
    parse: fn(&str) -> crate::Result<T>,
) -> Result<Option<T>, D::Error> {
    parse(&Text::deserialize(json)?.0).map(Some).map_err(Error::custom)
}

/// As in `{delay=5s to=pager to=mail} `.
#[inline]
pub(super) fn text(out: &mut Vec<u8>, options: DeliveryOptions<'_>) {
    let mut lead = '{';
    let mut key = |out: &mut Vec<u8>, name: &str| {
        put(out, format_args!("{}{name}=", std::mem::replace(&mut lead, ' ')));
    };
    for_each_time(options, |name, value| {
        key(out, name);
        put(out, value);
    });
    for recipient in options.recipients() {
        key(out, "to");
        escape::text(out, recipient.as_bytes());
    }
    if lead != '{' {
        out.extend_from_slice(b"} ");
    }
}

/// As in `"delivery":{"delay":"5s","to":["pager","mail"]},`.
#[inline]
pub(super) fn json(out: &mut Vec<u8>, options: DeliveryOptions<'_>) {
    let (start, mut lead) = (out.len(), r#""delivery":{"#);
    for_each_time(options, |name, value| {
        put(out, format_args!(r#"{}"{name}":"{value}""#, std::mem::replace(&mut lead, ",")));
    });
    let mut recipients = options.recipients();
    if let Some(first) = recipients.next() {
        put(out, format_args!(r#"{lead}"to":["#));
        escape::json(out, first);
        for recipient in recipients {
            out.push(b',');
            escape::json(out, recipient);
        }
        out.push(b']');
    }
    if out.len() > start {
        out.extend_from_slice(b"},");
    }
}

#[inline]
fn for_each_time(options: DeliveryOptions<'_>, mut show: impl FnMut(&str, fmt::Arguments<'_>)) {
    if let Some(delay) = options.delay() {
        show("delay", format_args!("{delay:?}"));
    }
    if let Some(time) = options.not_before() {
        show("not_before", format_args!("{time}"));
    }
    if let Some(span) = options.time_to_live() {
        show("ttl", format_args!("{span:?}"));
    }
}
