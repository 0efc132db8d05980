//! Routes: they deliver a subscriber's messages to a command, a webhook or e-mail.
//!
//! A route is an ordinary worker, with the public client, over the server's own Unix socket. So it
//! has a worker's guarantees, and the subscribers know nothing of it. A [`crew`] takes messages
//! when its [`pool`] has room, a [`worker`] settles them, and a [`courier`] talks to the destination.

mod command;
mod courier;
mod crew;
mod email;
mod parcel;
mod pool;
mod route;
mod shell;
mod subject;
mod trust;
mod verdicts;
mod webhook;
mod worker;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use command::Command;
pub use email::{Email, Security};
pub use route::{Destination, Route};
pub(super) use route::{MAX_ROUTES, check_batch, check_batch_wait};
pub use shell::{CommandRun, run_command};
pub(super) use subject::Subject;
pub use trust::Trust;
pub use webhook::Webhook;
pub use worker::Report;
pub(super) use worker::check_timeout;
pub(super) use {email::mailbox, webhook::header_value};

use super::Config;
use crate::client::Realm;
use crate::error::Error;
use crew::Crew;
use pool::Pool;

/// The routes that are running.
#[derive(Debug, Default)]
pub(super) struct Routes {
    crews: BTreeMap<String, Crew>,
    common: Arc<Pool>,
}

impl Routes {
    /// Starts each route that is not running. Returns why any could not be started.
    pub fn start(&mut self, realm: &Realm, config: &Config) -> Vec<Error> {
        let sharing = config.routes.values().filter(|route| route.workers.is_none()).count();
        self.common.resize(config.route_workers.saturating_sub(sharing));
        let mut failures = Vec::new();
        for (name, route) in &config.routes {
            if !self.crews.contains_key(name) {
                match Crew::start(realm, name, route, &self.common) {
                    Ok(crew) => drop(self.crews.insert(name.clone(), crew)),
                    Err(error) => {
                        tracing::error!(route = name, "not started: {error}");
                        failures.push(error);
                    }
                }
            }
        }
        failures
    }

    /// Stops all but these, side by side, and waits until they hold no message.
    pub fn stop_except(&mut self, kept: &BTreeMap<String, Route>) {
        let ending = self.crews.extract_if(.., |name, crew| kept.get(name) != Some(&crew.route));
        drop(Vec::from_iter(ending.inspect(|(_, crew)| crew.ask_to_stop())));
    }
}
