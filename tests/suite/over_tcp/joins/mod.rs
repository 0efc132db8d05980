//! Joins between channels and realms, and what their tests share.

mod copies;
mod gaps;
mod managing;
mod outages;
mod routes;
mod stalls;

use std::ops::RangeInclusive;

use ringbus::{
    Channel, ChannelOptions, Event, GapReason, JoinInfo, JoinOptions, JoinState, Realm, Selection,
    Start, Wait,
};

use crate::harness::{Site, assert_says, wait_for};

/// Managing needs the admin right, which a client over TCP has only with a token.
fn owner(site: &Site) -> Realm {
    ringbus::connect(site.dir()).unwrap()
}

/// The site's main channel, as an end of another server's join.
fn url(site: &Site) -> String {
    format!("ringbus://{}/main", site.tcp_address())
}

fn create(realm: &Realm, name: &str, kib: u64) -> Channel {
    realm.create_channel(name, ChannelOptions::default().with_size(kib << 10)).unwrap()
}

#[track_caller]
fn join(realm: &Realm, source: &str, destination: &str) {
    realm.add_join(source, destination, &JoinOptions::new()).unwrap();
}

fn selecting(pattern: &str) -> JoinOptions {
    JoinOptions::new().selection(&Selection::matching(pattern).unwrap())
}

/// Sends these numbers as text.
fn send(channel: &Channel, type_name: &str, numbers: RangeInclusive<u64>) {
    let mut publisher = channel.publisher().unwrap();
    numbers.for_each(|n| _ = publisher.send(type_name, n.to_string().as_bytes()).unwrap());
}

/// What [`held`] shows of [`send`].
fn sent(type_name: &str, numbers: RangeInclusive<u64>) -> Vec<String> {
    numbers.map(|number| format!("{type_name} {number}")).collect()
}

/// Overwrites a ring of 64 KiB, with 100 messages of type `filler`.
fn lap(channel: &Channel) {
    let mut publisher = channel.publisher().unwrap();
    (0..100).for_each(|_| _ = publisher.send("filler", &[b'.'; 1000]).unwrap());
}

/// Each message's type and the start of its payload, and each loss upstream, but no filler.
fn held(channel: &Channel) -> Vec<String> {
    let selection = Selection::all().rejecting("filler").unwrap();
    let mut reader = channel.reader(selection, Start::Oldest).unwrap();
    Vec::from_iter(std::iter::from_fn(|| match reader.next(Wait::No).unwrap() {
        Event::Message(message) => {
            let text = String::from_utf8_lossy(message.payload());
            Some(format!("{} {text:.20}", message.type_name()))
        }
        Event::Gap(gap) => match gap.reason {
            GapReason::Upstream(loss) => Some(format!("lost {} to {}", loss.first, loss.last)),
            _ => panic!("missed {gap}"),
        },
        Event::Idle => None,
    }))
}

/// The first of the realm's joins for which this holds, as soon as there is one.
#[track_caller]
fn listed(realm: &Realm, holds: impl Fn(&JoinInfo) -> bool) -> JoinInfo {
    wait_for("a join to be listed so", || realm.joins().unwrap().into_iter().find(&holds))
}

/// The first join that has failed with these words.
#[track_caller]
fn failing(realm: &Realm, words: &str) -> JoinInfo {
    listed(realm, |info| {
        info.state == JoinState::Retrying && info.last_error.as_ref().unwrap().contains(words)
    })
}

/// The joins that these realms run, once none has anything to carry. Their sources must be local.
#[track_caller]
fn settle(realms: &[&Realm]) -> Vec<JoinInfo> {
    let own = || {
        let all = realms.iter().flat_map(|realm| realm.joins().unwrap());
        Vec::from_iter(all.filter(|info| info.run_by.is_none()))
    };
    // Joins are looked at one by one, so only two equal lists show that nothing was on its way.
    wait_for("the joins to catch up", || {
        let joins = own();
        let is_done = |info: &JoinInfo| info.state == JoinState::Paused || info.lag == Some(0);
        (joins.iter().all(is_done) && joins == own()).then_some(joins)
    })
}

/// Checks that the program ends with this code, and says these words.
#[track_caller]
fn assert_ends(site: &Site, arguments: &[&str], code: i32, words: &str) {
    let output = site.command(arguments).output().unwrap();
    assert_says(&String::from_utf8_lossy(&output.stderr), &[words]);
    assert_eq!(output.status.code(), Some(code));
}
