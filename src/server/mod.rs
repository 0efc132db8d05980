//! The server: it owns a directory, creates and recovers its rings, flushes them, grants local
//! clients their descriptors, and appends and reads for all others.
//!
//! `ringbus serve` is this module and a wait for signals. A program can run a server itself:
//!
//! ```
//! use ringbus::server::{Config, Server};
//!
//! let directory = tempfile::tempdir()?;
//! let mut config = Config::new(directory.path());
//! config.size = Some(1 << 20);
//! let server = Server::start(config)?;
//! assert!(ringbus::connect(&directory)?.channel("main")?.status()?.healthy);
//! server.stop()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod access;
mod admin;
mod backlog;
mod budget;
mod caller;
mod census;
mod channels;
mod config;
mod config_file;
mod database;
mod datalink;
mod declared;
mod directory;
#[cfg(any(fuzzing, test))]
pub(crate) mod fuzz;
mod gate;
mod guests;
mod hosted;
mod http;
mod identity;
mod imports;
mod intake;
mod joins;
mod link;
mod listen;
mod names;
mod news;
mod producers;
mod publishing;
mod pump;
mod reading;
mod realm;
mod reload;
mod reports;
mod routes;
mod selections;
mod session;
mod span;
mod state_file;
mod subscribers;
mod tap;
mod tenure;
mod turn;
mod upkeep;
mod users;
mod values;
mod web_origin;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::runtime::{self, Runtime};
use tokio::time::MissedTickBehavior;

pub use access::{Right, Rule, Who};
pub use config::{Config, DataLink, TlsFiles};
pub use declared::DeclaredSubscriber;
pub use joins::declared::{DeclaredJoin, DeclaredMount};
pub use routes::{Command, Destination, Email, Route, Security, Trust, Webhook};
// Public for the `ringbus` program alone, and no promise to others.
#[doc(hidden)]
pub use {
    routes::{CommandRun, Report, run_command},
    values::{byte_size, duration, listen_address, ring_size},
};

use crate::error::{Context, Error, Result, error};
use crate::wire::{MAIN_CHANNEL, ServerInfo};
use declared::Present;
use joins::declared::Declarer;
use listen::Listener;
use realm::Realm;
use routes::Routes;

/// Threads for work that may wait on the disk. They are started as needed.
const MAX_BLOCKING_THREADS: usize = 64;

/// A running server, with threads of its own. Dropping it stops it.
#[derive(Debug)]
pub struct Server {
    realm: Arc<Realm>,
    routes: Routes,
    joins: Declarer,
    /// None once it has stopped.
    threads: Option<Threads>,
}

impl Server {
    /// Takes the directory, recovers what it holds, and returns once clients can connect.
    pub fn start(mut config: Config) -> Result<Self> {
        let gate = config.validate()?;
        gate.warn_of_certificate();
        config.size = config.declared_size(MAIN_CHANNEL).or(config.size);
        let admits_other_users = gate.policy.admits_other_users();
        let threads = Threads::start(config.workers)?;
        let inside = threads.0.as_ref().map(Runtime::enter);
        let ports = listen::bind_all(&config)?;
        let realm = Arc::new(Realm::open(config, gate, &ports)?);
        reload::declare(&realm, &realm.config);
        let present = Present::note(&realm);
        let mut joins = Declarer::default();
        joins.prepare(&realm, &realm.config);
        let socket = realm.directory.listen().and_then(|socket| {
            realm.directory.admit_other_users(admits_other_users).map(|()| socket)
        });
        let started = socket.map(|socket| {
            // Before any client is served, or a worker would be told that its subscriber is gone.
            subscribers::resume(&realm);
            imports::resume(&realm);
            realm.joins.resume();
            for listener in ports.into_iter().chain([Listener::local(socket)]) {
                tokio::spawn(listener.serve(realm.clone()));
            }
            tokio::spawn(maintain(realm.clone()));
        });
        drop(inside);
        // A failure drops the server, which stops it cleanly.
        let mut server = Self { realm, routes: Routes::default(), joins, threads: Some(threads) };
        started?;
        let Self { realm, routes, joins, .. } = &mut server;
        reload::start_routes(realm, routes, &realm.config, &present);
        joins.declare(realm, &realm.config);
        let ServerInfo { listening, datalink, http, .. } = &realm.info;
        tracing::info!(directory = ?realm.config.directory, ?listening, ?datalink, ?http, "ready");
        Ok(server)
    }

    /// Who it is, and the ports that it has got.
    pub fn info(&self) -> &ServerInfo {
        &self.realm.info
    }

    /// Applies new access rules, TLS files, channels, subscribers, routes, mounts and joins.
    /// It waits for any resize, and up to 10 seconds for the deliveries of routes that change.
    ///
    /// It fails, and changes nothing, if the configuration is invalid. Otherwise it returns what it
    /// could not apply, which it also logs: each setting that needs a restart, and all that could not
    /// be made as declared.
    pub fn reload(&mut self, config: &Config) -> Result<Vec<Error>> {
        reload::reload(&self.realm, &mut self.routes, &mut self.joins, config)
    }

    /// Stops cleanly, with all messages on disk. Attached publishers wait for the next start.
    /// Deliveries that routes have begun get 10 seconds to finish.
    pub fn stop(mut self) -> Result<()> {
        self.shut_down()
    }

    fn shut_down(&mut self) -> Result<()> {
        let Some(threads) = self.threads.take() else { return Ok(()) };
        self.joins.stop();
        self.realm.joins.stop();
        // Routes are clients, and need the server to settle what they hold.
        self.routes.stop_except(&BTreeMap::new());
        self.realm.directory.stop_listening();
        drop(threads);
        imports::save(&self.realm);
        self.realm.seal()?;
        tracing::info!("stopped");
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Err(error) = self.shut_down() {
            tracing::error!("{error}");
        }
    }
}

/// The server's fixed pool of workers.
#[derive(Debug)]
struct Threads(Option<Runtime>);

impl Threads {
    fn start(workers: usize) -> Result<Self> {
        let mut builder = runtime::Builder::new_multi_thread();
        builder
            .worker_threads(workers)
            .max_blocking_threads(MAX_BLOCKING_THREADS)
            .thread_name("ringbus");
        builder
            .enable_all()
            .build()
            .map(Some)
            .map(Self)
            .context("cannot start the server's threads")
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // A runtime cannot be dropped within another, and the caller may be in one.
        std::thread::scope(|scope| drop(scope.spawn(|| drop(self.0.take()))));
    }
}

/// No lock here guards an invariant that a panic could leave half made.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn maintain(realm: Arc<Realm>) {
    let mut ticks = tokio::time::interval(realm.config.flush_interval);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        let realm = realm.clone();
        if let Err(cause) = tokio::task::spawn_blocking(move || realm.maintain()).await {
            tracing::error!("the upkeep of the rings failed: {cause}");
        }
    }
}

/// Runs work that may wait on the disk where it stalls no connection.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|cause| match cause.is_cancelled() {
        true => Err(error!(NoServer, "the server is stopping")),
        false => Err(error!(Io, "the server gave up: {cause}")),
    })
}
