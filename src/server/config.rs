//! A server's settings.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use super::directory::Directory;
use super::gate::Gate;
use super::listen::Protocol;
use super::routes::MAX_ROUTES;
use super::{DeclaredJoin, DeclaredMount, DeclaredSubscriber, Route, Rule, web_origin};
use crate::error::{Result, error};
use crate::ring::check_size;
use crate::wire::{ChannelOptions, MAIN_CHANNEL, MAX_CHANNELS, check_channel_name};

pub(super) const DEFAULT_SIZE: u64 = 256 << 20;

/// A server's settings. Start from [`Config::new`] or [`Config::load`], and change what you need.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The realm's directory. If it is missing it is created, for its owner only.
    pub directory: PathBuf,
    /// The size of the main channel's ring if it has to be created; 256 MiB by default.
    pub size: Option<u64>,
    /// How often new messages are written to disk: from 1 ms to 1 minute, and 1 second by default.
    pub flush_interval: Duration,
    /// Where to take TCP connections; by default nowhere. Beyond loopback that needs `access` rules.
    pub listen: Vec<SocketAddr>,
    /// Where to speak DataLink, under the same rules; by default nowhere.
    pub datalink: Vec<DataLink>,
    /// Where to speak HTTP, under the same rules; by default nowhere.
    pub http: Vec<SocketAddr>,
    /// The names by which the HTTP listeners may be reached, apart from addresses, `localhost` and
    /// this machine's own name.
    pub http_hosts: Vec<String>,
    /// Who may do what, apart from the server's own user and root, who may do all through the Unix
    /// socket. With no rules, loopback may read and publish.
    pub access: Vec<Rule>,
    /// With this, connections may use TLS, and those from beyond loopback must.
    pub tls: Option<TlsFiles>,
    /// How many threads serve all connections: from 1 to 256, and by default one a core, up to 4.
    pub workers: usize,
    /// How many bytes all connections together may hold while they wait for their clients: from
    /// 16 MiB to 1 TiB, and 512 MiB by default. Past that, the slowest are closed. Their large
    /// selections may take as much again.
    pub buffer_memory: u64,
    /// Channels that must exist. One that has a size here is resized to it, unless that would drop
    /// messages. Channels that are not named are left as they are.
    pub channels: BTreeMap<String, ChannelOptions>,
    /// Subscribers that must exist, by name. Those that are not named are left as they are.
    pub subscribers: BTreeMap<String, DeclaredSubscriber>,
    /// Up to 256 routes, each of which declares the subscriber of its name.
    pub routes: BTreeMap<String, Route>,
    /// How many batches the routes without workers of their own deliver at once: from 1 to 256, and
    /// 8 by default. Each of them can always deliver one.
    pub route_workers: usize,
    /// Realms that must be mounted, by name. Mounts that are not named are left as they are.
    pub mounts: BTreeMap<String, DeclaredMount>,
    /// Joins that must exist. One that cannot be made yet is tried again in the background. Those
    /// that are not named are left as they are.
    pub joins: Vec<DeclaredJoin>,
}

/// A listener for DataLink clients.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DataLink {
    /// Where it listens.
    pub address: SocketAddr,
    /// The channel that its clients use.
    pub channel: String,
}

impl DataLink {
    /// A listener on this address for this channel.
    pub fn new(address: SocketAddr, channel: impl Into<String>) -> Self {
        Self { address, channel: channel.into() }
    }
}

/// What a server needs for TLS, in PEM files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TlsFiles {
    /// Its certificate, followed by any intermediate ones.
    pub certificate: PathBuf,
    /// That certificate's private key.
    pub key: PathBuf,
}

impl Config {
    /// The default settings for a realm in this directory.
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        Self {
            directory: directory.into(),
            size: None,
            flush_interval: Duration::from_secs(1),
            listen: Vec::new(),
            datalink: Vec::new(),
            http: Vec::new(),
            http_hosts: Vec::new(),
            access: Vec::new(),
            tls: None,
            workers: std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4)),
            buffer_memory: 512 << 20,
            channels: BTreeMap::new(),
            subscribers: BTreeMap::new(),
            routes: BTreeMap::new(),
            route_workers: 8,
            mounts: BTreeMap::new(),
            joins: Vec::new(),
        }
    }

    /// Checks all that can be known without starting: the values, the rules, the certificate with
    /// its key and dates, and the directory's place. It changes nothing, and opens no port.
    pub fn check(&self) -> Result<()> {
        self.validate()?.check_certificate()?;
        Directory::check(&self.directory)
    }

    /// Checks the values, and gives the gate that they describe.
    pub(super) fn validate(&self) -> Result<Gate> {
        if self.directory.as_os_str().is_empty() {
            return Err(error!(InvalidInput, "the configuration names no directory"));
        }
        self.size.map(check_size).transpose()?;
        check_flush_interval(self.flush_interval)?;
        check_workers(self.workers)?;
        check_buffer_memory(self.buffer_memory)?;
        let addresses: Vec<_> = self.ports().map(|(address, _)| address).collect();
        for (index, address) in addresses.iter().enumerate() {
            if address.port() != 0 && addresses[..index].contains(address) {
                return Err(error!(InvalidInput, "cannot listen on {address} twice"));
            }
        }
        self.datalink.iter().try_for_each(|it| check_channel_name(&it.channel))?;
        self.http_hosts.iter().try_for_each(|name| web_origin::check_name(name))?;
        let count = 1 + self.channels.keys().filter(|name| *name != MAIN_CHANNEL).count();
        if count > MAX_CHANNELS {
            return Err(error!(
                InvalidInput,
                "{count} channels are declared, counting main, and the limit is {MAX_CHANNELS}"
            ));
        }
        for (name, options) in &self.channels {
            check_channel_name(name)?;
            options.size.map(check_size).transpose()?;
        }
        self.validate_routes()?;
        super::joins::declared::validate(self)?;
        Gate::new(self)
    }

    /// Each TCP listener's address, and what is spoken there.
    pub(super) fn ports(&self) -> impl Iterator<Item = (SocketAddr, Protocol)> {
        let native = self.listen.iter().map(|address| (*address, Protocol::Native));
        let datalink = self
            .datalink
            .iter()
            .map(|it| (it.address, Protocol::DataLink(it.channel.as_str().into())));
        native.chain(datalink).chain(self.http.iter().map(|address| (*address, Protocol::Http)))
    }

    fn validate_routes(&self) -> Result<()> {
        check_workers(self.route_workers)?;
        if self.routes.len() > MAX_ROUTES {
            let count = self.routes.len();
            return Err(error!(
                InvalidInput,
                "{count} routes are declared, and the limit is {MAX_ROUTES}"
            ));
        }
        for (name, declared) in self.declared_subscribers() {
            declared
                .check(name)
                .map_err(|error| error.about(format_args!("subscriber {name:?}")))?;
        }
        self.routes.iter().try_for_each(|(name, route)| {
            self.check_unshared(name, route)?;
            route.check().map_err(|error| error.about(format_args!("route {name:?}")))
        })
    }

    pub(super) fn check_unshared(&self, name: &str, route: &Route) -> Result<()> {
        if self.subscribers.get(name).is_some_and(|it| it.channel == route.subscriber.channel) {
            return Err(error!(
                InvalidInput,
                "{name:?} is declared as a subscriber and as a route; keep the route alone"
            ));
        }
        Ok(())
    }

    pub(super) fn declared_subscribers(
        &self,
    ) -> impl Iterator<Item = (&String, &DeclaredSubscriber)> {
        self.subscribers
            .iter()
            .chain(self.routes.iter().map(|(name, route)| (name, &route.subscriber)))
    }

    pub(super) fn declared_size(&self, channel: &str) -> Option<u64> {
        self.channels.get(channel)?.size
    }
}

pub(super) fn check_flush_interval(interval: Duration) -> Result<Duration> {
    if (Duration::from_millis(1)..=Duration::from_secs(60)).contains(&interval) {
        return Ok(interval);
    }
    Err(error!(
        InvalidInput,
        "invalid flush interval {interval:?}: it may be from 1 ms to 1 minute"
    ))
}

pub(super) fn check_buffer_memory(bytes: u64) -> Result<u64> {
    if (16 << 20..=1 << 40).contains(&bytes) {
        return Ok(bytes);
    }
    Err(error!(
        InvalidInput,
        "invalid buffer memory of {bytes} bytes: it may be from 16 MiB to 1 TiB"
    ))
}

pub(super) fn check_workers(workers: usize) -> Result<usize> {
    if (1..=256).contains(&workers) {
        return Ok(workers);
    }
    Err(error!(InvalidInput, "invalid number of workers {workers}: it may be from 1 to 256"))
}
