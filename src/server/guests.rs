//! The clients of a channel that go through the server, and so have no seat in its roster.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

use super::lock;
use crate::message::Seq;
use crate::ring::ClientInfo;

#[derive(Debug, Default)]
pub(super) struct Guests {
    present: Register<Guest>,
    lost_total: Arc<AtomicU64>,
}

/// It is listed for as long as it is kept.
#[derive(Debug)]
pub(super) struct Guest {
    info: Mutex<ClientInfo>,
    seq: AtomicU64,
    lost: AtomicU64,
    lost_total: Arc<AtomicU64>,
}

impl Guests {
    pub fn admit(&self, info: ClientInfo) -> Arc<Guest> {
        let (seq, lost_total) = (info.seq.get().into(), self.lost_total.clone());
        self.present.enter(Guest { info: info.into(), seq, lost: 0.into(), lost_total })
    }

    /// How many messages all its readers have missed since the server started, departed ones too.
    pub fn lost_total(&self) -> u64 {
        self.lost_total.load(Relaxed)
    }

    pub fn list(&self) -> Vec<ClientInfo> {
        let describe = |guest: Arc<Guest>| ClientInfo {
            seq: Seq::new(guest.seq.load(Relaxed)),
            lost: guest.lost.load(Relaxed),
            ..lock(&guest.info).clone()
        };
        self.present.all().into_iter().map(describe).collect()
    }
}

impl Guest {
    /// Takes what the client now says of itself.
    pub fn revise(&self, revised: ClientInfo) {
        let mut info = lock(&self.info);
        *info = ClientInfo { since: info.since, ..revised };
    }

    pub fn report_seq(&self, seq: Seq) {
        self.seq.store(seq.get(), Relaxed);
    }

    pub fn report_lost(&self, count: u64) {
        self.lost.fetch_add(count, Relaxed);
        self.lost_total.fetch_add(count, Relaxed);
    }
}

/// Lists things for as long as someone else keeps them.
#[derive(Debug)]
pub(super) struct Register<T>(Mutex<Vec<Weak<T>>>);

impl<T> Default for Register<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Register<T> {
    pub fn enter(&self, entry: T) -> Arc<T> {
        let (entry, mut entries) = (Arc::new(entry), lock(&self.0));
        if entries.len() == entries.capacity() {
            entries.retain(|entry| entry.strong_count() > 0);
        }
        entries.push(Arc::downgrade(&entry));
        entry
    }

    /// Oldest first.
    pub fn all(&self) -> Vec<Arc<T>> {
        lock(&self.0).iter().filter_map(Weak::upgrade).collect()
    }
}
