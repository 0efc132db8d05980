//! Joins to and from NATS JetStream.

mod access;
mod failures;
mod messages;
mod power_cuts;
mod server;

use std::ops::Range;

use ringbus::{Event, JoinInfo, JoinOptions, Message, Selection, Start};

use crate::harness::{PATIENCE, Seen, Site, take, wait_for};
use server::Nats;

fn join(site: &Site, source: &str, destination: &str) {
    site.realm().add_join(source, destination, &JoinOptions::new().start(Start::Oldest)).unwrap();
}

/// Two realms, of which the first sends to the second through this end.
fn through(end: &str) -> [Site; 2] {
    let [near, far] = [(); 2].map(|()| Site::start("16MiB"));
    join(&near, "main", end);
    join(&far, end, "main");
    [near, far]
}

/// Waits until the site's only join is as wanted.
#[track_caller]
fn join_once(site: &Site, is_wanted: impl Fn(&JoinInfo) -> bool) -> JoinInfo {
    wait_for("the join", || site.realm().joins().unwrap().pop().filter(&is_wanted))
}

fn send(site: &Site, type_name: &str, numbers: Range<u64>) {
    let mut publisher = site.publisher();
    for number in numbers {
        publisher.send(type_name, number.to_string().as_bytes()).unwrap();
    }
}

fn numbers(range: Range<u64>) -> Vec<String> {
    range.map(|number| number.to_string()).collect()
}

/// The payloads of a site's first events, and the counts of gaps.
#[track_caller]
fn arrivals(site: &Site, count: usize) -> Vec<String> {
    let describe = |seen| match seen {
        Seen::Message(_, _, payload) => String::from_utf8(payload).unwrap(),
        Seen::Gap(gap) => gap.count().map_or("gap".into(), |count| format!("gap of {count}")),
    };
    take(&mut site.reader(Start::Oldest), count).into_iter().map(describe).collect()
}

/// What `look` makes of the first messages of a channel.
#[track_caller]
fn inspect<T>(site: &Site, channel: &str, count: usize, look: fn(Message<'_>) -> T) -> Vec<T> {
    let channel = wait_for("the channel", || site.realm().channel(channel).ok());
    let mut reader = channel.reader(Selection::all(), Start::Oldest).unwrap();
    Vec::from_iter((0..count).map(|_| match reader.next(PATIENCE).unwrap() {
        Event::Message(message) => look(message),
        other => panic!("{other:?}: {}", site.log()),
    }))
}
