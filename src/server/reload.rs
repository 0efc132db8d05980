//! Brings a running server into line with a configuration.
//!
//! All that can make a configuration invalid is checked before anything changes. After that, each
//! part that cannot be applied is logged, and keeps no other from being applied.

use std::sync::Arc;

use super::gate::Gate;
use super::{Config, Realm};
use crate::error::{Error, ErrorKind, Result, error};
use crate::ring::Excess;
use crate::wire::ChannelOptions;

/// Returns what was not applied.
pub(super) fn reload(realm: &Realm, config: &Config) -> Result<Vec<Error>> {
    let gate = config.validate()?;
    // The listeners that are open stay so, whatever the configuration now says.
    gate.check_guards(&realm.info.listening)?;
    replace_gate(realm, gate)?;
    let mut left = declare(realm, config);
    for setting in needing_restart(&realm.config, config) {
        let error = error!(Unsupported, "the new {setting} needs a restart");
        tracing::warn!("{error}");
        left.push(error);
    }
    tracing::info!("reloaded");
    Ok(left)
}

/// Makes what the configuration declares, at a start or a reload. Returns what could not be made.
/// What it no longer declares stays, since an edit must never cost messages.
pub(super) fn declare(realm: &Realm, config: &Config) -> Vec<Error> {
    let failures = config.channels.iter().filter_map(|(name, options)| {
        let log = |error: &Error| tracing::error!(channel = name, "not as declared: {error}");
        declare_channel(realm, name, options).inspect_err(log).err()
    });
    failures.collect()
}

fn declare_channel(realm: &Realm, name: &str, options: &ChannelOptions) -> Result<()> {
    match (realm.channel(name), options.size) {
        (Err(error), _) if error.kind() == ErrorKind::NotFound => realm.create(name, options),
        (_, Some(size)) => realm.resize(name, size, Excess::Refuse).map(drop),
        (_, None) => Ok(()),
    }
}

/// A new gate ends every stream, so that its client is checked again. An equal one is not sent.
fn replace_gate(realm: &Realm, gate: Gate) -> Result<()> {
    gate.warn_of_certificate();
    realm.directory.admit_other_users(gate.policy.admits_other_users())?;
    let old = realm.gate.borrow().clone();
    if *old == gate {
        return Ok(());
    }
    if gate.policy.is_empty() && !old.policy.is_empty() && !realm.info.listening.is_empty() {
        tracing::warn!(
            "no access rule is left, so anyone on this machine may read and publish over TCP"
        );
    }
    realm.gate.send_replace(Arc::new(gate));
    tracing::info!("the access rules or TLS have changed; connected clients are checked again");
    Ok(())
}

fn needing_restart(running: &Config, wanted: &Config) -> impl Iterator<Item = &'static str> {
    // Every field is named, so that a new one cannot be overlooked.
    let Config {
        directory,
        flush_interval,
        listen,
        workers,
        size: _,
        access: _,
        tls: _,
        channels: _,
    } = wanted;
    let changes = [
        ("directory", *directory != running.directory),
        ("flush_interval", *flush_interval != running.flush_interval),
        ("listen", *listen != running.listen),
        ("workers", *workers != running.workers),
    ];
    changes.into_iter().filter_map(|(setting, has_changed)| has_changed.then_some(setting))
}
