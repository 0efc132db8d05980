//! A server's settings.

use std::path::PathBuf;
use std::time::Duration;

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
}

impl Config {
    /// The default settings for a realm in this directory.
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        Self { directory: directory.into(), size: None, flush_interval: Duration::from_secs(1) }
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
        Ok(())
    }
}
