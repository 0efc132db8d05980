//! All that a server owns: its directory and its channels.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit, watch};
use tokio::time::Instant;

use super::Config;
use super::census::MAX_CENSUSES;
use super::directory::Directory;
use super::gate::Gate;
use super::hosted::Hosted;
use crate::error::{Result, error};
use crate::message::Time;
use crate::ring::Role;
use crate::wire::{ChannelStatus, MAIN_CHANNEL, ServerInfo};

#[derive(Debug)]
pub(super) struct Realm {
    pub config: Config,
    pub info: ServerInfo,
    main: Arc<Hosted>,
    pub gate: watch::Sender<Arc<Gate>>,
    /// Turns at compiling clients' selections.
    pub compilers: Semaphore,
    epoch: Instant,
    censuses: Semaphore,
    /// Dropped last, so that the next server finds the rings free.
    pub directory: Directory,
}

impl Realm {
    pub fn open(config: Config, gate: Gate, listening: Vec<SocketAddr>) -> Result<Self> {
        let directory = Directory::take(&config.directory)?;
        let main = Arc::new(Hosted::open(directory.path(), MAIN_CHANNEL, config.size)?);
        let version = env!("CARGO_PKG_VERSION").to_owned();
        let info = ServerInfo { version, pid: std::process::id(), started: Time::now(), listening };
        Ok(Self {
            config,
            info,
            main,
            gate: watch::Sender::new(Arc::new(gate)),
            compilers: Semaphore::new(2),
            epoch: Instant::now(),
            censuses: Semaphore::new(MAX_CENSUSES),
            directory,
        })
    }

    pub fn channel(&self, name: &str) -> Result<Arc<Hosted>> {
        match name {
            MAIN_CHANNEL => Ok(self.main.clone()),
            _ => Err(error!(NotFound, "there is no channel {name:?}")),
        }
    }

    pub fn status(&self, name: &str) -> Result<ChannelStatus> {
        let channel = self.channel(name)?;
        let problem = channel.problem();
        let clients = channel.clients().unwrap_or_default();
        let count = |role| clients.iter().filter(|client| client.role == role).count() as u64;
        Ok(ChannelStatus {
            channel: name.to_owned(),
            healthy: problem.is_none(),
            problem,
            ring: channel.ring().and_then(|ring| ring.summary()).ok(),
            publishers: count(Role::Publisher),
            readers: count(Role::Reader),
            flush_interval_ms: self.config.flush_interval.as_millis() as u64,
            syncs: channel.ring().map_or(0, |ring| ring.syncs()),
            server: self.info.clone(),
        })
    }

    /// The right to take a census.
    pub fn permit_census(&self) -> Result<SemaphorePermit<'_>> {
        self.censuses.try_acquire().map_err(|_| {
            error!(LimitReached, "{MAX_CENSUSES} lists of types are being read, which is the limit")
        })
    }

    /// A time at most `period` after `since`, on which many connections' timers fall together.
    pub fn align(&self, since: Instant, period: Duration) -> Instant {
        let (due, grid) = (since + period, period / 2);
        due - Duration::from_nanos(((due - self.epoch).as_nanos() % grid.as_nanos()) as u64)
    }

    pub fn maintain(&self) {
        self.main.maintain();
    }

    pub fn seal(&self) -> Result<()> {
        self.main.seal()
    }
}
