//! The clients of a channel that go through the server, and so have no seat in its roster.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

use super::lock;
use crate::message::Seq;
use crate::ring::ClientInfo;

#[derive(Debug, Default)]
pub(super) struct Guests {
    present: Mutex<Vec<Weak<Guest>>>,
    lost_total: Arc<AtomicU64>,
}

/// It is listed for as long as it is kept.
#[derive(Debug)]
pub(super) struct Guest {
    info: ClientInfo,
    seq: AtomicU64,
    lost: AtomicU64,
    lost_total: Arc<AtomicU64>,
}

impl Guests {
    pub fn admit(&self, info: ClientInfo) -> Arc<Guest> {
        let (seq, lost_total) = (info.seq.get().into(), self.lost_total.clone());
        let guest = Arc::new(Guest { info, seq, lost: 0.into(), lost_total });
        let mut guests = lock(&self.present);
        if guests.len() == guests.capacity() {
            guests.retain(|guest| guest.strong_count() > 0);
        }
        guests.push(Arc::downgrade(&guest));
        guest
    }

    /// How many messages all its readers have missed since the server started, departed ones too.
    pub fn lost_total(&self) -> u64 {
        self.lost_total.load(Relaxed)
    }

    pub fn list(&self) -> Vec<ClientInfo> {
        let describe = |guest: Arc<Guest>| ClientInfo {
            seq: Seq::new(guest.seq.load(Relaxed)),
            lost: guest.lost.load(Relaxed),
            ..guest.info.clone()
        };
        lock(&self.present).iter().filter_map(Weak::upgrade).map(describe).collect()
    }
}

impl Guest {
    pub fn report_seq(&self, seq: Seq) {
        self.seq.store(seq.get(), Relaxed);
    }

    pub fn report_lost(&self, count: u64) {
        self.lost.fetch_add(count, Relaxed);
        self.lost_total.fetch_add(count, Relaxed);
    }
}
