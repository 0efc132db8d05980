//! Tells the server's tasks when a ring has changed.
//!
//! Direct publishers ring a futex, which no task can wait for. So each channel that tasks wait on
//! has one thread that does, however many they are.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::Duration;

use tokio::sync::watch;

use super::hosted::Hosted;
use super::lock;
use crate::error::{Context, Result};
use crate::message::Seq;
use crate::ring::{Ring, Status};

/// How often the watcher looks at its ring, and at whether anyone still listens, unless it is woken.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Debug, Default)]
pub(super) struct News {
    /// The ring's next number and status, as last seen.
    latest: watch::Sender<Option<(Seq, Status)>>,
    watcher: Mutex<Option<Thread>>,
    /// Until a direct publisher is known, the watcher only polls, so that the server need not wake
    /// it for each message that the server itself appends.
    has_direct: Arc<AtomicBool>,
}

/// One task's interest in a channel.
#[derive(Debug)]
pub(super) struct Listener {
    changes: watch::Receiver<Option<(Seq, Status)>>,
    watcher: Thread,
    has_direct: Arc<AtomicBool>,
}

impl News {
    pub fn expect_direct_publishers(&self) {
        self.has_direct.store(true, Relaxed);
        lock(&self.watcher).iter().for_each(Thread::unpark);
    }

    pub fn has_listeners(&self) -> bool {
        self.latest.receiver_count() > 0
    }

    /// Wakes the listeners if the ring has changed since they were last woken. Says whether it did.
    pub fn announce(&self, ring: &Ring) -> bool {
        self.has_listeners()
            && self.latest.send_if_modified(|latest| {
                let now = ring.next_seq().ok().map(|next| (next, ring.status()));
                std::mem::replace(latest, now) != now
            })
    }
}

impl Listener {
    pub fn new(channel: &Arc<Hosted>) -> Result<Self> {
        let mut watcher = lock(&channel.news.watcher);
        let changes = channel.news.latest.subscribe();
        let thread = match &*watcher {
            Some(thread) => thread.clone(),
            None => {
                let channel = channel.clone();
                let spawned = thread::Builder::new()
                    .name("ringbus-news".to_owned())
                    .spawn(move || watch_over(&channel));
                watcher.insert(spawned.context("cannot start a thread")?.thread().clone()).clone()
            }
        };
        Ok(Self { changes, watcher: thread, has_direct: channel.news.has_direct.clone() })
    }

    /// Waits for any change since the last wait ended. It may be cancelled.
    pub async fn changed(&mut self) {
        if self.has_direct.load(Relaxed) {
            self.watcher.unpark();
        }
        // The sender lives as long as the watcher, which lives as long as any listener.
        let _ = self.changes.changed().await;
    }
}

fn watch_over(channel: &Hosted) {
    let (news, mut has_looked) = (&channel.news, false);
    while lock(&news.watcher).take_if(|_| news.latest.receiver_count() == 0).is_none() {
        let Ok(ring) = channel.ring() else {
            // The listeners find out for themselves what is wrong.
            news.latest.send_replace(None);
            thread::sleep(POLL_INTERVAL);
            continue;
        };
        if !news.has_direct.load(Relaxed) {
            // A change that nobody announced is from a publisher that an earlier server let in.
            if news.announce(&ring) && has_looked {
                news.expect_direct_publishers();
            }
            has_looked = true;
            thread::park_timeout(POLL_INTERVAL);
            continue;
        }
        let (before, ticket) = (*news.latest.borrow(), channel.roster.listen());
        if !news.announce(&ring) {
            channel.roster.sleep(ticket, POLL_INTERVAL);
            news.announce(&ring);
        }
        // A change has woken every task. Until one waits again, publishers are spared the system
        // call that wakes us. Without a change they still wait, and the bell must not go unheard.
        if *news.latest.borrow() != before {
            thread::park_timeout(POLL_INTERVAL);
        }
    }
}
