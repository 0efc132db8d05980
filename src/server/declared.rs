//! The subscribers that a configuration declares, by themselves or for its routes.
//!
//! They are added and changed through the server's own socket, and never removed.

use std::collections::BTreeMap;

use super::subscribers::subscriber::Record;
use super::{Config, Realm};
use crate::client;
use crate::error::{Error, ErrorKind, Result};
use crate::message::{Selection, Start, check_subscriber_name};
use crate::wire::{MAIN_CHANNEL, SubscriberOptions, check_channel_name};

/// A subscriber that must exist.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeclaredSubscriber {
    /// Its channel; `main` by default.
    pub channel: String,
    /// Its settings. Those left out go back to their defaults. The start counts only when it is added.
    pub options: SubscriberOptions,
}

impl Default for DeclaredSubscriber {
    fn default() -> Self {
        Self { channel: MAIN_CHANNEL.into(), options: SubscriberOptions::new() }
    }
}

impl DeclaredSubscriber {
    pub(super) fn check(&self, name: &str) -> Result<()> {
        check_subscriber_name(name)?;
        check_channel_name(&self.channel)?;
        complete(&self.options).map(drop)
    }

    fn apply(&self, client: &client::Realm, name: &str, now: Option<Start>) -> Result<()> {
        let (channel, options) = (client.channel(&self.channel)?, complete(&self.options)?);
        match channel.change_subscriber(name, &options) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let start = self.options.start.filter(|start| *start != Start::Now).or(now);
                channel.add_subscriber(name, &SubscriberOptions { start, ..options })
            }
            changed => changed,
        }
    }
}

/// Checks the options, and sets all but the start.
pub(super) fn complete(options: &SubscriberOptions) -> Result<SubscriberOptions> {
    let mut record = Record::new("");
    record.configure(options)?;
    Ok(SubscriberOptions {
        selection: Some(record.selection),
        start: None,
        ack_wait_ms: Some(record.ack_wait_ms),
        backoff_ms: Some(record.backoff_ms),
        max_tries: Some(record.max_tries),
    })
}

/// Where `now` is in each channel. Noted before the server listens, it lets a new subscriber get
/// what is published in the moment before it is added.
#[derive(Debug, Default)]
pub(super) struct Present(BTreeMap<String, Start>);

impl Present {
    pub fn note(realm: &Realm) -> Self {
        let places = realm.config.declared_subscribers().filter_map(|(_, declared)| {
            Some((declared.channel.clone(), now_in(realm, &declared.channel)?))
        });
        Self(places.collect())
    }
}

/// The place after a channel's newest message, if the channel is there and healthy.
pub(super) fn now_in(realm: &Realm, channel: &str) -> Option<Start> {
    let ring = realm.channel(channel).ok()?.ring().ok()?;
    let (_, bookmark) = ring.seek(Start::Now, &Selection::all()).ok()?;
    Some(Start::After(bookmark))
}

/// Adds or changes each one. Returns what could not be done.
pub(super) fn declare(client: &client::Realm, config: &Config, now: &Present) -> Vec<Error> {
    let failures = config.declared_subscribers().filter_map(|(name, declared)| {
        let log = |error: &Error| tracing::error!(subscriber = name, "not as declared: {error}");
        declared.apply(client, name, now.0.get(&declared.channel).copied()).inspect_err(log).err()
    });
    failures.collect()
}
