//! The clients of a channel that go through the server, and so have no seat in its roster.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

use super::lock;
use crate::message::Seq;
use crate::ring::ClientInfo;

#[derive(Debug, Default)]
pub(super) struct Guests(Mutex<Vec<Weak<Guest>>>);

/// It is listed for as long as it is kept.
#[derive(Debug)]
pub(super) struct Guest {
    info: ClientInfo,
    seq: AtomicU64,
    lost: AtomicU64,
}

impl Guests {
    pub fn admit(&self, info: ClientInfo) -> Arc<Guest> {
        let guest = Arc::new(Guest { seq: info.seq.get().into(), lost: 0.into(), info });
        let mut guests = lock(&self.0);
        if guests.len() == guests.capacity() {
            guests.retain(|guest| guest.strong_count() > 0);
        }
        guests.push(Arc::downgrade(&guest));
        guest
    }

    pub fn list(&self) -> Vec<ClientInfo> {
        let describe = |guest: Arc<Guest>| ClientInfo {
            seq: Seq::new(guest.seq.load(Relaxed)),
            lost: guest.lost.load(Relaxed),
            ..guest.info.clone()
        };
        lock(&self.0).iter().filter_map(Weak::upgrade).map(describe).collect()
    }
}

impl Guest {
    pub fn report_seq(&self, seq: Seq) {
        self.seq.store(seq.get(), Relaxed);
    }

    pub fn report_lost(&self, count: u64) {
        self.lost.fetch_add(count, Relaxed);
    }
}
