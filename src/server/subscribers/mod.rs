//! Named subscribers: readers of a ring whose places, leases and retries the server keeps.
//!
//! Each channel that has any gets one task. It runs the [`engine`] in rounds, on a thread that may
//! wait for the disk. A round takes all the jobs that connections have queued, so they share a sync.

mod anchor;
mod cursor;
mod engine;
mod inquiry;
mod leases;
pub(super) mod letters;
mod requests;
mod round;
mod scout;
mod store;
pub(super) mod subscriber;
mod timers;
mod worker;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;

pub(super) use inquiry::Standing;
pub(super) use requests::{answer, list, standings};
pub(super) use worker::serve;

use super::hosted::Hosted;
use super::news::Listener;
use super::{Realm, blocking, lock};
use crate::error::{Error, ErrorKind, Result, error};
use anchor::Anchor;
use engine::Engine;
use round::Round;

/// News alone starts a round at most this often, so that a fast publisher is not chased.
const NEWS_PAUSE: Duration = Duration::from_millis(1);
/// How long after a failure the engine is loaded again, unless a job comes first.
const RETRY_PAUSE: Duration = Duration::from_secs(2);
const MAX_JOBS_IN_ROUND: usize = 1024;

/// The way to a channel's subscribers.
#[derive(Debug, Default)]
pub(super) struct Subscribers {
    /// `None` until the channel has had a subscriber.
    jobs: Mutex<Option<mpsc::UnboundedSender<Box<dyn Job>>>>,
    /// Why they are out of service, or their dead letters are stuck.
    problem: Mutex<Option<Error>>,
    pub anchor: Anchor,
}

/// Work for a round, whose outcome is given out once the round is on disk.
trait Job: Send {
    /// Fails only if the round must.
    fn run(&mut self, round: &mut Round<'_, '_>) -> Result<()>;
    fn finish(self: Box<Self>, round: Result<()>);
}

struct Call<F, T> {
    work: Option<F>,
    outcome: Result<T>,
    reply: oneshot::Sender<Result<T>>,
}

impl<F: FnOnce(&mut Round<'_, '_>) -> Result<T> + Send, T: Send> Job for Call<F, T> {
    fn run(&mut self, round: &mut Round<'_, '_>) -> Result<()> {
        if let Some(work) = self.work.take() {
            self.outcome = work(round);
        }
        // A job refuses its client before it changes anything. Any other failure may leave a half.
        use ErrorKind::{
            AheadOfRing, AlreadyExists, ForeignBookmark, InvalidInput, LimitReached, NotFound,
        };
        match &self.outcome {
            Err(error)
                if !matches!(
                    error.kind(),
                    InvalidInput
                        | NotFound
                        | AlreadyExists
                        | LimitReached
                        | ForeignBookmark
                        | AheadOfRing
                ) =>
            {
                Err(error.clone())
            }
            _ => Ok(()),
        }
    }

    fn finish(self: Box<Self>, round: Result<()>) {
        // The client may have gone.
        let _ = self.reply.send(round.and(self.outcome));
    }
}

impl Subscribers {
    pub fn problem(&self) -> Option<Error> {
        self.anchor.check().err().or_else(|| lock(&self.problem).clone())
    }

    /// For a channel that is deleted: ends the task, which lets go of the file.
    pub fn retire(&self) {
        lock(&self.jobs).take();
        self.anchor.clear();
    }
}

/// Starts the subscribers of every channel that has a file of them.
pub(super) fn resume(realm: &Arc<Realm>) {
    for channel in realm.channels.hosted() {
        if engine::path(realm, &channel.name).symlink_metadata().is_ok() {
            start(realm, &channel);
        } else if let Ok(ring) = channel.ring() {
            // Whoever held it has been removed with the file.
            ring.hold(None);
        }
    }
}

fn start(realm: &Arc<Realm>, channel: &Arc<Hosted>) {
    lock(&channel.subscribers.jobs).get_or_insert_with(|| {
        let (jobs, queue) = mpsc::unbounded_channel();
        tokio::spawn(drive(realm.clone(), channel.clone(), queue));
        jobs
    });
}

/// Queues a job, and gives a future of its outcome; `None` if the channel has never had a subscriber.
///
/// Each connection has one job at a time, which bounds the queue.
fn call<T: Send + 'static, F: FnOnce(&mut Round<'_, '_>) -> Result<T> + Send + 'static>(
    channel: &Hosted,
    work: F,
) -> Option<impl Future<Output = Result<T>> + use<T, F>> {
    let (reply, outcome) = oneshot::channel();
    let stopped = || error!(NoServer, "the channel's subscribers have stopped");
    let job = Box::new(Call { work: Some(work), outcome: Err(stopped()), reply });
    // If the task has ended, the job is dropped, and the future says so.
    let _ = lock(&channel.subscribers.jobs).as_ref()?.send(job);
    Some(async move { outcome.await.unwrap_or_else(|_| Err(stopped())) })
}

/// Loads the engine if need be, and runs a round, which counts only if its file still has its name.
fn run_round(
    realm: &Realm,
    channel: &Arc<Hosted>,
    loaded: Option<Engine>,
    jobs: &mut [Box<dyn Job>],
) -> Result<(Engine, Option<Duration>)> {
    let anchor = &channel.subscribers.anchor;
    anchor.check()?;
    let outcome = loaded
        .map_or_else(|| Engine::load(realm, channel), Ok)
        .and_then(|mut engine| engine.run(realm, jobs).map(|rest| (engine, rest)));
    anchor.check()?;
    outcome.map_err(|error| {
        // A file that has failed may be replaced.
        anchor.clear();
        error.about(format_args!("{:?}", engine::path(realm, &channel.name)))
    })
}

async fn drive(
    realm: Arc<Realm>,
    channel: Arc<Hosted>,
    mut queue: mpsc::UnboundedReceiver<Box<dyn Job>>,
) {
    let (mut engine, mut news, mut jobs) = (None::<Engine>, None, Vec::new());
    loop {
        // Listening begins before the round, so that nothing after its reading goes unheard.
        if news.is_none() {
            news = Listener::new(&channel).ok();
        }
        let (realm, ours, mut taken, loaded) =
            (realm.clone(), channel.clone(), std::mem::take(&mut jobs), engine.take());
        let outcome = blocking(move || {
            let outcome = run_round(&realm, &ours, loaded, &mut taken);
            taken
                .into_iter()
                .for_each(|job| job.finish(outcome.as_ref().map(drop).map_err(Error::clone)));
            outcome
        })
        .await;
        let problem = outcome
            .as_ref()
            .map_or_else(|error| Some(error.clone()), |(engine, _)| engine.stuck_letters.clone());
        if let Some(error) = problem
            .as_ref()
            .filter(|_| problem != *lock(&channel.subscribers.problem) && !queue.is_closed())
        {
            tracing::error!(channel = channel.name, "unhealthy: {error}");
        }
        *lock(&channel.subscribers.problem) = problem;
        let rest;
        (engine, rest) =
            outcome.map_or((None, Some(RETRY_PAUSE)), |(engine, rest)| (Some(engine), rest));
        news.take_if(|_| !engine.as_ref().is_some_and(Engine::has_subscribers));

        let hear_news = async {
            sleep(NEWS_PAUSE).await;
            match &mut news {
                Some(news) => news.changed().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            count = queue.recv_many(&mut jobs, MAX_JOBS_IN_ROUND) => if count == 0 { return },
            () = sleep(rest.unwrap_or_default()), if rest.is_some() => {}
            () = hear_news => {}
        }
    }
}
