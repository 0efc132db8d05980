//! When to try again after a connection is lost.

use std::time::{Duration, Instant};

use crate::error::{Error, ErrorKind, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The first retry comes at once, and later ones after pauses that double.
#[derive(Debug, Default)]
pub(crate) struct Backoff {
    pause: Duration,
    /// The last failure and when to try again, until something succeeds.
    failed: Option<(Error, Instant)>,
}

impl Backoff {
    /// Notes a failure that may pass, and gives back any other.
    pub fn fail(&mut self, error: Error) -> Result<()> {
        if !matches!(
            error.kind(),
            ErrorKind::NoServer | ErrorKind::TimedOut | ErrorKind::LimitReached
        ) {
            return Err(error);
        }
        // Clients that lost their server together should not all come back together.
        let spread = 0.5 + f64::from(crate::ring::random().unwrap_or(0) as u8) / 512.0;
        self.failed = Some((error, Instant::now() + self.pause.mul_f64(spread)));
        self.pause = (2 * self.pause).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        Ok(())
    }

    pub fn succeed(&mut self) {
        *self = Self::default();
    }

    /// For a new connection that has yet to prove itself: if it fails, the pauses go on growing.
    pub fn forget_failure(&mut self) {
        self.failed = None;
    }

    /// How long until the next try is due.
    pub fn remaining(&self) -> Duration {
        self.failed
            .as_ref()
            .map_or(Duration::ZERO, |(_, due)| due.saturating_duration_since(Instant::now()))
    }

    /// Whether the retry that comes at once has failed too.
    pub fn has_retried(&self) -> bool {
        self.pause > FIRST_PAUSE
    }

    pub fn last_failure(&self) -> Option<&Error> {
        self.failed.as_ref().map(|(error, _)| error)
    }
}
