//! Reads a message's delivery options, from `pub`'s arguments and from JSON, in the same spellings.

use std::fmt::Display;
use std::time::Duration;

use ringbus::server::duration;
use ringbus::{Metadata, Time};
use serde::de::{Deserialize, Deserializer, Error};

use super::jsonl::Text;
use crate::args;

#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[command(next_help_heading = "Delivery to named subscribers")]
#[serde(default, deny_unknown_fields)]
pub struct Delivery {
    /// Deliver only this long after storing, such as 90s or 2h
    #[arg(long, value_name = "D", value_parser = duration)]
    #[serde(deserialize_with = "span")]
    delay: Option<Duration>,

    /// Deliver only from this time, such as "2027-01-02 15:04"; with no offset it is UTC
    #[arg(long, value_name = "TIME", value_parser = args::time)]
    #[serde(deserialize_with = "time")]
    not_before: Option<Time>,

    /// Make it a dead letter if it is not done this long after it is due
    #[arg(long, value_name = "D", value_parser = duration)]
    #[serde(deserialize_with = "span")]
    ttl: Option<Duration>,

    /// Deliver only to this subscriber; may be repeated
    #[arg(long, value_name = "NAME", value_parser = args::subscriber_name)]
    to: Vec<String>,
}

impl Delivery {
    /// Sets these options, and where one is left out, that of `fallback`.
    pub fn apply_over(&self, fallback: &Self, metadata: &mut Metadata) -> ringbus::Result<()> {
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
        recipients.iter().try_for_each(|name| metadata.add_recipient(name).map(drop))
    }
}

fn span<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Duration>, D::Error> {
    parsed(json, duration)
}

fn time<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Time>, D::Error> {
    parsed(json, args::time)
}

fn parsed<'de, D: Deserializer<'de>, T, E: Display>(
    json: D,
    parse: fn(&str) -> Result<T, E>,
) -> Result<Option<T>, D::Error> {
    parse(&Text::deserialize(json)?.0).map(Some).map_err(Error::custom)
}
