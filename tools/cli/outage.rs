//! What a command that waits for messages does about a lost server.

use std::time::{Duration, Instant};

use crate::outcome::{Failure, Result};
use crate::output;

/// How long a command that is meant to end tries to reach a server that it has lost.
pub const OUTAGE_LIMIT: Duration = Duration::from_secs(10);
/// A cut that is mended sooner is not worth a word.
const QUIET: Duration = Duration::from_millis(100);

/// Reports each loss of the server once, and fails if one outlasts the limit.
#[derive(Debug)]
pub struct Outage {
    limit: Option<Duration>,
    since: Option<Instant>,
    is_reported: bool,
}

impl Outage {
    pub fn new(limit: Option<Duration>) -> Self {
        Self { limit, since: None, is_reported: false }
    }

    pub fn watch(&mut self, cause: Option<&ringbus::Error>) -> Result<()> {
        let Some(cause) = cause else {
            (self.since, self.is_reported) = (None, false);
            return Ok(());
        };
        let lasted = self.since.get_or_insert_with(Instant::now).elapsed();
        if let Some(limit) = self.limit.filter(|limit| lasted > *limit) {
            return Err(Failure::failed(format_args!(
                "gave up after {limit:?}, before the last message: {cause}"
            )));
        }
        if lasted >= QUIET && !std::mem::replace(&mut self.is_reported, true) {
            output::report(format_args!("reconnecting: {cause}"))?;
        }
        Ok(())
    }
}
