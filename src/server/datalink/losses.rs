//! Counts and logs what a reader misses, since DataLink has no way to tell it.
//!
//! A loss is logged at once if none has been lately. Those that follow are summed up in one line, so
//! the log stays short and its counts still add up.

use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use crate::server::guests::Guest;
use crate::server::lock;

const LOG_PERIOD: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Losses {
    pub guest: Arc<Guest>,
    log: Mutex<Log>,
}

#[derive(Debug)]
struct Log {
    channel: String,
    client: String,
    quiet_until: Instant,
    /// How many messages have been lost and not yet logged, and the first cause.
    unlogged: Option<(u64, String)>,
    further_causes: u64,
}

impl Losses {
    pub fn new(guest: Arc<Guest>, channel: String, client: String) -> Arc<Self> {
        let log =
            Log { channel, client, quiet_until: Instant::now(), unlogged: None, further_causes: 0 };
        Arc::new(Self { guest, log: log.into() })
    }

    pub fn count(&self, messages: u64, cause: &dyn Display) {
        self.guest.report_lost(messages);
        let log = &mut *lock(&self.log);
        match &mut log.unlogged {
            Some((lost, _)) => {
                *lost = lost.saturating_add(messages);
                log.further_causes += 1;
            }
            none => *none = Some((messages, cause.to_string())),
        }
        log.write_if_due();
    }

    /// When [`Self::attend`] has something to log.
    pub fn due(&self) -> Option<Instant> {
        let log = lock(&self.log);
        log.unlogged.is_some().then_some(log.quiet_until)
    }

    pub fn attend(&self) {
        lock(&self.log).write_if_due();
    }
}

impl Log {
    fn write_if_due(&mut self) {
        if Instant::now() >= self.quiet_until {
            self.write();
        }
    }

    fn write(&mut self) {
        let Some((lost, cause)) = self.unlogged.take() else { return };
        let more = match std::mem::take(&mut self.further_causes) {
            0 => String::new(),
            further => format!(", and {further} more such losses"),
        };
        let Self { channel, client, .. } = &*self;
        tracing::warn!(
            channel,
            client,
            lost,
            "a DataLink reader has missed messages: {cause}{more}"
        );
        self.quiet_until = Instant::now() + LOG_PERIOD;
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.write();
    }
}
