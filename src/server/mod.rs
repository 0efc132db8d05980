//! The server: it owns a directory, creates and recovers its rings, flushes them, and grants
//! clients their descriptors.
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

mod census;
mod config;
mod directory;
mod hosted;
mod link;
mod realm;
mod session;

use std::sync::Arc;
use std::time::Duration;

use tokio::net::UnixListener;
use tokio::runtime::{self, Runtime};
use tokio::time::MissedTickBehavior;

pub use config::Config;

use crate::error::{Context, Result, error};
use realm::Realm;

/// Threads for work that may wait on the disk. They are started as needed.
const MAX_BLOCKING_THREADS: usize = 16;

/// A running server, with threads of its own. Dropping it stops it.
#[derive(Debug)]
pub struct Server {
    realm: Arc<Realm>,
    /// None once it has stopped.
    runtime: Option<Runtime>,
}

impl Server {
    /// Takes the directory, recovers what it holds, and returns once clients can connect.
    pub fn start(config: Config) -> Result<Self> {
        let realm = Arc::new(Realm::open(config)?);
        let mut server = Self { realm: realm.clone(), runtime: None };
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .max_blocking_threads(MAX_BLOCKING_THREADS)
            .thread_name("ringbus")
            .enable_all()
            .build()
            .context("cannot start the server's threads")?;
        // From here on a failure drops the server, which stops it cleanly.
        let runtime = server.runtime.insert(runtime);
        let listener = {
            let _inside = runtime.enter();
            realm.directory.listen()?
        };
        runtime.spawn(accept(listener, realm.clone()));
        runtime.spawn(maintain(realm.clone()));
        tracing::info!(directory = ?realm.config.directory, "ready");
        Ok(server)
    }

    /// Stops cleanly, with all messages on disk. Attached publishers wait for the next start.
    pub fn stop(mut self) -> Result<()> {
        self.shut_down()
    }

    fn shut_down(&mut self) -> Result<()> {
        let Some(runtime) = self.runtime.take() else { return Ok(()) };
        self.realm.directory.stop_listening();
        // A runtime cannot be dropped within another, and the caller may be in one.
        std::thread::scope(|scope| drop(scope.spawn(|| drop(runtime))));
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

async fn accept(listener: UnixListener, realm: Arc<Realm>) {
    loop {
        match listener.accept().await {
            Ok((socket, _)) => drop(tokio::spawn(session::serve(socket, realm.clone()))),
            Err(cause) => {
                // Out of descriptors, most likely. Those who wait are served when some are free.
                tracing::warn!("cannot accept a connection: {cause}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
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
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|cause| Err(error!(Io, "the server gave up: {cause}")))
}
