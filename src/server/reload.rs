//! Brings a running server into line with a configuration.
//!
//! All that can make a configuration invalid is checked before anything changes. After that, each
//! part that cannot be applied is logged, and keeps no other from being applied.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::declared::{self, Present};
use super::gate::Gate;
use super::joins::declared::Declarer;
use super::routes::Routes;
use super::{Config, Realm};
use crate::error::{Error, ErrorKind, Result, error};
use crate::ring::{Excess, WhenFull};
use crate::wire::ChannelOptions;

/// Returns what was not applied.
pub(super) fn reload(
    realm: &Arc<Realm>,
    routes: &mut Routes,
    joins: &mut Declarer,
    config: &Config,
) -> Result<Vec<Error>> {
    let gate = config.validate()?;
    // The listeners that are open stay so, whatever the configuration now says.
    gate.check_guards(realm.info.addresses())?;
    realm.directory.admit_other_users(gate.policy.admits_other_users())?;
    // A new gate takes every worker's leases away, so what is being delivered would go out twice.
    let (is_same_gate, none) = (**realm.gate.borrow() == gate, BTreeMap::new());
    routes.stop_except(if is_same_gate { &config.routes } else { &none });
    replace_gate(realm, gate);
    let mut left = declare(realm, config);
    joins.prepare(realm, config);
    left.extend(start_routes(realm, routes, config, &Present::default()));
    left.extend(joins.declare(realm, config));
    for setting in needing_restart(&realm.config, config) {
        let error = error!(Unsupported, "the new {setting} needs a restart");
        tracing::warn!("{error}");
        left.push(error);
    }
    tracing::info!("reloaded");
    Ok(left)
}

/// Makes the channels that the configuration declares, at a start or a reload. Returns what could not be made.
/// What it no longer declares stays, since an edit must never cost messages.
pub(super) fn declare(realm: &Realm, config: &Config) -> Vec<Error> {
    let failures = config.channels.iter().filter_map(|(name, options)| {
        let log = |error: &Error| tracing::error!(channel = name, "not as declared: {error}");
        declare_channel(realm, name, options).inspect_err(log).err()
    });
    failures.collect()
}

fn declare_channel(realm: &Realm, name: &str, options: &ChannelOptions) -> Result<()> {
    let channel = match realm.channel(name) {
        Err(error) if error.kind() == ErrorKind::NotFound => return realm.create(name, options),
        found => found?,
    };
    options.size.map(|size| realm.resize(name, size, Excess::Refuse)).transpose()?;
    let when_full = match channel.ring()?.header.when_full {
        same if same == options.when_full => return Ok(()),
        WhenFull::Overwrite => "overwrite",
        WhenFull::Wait => "wait",
    };
    Err(error!(Unsupported, "it was made with when_full = {when_full:?}, which cannot be changed"))
}

/// Makes the declared subscribers, and starts the routes that are not running. The server must be
/// listening. Returns what could not be done.
pub(super) fn start_routes(
    realm: &Realm,
    routes: &mut Routes,
    config: &Config,
    now: &Present,
) -> Vec<Error> {
    let routed =
        config.routes.iter().map(|(name, route)| (route.subscriber.channel.clone(), name.clone()));
    *super::lock(&realm.routed) = routed.collect();
    if config.declared_subscribers().next().is_none() {
        return Vec::new();
    }
    // With a slash in it, no directory is taken for a network address.
    match crate::connect(realm.directory.path().join(".")) {
        Ok(client) => {
            [declared::declare(&client, config, now), routes.start(&client, config)].concat()
        }
        Err(error) => {
            tracing::error!("subscribers and routes are not as declared: {error}");
            vec![error]
        }
    }
}

/// A new gate ends every stream, so that its client is checked again. An equal one is not sent.
fn replace_gate(realm: &Realm, gate: Gate) {
    gate.warn_of_certificate();
    let old = realm.gate.borrow().clone();
    if *old == gate {
        return;
    }
    if gate.policy.is_empty() && !old.policy.is_empty() && realm.info.addresses().next().is_some() {
        tracing::warn!(
            "no access rule is left, so anyone on this machine may read and publish over TCP"
        );
    }
    realm.gate.send_replace(Arc::new(gate));
    tracing::info!("the access rules or TLS have changed; connected clients are checked again");
}

fn needing_restart(running: &Config, wanted: &Config) -> impl Iterator<Item = &'static str> {
    // Every field is named, so that a new one cannot be overlooked.
    let Config {
        directory,
        flush_interval,
        listen,
        datalink,
        http,
        http_hosts,
        workers,
        buffer_memory,
        size: _,
        access: _,
        tls: _,
        channels: _,
        subscribers: _,
        routes: _,
        route_workers: _,
        mounts: _,
        joins: _,
    } = wanted;
    let changes = [
        ("directory", *directory != running.directory),
        ("flush_interval", *flush_interval != running.flush_interval),
        ("listen", *listen != running.listen),
        ("datalink", *datalink != running.datalink),
        ("http", *http != running.http),
        ("http_hosts", *http_hosts != running.http_hosts),
        ("workers", *workers != running.workers),
        ("buffer_memory", *buffer_memory != running.buffer_memory),
    ];
    changes.into_iter().filter_map(|(setting, has_changed)| has_changed.then_some(setting))
}
