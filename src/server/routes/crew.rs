//! The threads of one route: one that gathers batches, and one for each batch that is going out.
//!
//! Leases belong to a connection, so each batch takes its connection with it. Only one thread
//! waits for messages, so that a batch fills before the next is begun.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle, Scope};
use std::time::{Duration, Instant};

use super::Route;
use super::parcel::Origin;
use super::pool::{Pool, Share};
use super::worker::{Duty, Load, Report, TICK, pause};
use crate::client::{Outcome, Realm, Subscriber};
use crate::error::{Context, Error, Result};
use crate::server::lock;

/// How long a route rests when it cannot work for its subscriber.
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// For how long a thread goes on to further batches, before it lets another route have its seat.
const TURN: Duration = Duration::from_millis(50);

/// A running route. Dropping it stops it, and waits for that.
#[derive(Debug)]
pub struct Crew {
    pub route: Route,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Crew {
    pub fn start(realm: &Realm, name: &str, route: &Route, common: &Arc<Pool>) -> Result<Self> {
        let share = Share::of(route.workers.map_or(common.clone(), |workers| {
            let own = Pool::default();
            own.resize(workers - 1);
            own.into()
        }));
        let origin = Origin { channel: route.subscriber.channel.clone(), subscriber: name.into() };
        let (depot, timeout, batch) =
            (route.prepare()?, route.timeout, (route.batch, route.batch_wait));
        let stop = Arc::new(AtomicBool::new(false));
        let (realm, flag) = (realm.clone(), stop.clone());
        let thread = spawner().spawn(move || {
            let duty = Duty { origin, depot, timeout, stop: &flag };
            Foreman { realm, duty, batch, share, idle: Mutex::default() }.run();
        });
        let thread = Some(thread.context("cannot start a thread")?);
        Ok(Self { route: route.clone(), stop, thread })
    }

    pub fn ask_to_stop(&self) {
        self.stop.store(true, Ordering::Relaxed);
        self.thread.iter().for_each(|thread| thread.thread().unpark());
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.ask_to_stop();
        // A panic has been printed already.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

struct Foreman<'a> {
    realm: Realm,
    duty: Duty<'a>,
    batch: (usize, Duration),
    share: Share,
    /// Connections that hold no message.
    idle: Mutex<Vec<Subscriber>>,
}

impl Foreman<'_> {
    fn run(&self) {
        thread::scope(|scope| {
            let mut problem = None;
            while !self.duty.is_stopped() {
                let failure = self.dispatch(scope).err();
                if let Some(error) = &failure {
                    if failure != problem {
                        self.complain(error);
                    }
                    // The others may be workers of a subscriber that has been removed.
                    lock(&self.idle).clear();
                    thread::park_timeout(RETRY_PAUSE);
                }
                problem = failure;
            }
        });
    }

    /// Sends one batch on its way, if there is room and a message comes soon.
    fn dispatch<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) -> Result<()> {
        if !self.share.has_room(TICK) {
            return Ok(());
        }
        let Origin { channel, subscriber: name } = &self.duty.origin;
        let idle = lock(&self.idle).pop();
        let mut subscriber =
            idle.map_or_else(|| self.realm.channel(channel)?.subscriber(name), Ok)?;
        let mut log = |report: Report<'_>| log(name, report);
        let Some(mut load) = Load::gather(&self.duty, &mut subscriber, self.batch, TICK, &mut log)?
        else {
            lock(&self.idle).push(subscriber);
            return Ok(());
        };
        // Another route may have taken the seat meanwhile. After a stop, releasing needs none.
        let mut seat = None;
        while seat.is_none() && !self.duty.is_stopped() {
            load.renew(&mut subscriber)?;
            seat = self.share.take(pause(&subscriber));
        }
        let deliver = move || {
            match self.work_turn(load, &mut subscriber, &mut log) {
                Ok(()) => lock(&self.idle).push(subscriber),
                Err(error) => self.complain(&error),
            }
            drop(seat);
        };
        spawner().spawn_scoped(scope, deliver).map(drop).context("cannot start a thread")
    }

    /// Delivers a batch, and then those that need no waiting for. So in a backlog all threads take,
    /// and their takes share the server's syncs.
    fn work_turn(
        &self,
        first: Load,
        subscriber: &mut Subscriber,
        log: &mut dyn FnMut(Report<'_>),
    ) -> Result<()> {
        let (started, mut next, (_, linger)) = (Instant::now(), Some(first), self.batch);
        while let Some(load) = next.take() {
            load.deliver(&self.duty, subscriber, log)?;
            if linger.is_zero() && started.elapsed() < TURN && !self.duty.is_stopped() {
                next = Load::gather(&self.duty, subscriber, self.batch, Duration::ZERO, log)?;
            }
        }
        Ok(())
    }

    fn complain(&self, error: &Error) {
        tracing::error!(route = self.duty.origin.subscriber, "cannot deliver: {error}");
    }
}

fn spawner() -> thread::Builder {
    thread::Builder::new().name("ringbus-route".into())
}

fn log(route: &str, report: Report<'_>) {
    match report {
        Report::Gap(gap) => tracing::warn!(route, "missed {gap}"),
        Report::Tried { message, tries, outcome } => {
            let seq = message.seq().get();
            match outcome {
                Outcome::Ack => tracing::debug!(route, seq, tries, "delivered"),
                Outcome::Retry(reason) => tracing::warn!(route, seq, tries, "failed: {reason}"),
                Outcome::Reject(reason) => tracing::warn!(route, seq, tries, "rejected: {reason}"),
            }
        }
    }
}
