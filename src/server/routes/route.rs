//! A route's settings, and their limits.

use std::sync::Arc;
use std::time::Duration;

use super::command::Output;
use super::courier::Depot;
use super::worker::{DEFAULT_TIMEOUT, check_timeout};
use super::{Command, Email, Webhook};
use crate::error::{Result, error};
use crate::server::DeclaredSubscriber;
use crate::server::config::check_workers;

pub const MAX_ROUTES: usize = 256;
const MAX_BATCH: usize = 10_000;

/// Delivers the messages of a subscriber, which has the route's name.
///
/// ```
/// use ringbus::server::{Command, Config, Destination, Route};
///
/// let mut route = Route::new(Destination::Command(Command::new(["logger", "-t", "alarm"])));
/// route.subscriber.options = route.subscriber.options.max_tries(3);
/// let mut config = Config::new("/var/lib/ringbus");
/// config.routes.insert("syslog".into(), route);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Route {
    /// Its subscriber's channel and settings.
    pub subscriber: DeclaredSubscriber,
    /// Where its messages go.
    pub destination: Destination,
    /// How long one message may take: up to a day, and 30 seconds by default.
    pub timeout: Duration,
    /// How many batches it delivers at once, from 1 to 256. By default it shares
    /// [`route_workers`](crate::server::Config::route_workers) with other routes.
    pub workers: Option<usize>,
    /// The most messages that go out together: up to 10,000, and 1 by default.
    pub batch: usize,
    /// How long a batch waits to fill: up to an hour, and not at all by default.
    pub batch_wait: Duration,
}

/// Where a route's messages go.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Destination {
    /// To a run of a program each.
    Command(Command),
    /// Into an HTTP request each.
    Webhook(Webhook),
    /// Into a mail each.
    Email(Email),
}

impl Route {
    /// A route for all new messages of the main channel.
    pub fn new(destination: Destination) -> Self {
        Self {
            subscriber: DeclaredSubscriber::default(),
            destination,
            timeout: DEFAULT_TIMEOUT,
            workers: None,
            batch: 1,
            batch_wait: Duration::ZERO,
        }
    }

    /// Checks all but its subscriber, and contacts nobody.
    pub(in crate::server) fn check(&self) -> Result<()> {
        self.prepare().map(drop)
    }

    pub(super) fn prepare(&self) -> Result<Arc<dyn Depot>> {
        self.workers.map(check_workers).transpose()?;
        check_batch(self.batch)?;
        check_batch_wait(self.batch_wait)?;
        // The worker keeps the time. This only ends a courier that it has walked away from.
        let patience = check_timeout(self.timeout)? + Duration::from_secs(1);
        Ok(match &self.destination {
            Destination::Command(command) => Arc::new(command.prepare(Output::Dropped)?),
            Destination::Webhook(webhook) => Arc::new(webhook.prepare(patience)?),
            Destination::Email(email) => Arc::new(email.prepare(patience)?),
        })
    }
}

pub fn check_batch(batch: usize) -> Result<usize> {
    if (1..=MAX_BATCH).contains(&batch) {
        return Ok(batch);
    }
    Err(error!(InvalidInput, "invalid batch of {batch}: it may be from 1 to {MAX_BATCH} messages"))
}

pub fn check_batch_wait(wait: Duration) -> Result<Duration> {
    if wait <= Duration::from_hours(1) {
        return Ok(wait);
    }
    Err(error!(InvalidInput, "invalid batch wait {wait:?}: it may be up to an hour"))
}
