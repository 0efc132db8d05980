//! Named subscribers, and what their tests share.

mod backlog;
mod dead_letters;
mod delivery;
mod files;
mod gaps;
mod leases;
mod managing;
mod storm;
mod when_full;

use std::ops::RangeInclusive;
use std::time::Duration;

use ringbus::{
    Channel, DEAD_LETTER_CHANNEL, Event, MessageState, Metadata, Selection, Seq, Start, Subscriber,
    SubscriberInfo, SubscriberOptions, Taken, Wait, Work,
};

use crate::harness::{PATIENCE, Site, send_numbered, wait_for};

const MOMENT: Duration = Duration::from_millis(50);
const HOUR: Duration = Duration::from_secs(3600);

/// Leases never run out, and retries come at once.
fn options() -> SubscriberOptions {
    SubscriberOptions::new().ack_wait(HOUR).backoff(Duration::ZERO)
}

fn selecting(pattern: &str) -> SubscriberOptions {
    options().selection(&Selection::matching(pattern).unwrap())
}

/// Managing needs the admin right, which a client over TCP has only with a token.
fn owner(site: &Site) -> ringbus::Realm {
    ringbus::connect(site.dir()).unwrap()
}

/// A site with a small ring, and a subscriber `jobs` for which this many numbered messages wait.
/// The channel is the owner's, and the worker uses the site's transport.
fn site_with(options: &SubscriberOptions, count: u64) -> (Site, Channel, Subscriber) {
    let site = Site::start("64KiB");
    let channel = site.mapped_channel();
    channel.add_subscriber("jobs", options).unwrap();
    if count > 0 {
        send_numbered(&mut site.publisher(), 1..=count);
    }
    let worker = site.channel().subscriber("jobs").unwrap();
    (site, channel, worker)
}

fn seqs(numbers: RangeInclusive<u64>) -> impl Iterator<Item = Seq> {
    numbers.map(Seq::new)
}

/// Each message's number and tries. There must be no gap.
#[track_caller]
fn contents(taken: &Taken) -> Vec<(u64, u32)> {
    Vec::from_iter(taken.iter().map(|work| match work {
        Work::Message { message, tries } => (message.seq().get(), tries),
        Work::Gap(gap) => panic!("missed {gap}"),
    }))
}

#[track_caller]
fn take(worker: &mut Subscriber, most: usize) -> Vec<(u64, u32)> {
    contents(&worker.take(most, PATIENCE).unwrap())
}

#[track_caller]
fn assert_has_nothing(worker: &mut Subscriber) {
    assert_eq!(contents(&worker.take(100, Wait::No).unwrap()), []);
    assert_eq!(worker.outage(), None);
}

fn info(channel: &Channel) -> SubscriberInfo {
    channel.subscribers().unwrap().into_iter().find(|info| info.name == "jobs").unwrap()
}

/// Those counts of `jobs` that are not zero.
fn counts(channel: &Channel) -> String {
    let SubscriberInfo { backlog, delayed, in_flight, done, failed, expired, lost, .. } =
        info(channel);
    let names = ["backlog", "delayed", "in flight", "done", "failed", "expired", "lost"];
    let all = [backlog, delayed, in_flight, done, failed, expired, lost].into_iter().zip(names);
    Vec::from_iter(
        all.filter(|(count, _)| *count > 0).map(|(count, name)| format!("{count} {name}")),
    )
    .join(", ")
}

fn state(channel: &Channel, seq: u64) -> MessageState {
    channel.message_status("jobs", Seq::new(seq)).unwrap().state
}

/// Sends a message of type `job`, whose payload is `payload`.
fn send(channel: &Channel, set: impl FnOnce(&mut Metadata) -> ringbus::Result<&mut Metadata>) {
    let mut metadata = Metadata::new();
    channel.publisher().unwrap().send_with("job", b"payload", set(&mut metadata).unwrap()).unwrap();
}

/// Overwrites a ring of 64 KiB with 100 messages of type `filler`, at a pace that the server follows.
fn lap(channel: &Channel) {
    let mut publisher = channel.publisher().unwrap();
    for _ in 0..5 {
        channel.subscribers().unwrap();
        (0..20).for_each(|_| _ = publisher.send("filler", &[0; 1000]).unwrap());
    }
    channel.subscribers().unwrap();
}

/// Once there are at least this many dead letters: these properties of each, with spaces between.
fn letters(site: &Site, at_least: usize, properties: &[&str]) -> Vec<String> {
    wait_for("dead letters", || {
        let channel = site.realm().channel(DEAD_LETTER_CHANNEL).ok()?;
        let (mut reader, mut all) =
            (channel.reader(Selection::all(), Start::Oldest).unwrap(), Vec::new());
        while let Event::Message(letter) = reader.next(Wait::No).unwrap() {
            let values =
                properties.iter().map(|name| match letter.properties().get(name).unwrap() {
                    ringbus::Value::String(text) => text.to_owned(),
                    ringbus::Value::Integer(number) => number.to_string(),
                    other => panic!("{name} is {other:?}"),
                });
            all.push(Vec::from_iter(values).join(" "));
        }
        (all.len() >= at_least).then_some(all)
    })
}
