//! Deciding which rings to flush and check, once in each flush interval.
//!
//! Each ring's upkeep is a job of its own that nobody waits for, so a slow sync delays no other.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use tokio::sync::Semaphore;

use super::hosted::Hosted;

/// How many channels without new messages are checked in one round. They take turns.
const IDLE_PER_ROUND: usize = 16;
/// How many jobs may wait on the disk at once, which leaves threads for requests.
const MAX_JOBS: usize = 8;
/// How much a flush lowers its priority. With all cores busy it still gets a tenth of one.
const NICENESS: i32 = 10;

#[derive(Debug)]
pub(super) struct Rota {
    rounds: AtomicUsize,
    jobs: Arc<Semaphore>,
}

impl Default for Rota {
    fn default() -> Self {
        Self { rounds: AtomicUsize::new(0), jobs: Arc::new(Semaphore::new(MAX_JOBS)) }
    }
}

impl Rota {
    /// Starts the jobs that are due. It must be called within the server's runtime.
    pub fn start_round(&self, channels: Vec<Arc<Hosted>>) {
        let groups = channels.len().div_ceil(IDLE_PER_ROUND).max(1);
        let group = self.rounds.fetch_add(1, Relaxed) % groups;
        for (index, channel) in channels.into_iter().enumerate() {
            // A channel whose last job has not ended gets no second one.
            let Ok(mut upkeep) = channel.upkeep.clone().try_lock_owned() else { continue };
            if index % groups != group && !channel.has_news(&upkeep) {
                continue;
            }
            let jobs = self.jobs.clone();
            tokio::spawn(async move {
                let _permit = jobs.acquire().await;
                tokio::task::spawn_blocking(move || {
                    if channel.has_news(&upkeep) {
                        politely(|| channel.maintain(&mut upkeep))
                    } else {
                        channel.maintain(&mut upkeep)
                    }
                })
                .await
            });
        }
    }
}

/// A flush spends milliseconds in the kernel, and would make a publisher or reader that needs its
/// core wait that long. A thread cannot get its priority back, so this one is made for the job.
fn politely(mut job: impl FnMut() + Send) {
    let has_run = thread::scope(|scope| {
        let spawned =
            thread::Builder::new().name("ringbus-flush".to_owned()).spawn_scoped(scope, || {
                // On Linux this is about the calling thread alone. If it is refused, the job still runs.
                let _ = rustix::process::nice(NICENESS);
                job();
            });
        spawned.is_ok()
    });
    if !has_run {
        job();
    }
}
