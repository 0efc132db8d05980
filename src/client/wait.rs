//! How long a call may block. Timeouts are monotonic: a step of the system clock changes nothing.

use std::time::{Duration, Instant};

/// How long a call may wait. A [`Duration`] converts into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// Not at all. Calling a reader in a loop with this gives the lowest latency.
    No,
    /// This long at most.
    For(Duration),
    /// As long as it takes.
    Forever,
}

impl From<Duration> for Wait {
    fn from(duration: Duration) -> Self {
        Self::For(duration)
    }
}

/// A wait that starts when it is first asked about, so that a call that need not wait reads no clock.
#[derive(Debug)]
pub(crate) struct Deadline {
    wait: Wait,
    started: Option<Instant>,
}

impl Deadline {
    #[inline]
    pub fn new(wait: Wait) -> Self {
        Self { wait, started: None }
    }

    #[inline]
    pub fn is_no_wait(&self) -> bool {
        self.wait == Wait::No
    }

    /// The time left, if there is any.
    #[inline]
    pub fn remaining(&mut self) -> Option<Duration> {
        match self.wait {
            Wait::No => None,
            Wait::For(duration) => {
                let waited = self.started.get_or_insert_with(Instant::now).elapsed();
                duration.checked_sub(waited).filter(|left| !left.is_zero())
            }
            Wait::Forever => Some(Duration::MAX),
        }
    }
}
