//! The threads of one join: one carries and retries, and one tells the other realms how it goes.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::book::Definition;
use super::carry::carry;
use super::ends::Place;
use super::reports::REPORT_INTERVAL;
use crate::error::{Context, Result};
use crate::message::{Selection, Seq};
use crate::server::lock;
use crate::wire::{Direction, End, JoinInfo, JoinRequest, JoinState, Progress};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// How long a server that stops waits for its joins. One that waits for a dead peer is left behind.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Join {
    pub definition: Definition,
    pub selection: Selection,
    /// Its source and its destination.
    pub places: [Place; 2],
    /// These two pass from each definition of a join to the next. The one that carries holds `turn`.
    status: Arc<Mutex<Status>>,
    turn: Arc<Mutex<()>>,
    is_stopping: Mutex<bool>,
    stop: Condvar,
}

#[derive(Clone, Debug)]
struct Status {
    state: JoinState,
    /// `None` until the destination has been reached.
    progress: Option<Progress>,
    /// For a source elsewhere, as of the last report.
    lag: Option<u64>,
    last_error: Option<String>,
}

impl Default for Status {
    fn default() -> Self {
        Self { state: JoinState::Connecting, progress: None, lag: None, last_error: None }
    }
}

impl Join {
    pub fn new(definition: Definition, places: [Place; 2], earlier: Option<&Self>) -> Result<Self> {
        let (status, turn) =
            earlier.map(|it| (it.status.clone(), it.turn.clone())).unwrap_or_default();
        lock::<Status>(&status).state = JoinState::Connecting;
        let selection = definition.options.selection.compile()?;
        Ok(Self {
            definition,
            selection,
            places,
            status,
            turn,
            is_stopping: Mutex::new(false),
            stop: Condvar::new(),
        })
    }

    pub fn is_stopping(&self) -> bool {
        *lock(&self.is_stopping)
    }

    pub fn note(&self, progress: Progress) {
        lock(&self.status).progress = Some(progress);
    }

    pub fn note_running(&self) {
        if std::mem::replace(&mut lock(&self.status).state, JoinState::Running)
            == JoinState::Retrying
        {
            tracing::info!(source = %self.definition.source, destination = %self.definition.destination, "the join runs again");
        }
    }

    /// How it stands, and how far it is known to have got in its source.
    pub fn info(&self) -> (JoinInfo, Option<Seq>) {
        let (Status { state, progress, lag, last_error }, definition) =
            (lock(&self.status).clone(), &self.definition);
        let direction = match [&definition.source, &definition.destination]
            .map(|end| matches!(end, End::Local(_)))
        {
            [true, true] => Direction::Internal,
            [true, false] => Direction::Outgoing,
            [false, true] => Direction::Incoming,
            [false, false] => Direction::Through,
        };
        let info = JoinInfo {
            source: definition.source.clone(),
            destination: definition.destination.clone(),
            direction,
            run_by: None,
            selection: self.selection.to_string(),
            hops: definition.options.hops,
            state: if definition.is_paused { JoinState::Paused } else { state },
            lag,
            counts: progress.unwrap_or_default().counts,
            last_error,
        };
        (info, progress.map(|progress| progress.through.max(definition.start.seq)))
    }

    /// Sleeps, unless it is stopped. Says whether to go on.
    fn rest(&self, span: Duration) -> bool {
        !*self
            .stop
            .wait_timeout_while(lock(&self.is_stopping), span, |is_stopping| !*is_stopping)
            .unwrap_or_else(PoisonError::into_inner)
            .0
    }

    pub fn signal_stop(&self) {
        *lock(&self.is_stopping) = true;
        self.stop.notify_all();
    }

    fn carry_and_retry(&self) {
        let (_turn, mut pause) = (lock(&self.turn), FIRST_PAUSE);
        while !self.is_stopping() {
            let (started, before) = (Instant::now(), self.info().1);
            let Err(error) = carry(self) else { return };
            if self.is_stopping() {
                return;
            }
            let (mut status, cause) = (lock(&self.status), Some(error.to_string()));
            if status.last_error != cause
                || status.state == JoinState::Running && started.elapsed() > LONGEST_PAUSE
            {
                tracing::warn!(source = %self.definition.source, destination = %self.definition.destination, "the join will try again: {error}");
            }
            (status.state, status.last_error) = (JoinState::Retrying, cause);
            drop(status);
            pause = if started.elapsed() > LONGEST_PAUSE || self.info().1 > before {
                FIRST_PAUSE
            } else {
                (2 * pause).min(LONGEST_PAUSE)
            };
            if !self.rest(pause) {
                return;
            }
        }
    }

    fn keep_reporting(&self) {
        let mut pause = FIRST_PAUSE;
        while self.rest(pause) {
            if let (_, Some(through)) = self.info() {
                let lag = self.places[0].lag(through).ok();
                lock(&self.status).lag = lag;
            }
            // A silent source has held up whoever stops the join once already.
            if !self.is_stopping() {
                self.report(false);
            }
            pause = (4 * pause).min(REPORT_INTERVAL);
        }
    }

    /// Tells each end in another realm. One that does not hear shows the join as silent.
    fn report(&self, is_removed: bool) {
        let (info, _) = self.info();
        for (place, direction) in self.places.iter().zip([Direction::Outgoing, Direction::Incoming])
        {
            let Place::Ring(place) = place else { continue };
            let (mut info, there) = (
                Box::new(JoinInfo { direction, ..info.clone() }),
                End::Local(place.channel.clone()),
            );
            *(if direction == Direction::Outgoing {
                &mut info.source
            } else {
                &mut info.destination
            }) = there;
            if !place.is_here {
                let _ = place.realm().and_then(|realm| {
                    realm.tell(JoinRequest::Report { join: self.definition.id, info, is_removed })
                });
            }
        }
    }
}

#[derive(Debug)]
pub struct Runner {
    pub join: Arc<Join>,
    threads: Vec<JoinHandle<()>>,
}

impl Runner {
    pub fn start(join: Join) -> Result<Self> {
        let mut runner = Self { join: Arc::new(join), threads: Vec::new() };
        let is_internal = runner.join.info().0.direction == Direction::Internal;
        for job in [Join::carry_and_retry, Join::keep_reporting].into_iter().take(if is_internal {
            1
        } else {
            2
        }) {
            let join = runner.join.clone();
            let spawned =
                thread::Builder::new().name("ringbus-join".to_owned()).spawn(move || job(&join));
            runner.threads.push(
                spawned
                    .context("cannot start a thread")
                    .inspect_err(|_| runner.join.signal_stop())?,
            );
        }
        Ok(runner)
    }

    /// Waits until nothing more is carried, which a silent peer can delay by its timeout.
    pub fn stop(self) {
        self.join.signal_stop();
        // A thread that has panicked has stopped too.
        self.threads.into_iter().for_each(|thread| drop(thread.join()));
    }

    /// Stops it for good.
    pub fn remove(self) {
        let join = self.join.clone();
        self.stop();
        join.report(true);
        join.places.iter().for_each(|place| place.forget(join.definition.id));
    }
}

pub fn stop_all(runners: impl Iterator<Item = Runner>) {
    let runners: Vec<_> = runners.inspect(|runner| runner.join.signal_stop()).collect();
    let started = Instant::now();
    while started.elapsed() < STOP_TIMEOUT
        && !runners.iter().flat_map(|runner| &runner.threads).all(JoinHandle::is_finished)
    {
        thread::sleep(Duration::from_millis(2));
    }
}
