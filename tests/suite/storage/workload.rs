//! Work for a realm whose power may be cut at any moment, and a record of what clients are told.
//!
//! Publishers lap `main`, while it is resized. A join copies it to `copy`. Each of the two has a
//! subscriber `jobs`.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use ringbus::{DEAD_LETTER_CHANNEL, Excess, Metadata, Publisher, Subscriber, Wait, Work};

use super::{create, furnish, owner};
use crate::harness::Site;

/// What clients know. Messages go by their numbers in `main`.
#[derive(Clone, Debug, Default)]
pub struct Told {
    /// The last message whose send has begun, has returned, and has been synced.
    pub begun: u64,
    pub confirmed: u64,
    pub synced: u64,
    /// Those for which a final verdict has been sent, or a gap has been taken.
    pub excused: BTreeSet<u64>,
    pub acknowledged: BTreeSet<u64>,
    pub rejected: BTreeSet<u64>,
    /// Those whose copies have been acknowledged.
    pub copies_acknowledged: BTreeSet<u64>,
}

/// Up to two sectors of text that tells the number.
pub fn payload(seq: u64) -> String {
    format!("{seq:09}.").repeat(1 + (seq * 37 % 95) as usize)
}

pub struct Workload {
    pub site: Site,
    told: Arc<Mutex<Told>>,
    rng: Rng,
    /// A mapped one and a remote one.
    publishers: [Publisher; 2],
    /// Of `main` and of `copy`.
    workers: [Subscriber; 2],
    size: u64,
}

impl Workload {
    pub fn new(mut site: Site, told: Arc<Mutex<Told>>, rng: Rng) -> Self {
        site.serve(&["--size", "64KiB"]);
        create(&site, DEAD_LETTER_CHANNEL, 256);
        let [main, copy] = furnish(&site);
        let publishers = [main.publisher().unwrap(), site.publisher()];
        let workers = [main, copy].map(|channel| channel.subscriber("jobs").unwrap());
        Self { site, told, rng, publishers, workers, size: 64 << 10 }
    }

    pub fn step(&mut self) {
        match self.rng.u8(..100) {
            0..35 => self.send_some(),
            35..45 => self.send_synced_remote(),
            45..49 => self.send_synced_mapped(),
            49..74 => self.work(),
            74..89 => self.work_on_copies(),
            89..97 => self.resize(),
            _ => {
                self.site.stop(if self.rng.bool() { SIGKILL } else { SIGTERM });
                self.site.serve(&[]);
                self.publishers[1] = self.site.publisher();
            }
        }
    }

    fn tell<T>(&self, change: impl FnOnce(&mut Told) -> T) -> T {
        change(&mut self.told.lock().unwrap())
    }

    fn send(&mut self, send: impl FnOnce(&mut Self, &str)) -> u64 {
        let seq = self.tell(|told| told.begun) + 1;
        self.tell(|told| told.begun = seq);
        send(self, &payload(seq));
        self.tell(|told| told.confirmed = seq);
        seq
    }

    fn send_some(&mut self) {
        for _ in 0..self.rng.u8(1..16) {
            let mut metadata = Metadata::new();
            if self.rng.u8(..10) == 0 {
                metadata.delay(Duration::from_nanos(1)).unwrap();
            }
            self.send(|this, payload| {
                let publisher = &mut this.publishers[this.rng.usize(..2)];
                publisher.send_with("job", payload.as_bytes(), &metadata).unwrap();
            });
        }
    }

    fn send_synced_remote(&mut self) {
        let seq = self.send(|this, payload| {
            this.publishers[1].send_synced("job", payload.as_bytes()).unwrap();
        });
        self.tell(|told| told.synced = seq);
    }

    /// In a process of its own, so that the disk sees its sync.
    fn send_synced_mapped(&mut self) {
        let seq = self.send(|this, payload| {
            let status = this.site.command(&["pub", "job", payload, "--sync"]).status();
            assert!(status.unwrap().success());
        });
        self.tell(|told| told.synced = seq);
    }

    /// Takes some messages, and settles most of them.
    fn work(&mut self) {
        let taken = self.workers[0].take(self.rng.usize(1..30), Wait::No).unwrap();
        let [mut done, mut bad, mut again] = [vec![], vec![], vec![]];
        for work in taken.iter() {
            match (work, self.rng.u8(..20)) {
                (Work::Gap(gap), _) => {
                    self.tell(|told| told.excused.extend(gap.first.get()..=gap.last.get()))
                }
                (_, 0) => {}
                (Work::Message { message, .. }, 1..4) => again.push(message.seq()),
                (Work::Message { message, .. }, 4..7) => bad.push(message.seq()),
                (Work::Message { message, .. }, _) => done.push(message.seq()),
            }
        }
        self.workers[0].retry(again, "busy").unwrap();
        self.tell(|told| told.excused.extend(done.iter().chain(&bad).map(|seq| seq.get())));
        self.workers[0].ack(done.clone()).unwrap();
        self.tell(|told| told.acknowledged.extend(done.iter().map(|seq| seq.get())));
        self.workers[0].reject(bad.clone(), "bad").unwrap();
        self.tell(|told| told.rejected.extend(bad.iter().map(|seq| seq.get())));
    }

    fn work_on_copies(&mut self) {
        let taken = self.workers[1].take(100, Wait::No).unwrap();
        self.workers[1].ack(taken.seqs()).unwrap();
        self.tell(|told| told.copies_acknowledged.extend(super::origins(&taken)));
    }

    fn resize(&mut self) {
        self.size = if self.size == 64 << 10 { 96 << 10 } else { 64 << 10 };
        let (realm, size) = (owner(&self.site), self.size);
        thread::scope(|scope| {
            scope.spawn(|| realm.resize_channel("main", size, Excess::DropOldest).unwrap());
            self.send_some();
        });
    }
}
