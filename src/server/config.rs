//! A server's settings.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use super::Rule;
use crate::error::{Result, error};
use crate::ring::check_size;

pub(super) const DEFAULT_SIZE: u64 = 256 << 20;

/// A server's settings. Start from [`Config::new`], and change what you need.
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
    /// Who may do what, apart from the server's own user and root, who may do all through the Unix
    /// socket. With no rules, loopback may read and publish.
    pub access: Vec<Rule>,
    /// With this, connections may use TLS, and those from beyond loopback must.
    pub tls: Option<TlsFiles>,
    /// How many threads serve all connections: from 1 to 256, and by default one a core, up to 4.
    pub workers: usize,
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
            access: Vec::new(),
            tls: None,
            workers: std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4)),
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        self.size.map(check_size).transpose()?;
        if !(Duration::from_millis(1)..=Duration::from_secs(60)).contains(&self.flush_interval) {
            let interval = self.flush_interval;
            return Err(error!(
                InvalidInput,
                "invalid flush interval {interval:?}: it may be from 1 ms to 1 minute"
            ));
        }
        if !(1..=256).contains(&self.workers) {
            return Err(error!(
                InvalidInput,
                "invalid number of workers {}: it may be from 1 to 256", self.workers
            ));
        }
        Ok(())
    }
}
