//! What disks, clocks and operators do to a realm's files, and what those tests share.

mod clock;
mod disk;
mod failures;
mod formats;
mod image;
mod power;
mod restores;
mod workload;

use std::time::Duration;

use ringbus::{
    Channel, ChannelOptions, Event, JoinOptions, Publisher, Realm, Selection, Start, Subscriber,
    SubscriberOptions, Taken, Wait, Work,
};

use crate::harness::{PATIENCE, Site, wait_for};

const HOUR: Duration = Duration::from_secs(3600);

fn owner(site: &Site) -> Realm {
    ringbus::connect(site.dir()).unwrap()
}

fn create(site: &Site, name: &str, kib: u64) -> Channel {
    owner(site).create_channel(name, ChannelOptions::default().with_size(kib << 10)).unwrap()
}

/// Leases never run out, and retries come at once and without end.
fn options() -> SubscriberOptions {
    SubscriberOptions::new().ack_wait(HOUR).backoff(Duration::ZERO).max_tries(1000)
}

/// Joins `main` to a new channel `copy`, gives each a subscriber `jobs`, and returns both.
fn furnish(site: &Site) -> [Channel; 2] {
    let channels = [site.mapped_channel(), create(site, "copy", 64)];
    channels.iter().for_each(|channel| channel.add_subscriber("jobs", &options()).unwrap());
    owner(site).add_join("main", "copy", &JoinOptions::new()).unwrap();
    channels
}

/// The numbers of all that a worker gets in one take, in rising order.
fn take(worker: &mut Subscriber) -> Vec<u64> {
    let mut seqs = Vec::from_iter(worker.take(1000, PATIENCE).unwrap().seqs().map(|seq| seq.get()));
    seqs.sort();
    seqs
}

/// Overwrites a ring of 64 KiB.
fn lap(publisher: &mut Publisher) {
    (0..100).for_each(|_| _ = publisher.send("filler", &[0; 1000]).unwrap());
}

/// The first numbers of the joined messages that a channel holds.
fn copied(channel: &Channel) -> Vec<u64> {
    let (mut reader, mut all) = (channel.reader(Selection::all(), Start::Oldest).unwrap(), vec![]);
    loop {
        match reader.next(Wait::No).unwrap() {
            Event::Message(message) => all.extend(message.origin().map(|origin| origin.seq.get())),
            Event::Gap(_) => {}
            Event::Idle => return all,
        }
    }
}

/// The same, once this one is among them.
#[track_caller]
fn wait_for_copy(channel: &Channel, seq: u64) -> Vec<u64> {
    wait_for("a join to catch up", || Some(copied(channel)).filter(|all| all.contains(&seq)))
}

/// The numbers that joined messages had at first.
fn origins(taken: &Taken) -> impl Iterator<Item = u64> {
    taken.iter().filter_map(|work| match work {
        Work::Message { message, .. } => Some(message.origin()?.seq.get()),
        Work::Gap(_) => None,
    })
}
