//! All that a server owns: its directory and its channels.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::Instant;

use super::Config;
use super::admin::{MAX_CHANGES, MAX_FAR_CHANGES};
use super::budget::Budget;
use super::census::MAX_CENSUSES;
use super::channels::Channels;
use super::directory::Directory;
use super::gate::Gate;
use super::hosted::Hosted;
use super::joins::Joins;
use super::listen::{Listener, Protocol};
use super::selections::Selections;
use super::turn::MAX_COSTLY_TURNS;
use super::upkeep::Rota;
use crate::error::{Result, error};
use crate::message::Time;
use crate::ring::{Excess, Role};
use crate::wire::{ChannelOptions, ChannelStatus, MAIN_CHANNEL, Resized, ServerInfo};

#[derive(Debug)]
pub(super) struct Realm {
    pub config: Config,
    pub info: ServerInfo,
    pub channels: Channels,
    pub joins: Joins,
    /// The channel and the subscriber of each route.
    pub routed: Mutex<BTreeSet<(String, String)>>,
    /// Turns at changing channels for clients.
    pub changes: Arc<Semaphore>,
    /// Turns at changes that wait for another server.
    pub far_changes: Arc<Semaphore>,
    pub budget: Arc<Budget>,
    rota: Rota,
    pub gate: watch::Sender<Arc<Gate>>,
    pub selections: Selections,
    /// Turns at reading for clients whose selections are costly.
    pub costly_turns: Semaphore,
    epoch: Instant,
    censuses: Arc<Semaphore>,
    /// Dropped last, so that the next server finds the rings free.
    pub directory: Directory,
}

impl Realm {
    pub fn open(config: Config, gate: Gate, ports: &[Listener]) -> Result<Self> {
        let directory = Directory::take(&config.directory)?;
        let joins = Joins::load(directory.path())?;
        let main = ChannelOptions {
            size: config.size,
            ..config.channels.get(MAIN_CHANNEL).cloned().unwrap_or_default()
        };
        let channels = Channels::open(directory.path(), &main)?;
        let version = env!("CARGO_PKG_VERSION").to_owned();
        let addresses = |speaks: fn(&Protocol) -> bool| {
            ports.iter().filter(|it| speaks(&it.protocol)).filter_map(Listener::address).collect()
        };
        let info = ServerInfo {
            version,
            pid: std::process::id(),
            started: Time::now(),
            listening: addresses(|it| matches!(it, Protocol::Native)),
            datalink: addresses(|it| matches!(it, Protocol::DataLink(_))),
            http: addresses(|it| matches!(it, Protocol::Http)),
        };
        Ok(Self {
            budget: Budget::new(config.buffer_memory as usize),
            selections: Selections::new(config.buffer_memory as usize),
            config,
            info,
            channels,
            joins,
            routed: Mutex::default(),
            changes: Arc::new(Semaphore::new(MAX_CHANGES)),
            far_changes: Arc::new(Semaphore::new(MAX_FAR_CHANGES)),
            rota: Rota::default(),
            gate: watch::Sender::new(Arc::new(gate)),
            costly_turns: Semaphore::new(MAX_COSTLY_TURNS),
            epoch: Instant::now(),
            censuses: Arc::new(Semaphore::new(MAX_CENSUSES)),
            directory,
        })
    }

    pub fn channel(&self, name: &str) -> Result<Arc<Hosted>> {
        self.channels.find(name)?
    }

    /// Like the next two, this waits for the disk, and for any other change to that channel.
    pub fn create(&self, name: &str, options: &ChannelOptions) -> Result<()> {
        self.channels.create(name, options)
    }

    pub fn resize(&self, name: &str, size: u64, excess: Excess) -> Result<Resized> {
        self.channels.resize(name, size, excess)
    }

    pub fn delete(&self, name: &str) -> Result<()> {
        self.channels.delete(name)
    }

    /// A channel that could not be opened has a status too.
    pub fn status(&self, name: &str) -> Result<ChannelStatus> {
        let (problem, clients, ring) = match self.channels.find(name)? {
            Ok(it) => (it.problem(), it.clients().unwrap_or_default(), it.ring().ok()),
            Err(cause) => (Some(cause.to_string()), Vec::new(), None),
        };
        let count = |role| clients.iter().filter(|client| client.role == role).count() as u64;
        Ok(ChannelStatus {
            channel: name.to_owned(),
            healthy: problem.is_none(),
            problem,
            ring: ring.as_ref().and_then(|ring| ring.summary().ok()),
            publishers: count(Role::Publisher),
            readers: count(Role::Reader),
            flush_interval_ms: self.config.flush_interval.as_millis() as u64,
            syncs: ring.map_or(0, |ring| ring.syncs()),
            server: self.info.clone(),
        })
    }

    /// The right to take a census.
    pub fn permit_census(&self) -> Result<OwnedSemaphorePermit> {
        self.censuses.clone().try_acquire_owned().map_err(|_| {
            error!(LimitReached, "{MAX_CENSUSES} lists of types are being read, which is the limit")
        })
    }

    /// A time at most `period` after `since`, on which many connections' timers fall together.
    pub fn align(&self, since: Instant, period: Duration) -> Instant {
        let (due, grid) = (since + period, period / 2);
        due - Duration::from_nanos(((due - self.epoch).as_nanos() % grid.as_nanos()) as u64)
    }

    pub fn maintain(&self) {
        self.rota.start_round(self.channels.hosted());
    }

    pub fn seal(&self) -> Result<()> {
        self.channels.seal()
    }
}
