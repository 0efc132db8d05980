//! A stream loses messages that an inbound join has read, and gives their numbers to others.

use std::fs;
use std::ops::Range;
use std::time::Duration;

use nix::sys::signal::Signal;
use ringbus::{JoinOptions, JoinState, Time};
use serde_json::json;

use super::{Nats, arrivals, join, join_once, numbers, send, through};
use crate::harness::{Site, wait_until};

fn publish(nats: &Nats, range: Range<u64>) {
    let client = nats.client();
    numbers(range).iter().for_each(|it| client.publish("quakes", &[], it.as_bytes()));
}

/// A stream of 20 messages, of which 10 are in the copy `synced`.
fn half_synced() -> (Nats, String) {
    let mut nats = Nats::start("");
    nats.client().configure("CREATE", json!({}));
    publish(&nats, 0..10);
    nats.restart_with_copy("jetstream", "synced");
    publish(&nats, 10..20);
    let end = nats.end("quakes");
    (nats, end)
}

fn having_read(end: &str) -> Site {
    let site = Site::start("1MiB");
    join(&site, end, "main");
    arrivals(&site, 20);
    site
}

#[track_caller]
fn assert_holds(site: &Site, parts: &[Vec<String>]) {
    let wanted = parts.concat();
    assert_eq!(arrivals(site, wanted.len()), wanted, "{}", site.log());
}

#[test]
fn new_messages_come_once_whether_they_are_fewer_as_many_or_more() {
    let (mut nats, end) = half_synced();
    let (mut site, mut wanted) = (having_read(&end), vec![numbers(0..20)]);
    for new in [100..103, 200..203, 300..330] {
        site.stop(Signal::SIGTERM);
        nats.restart_with_copy("synced", "jetstream");
        publish(&nats, new.clone());
        site.serve(&[]);
        wanted.push(numbers(new));
        assert_holds(&site, &wanted);
    }
    site.stop(Signal::SIGKILL);
    site.serve(&[]);
    publish(&nats, 330..331);
    assert_holds(&site, &[wanted.concat(), numbers(330..331)]);

    let trails = || {
        let paths = fs::read_dir(site.dir()).unwrap().map(|entry| entry.unwrap().path());
        paths.filter(|path| path.extension().is_some_and(|it| it == "trail")).count()
    };
    assert_eq!(trails(), 1);
    site.realm().remove_join(&end, "main").unwrap();
    assert_eq!(trails(), 0);
}

#[test]
fn a_running_join_waits_for_the_shorter_stream_to_go_on() {
    let (mut nats, end) = half_synced();
    let site = having_read(&end);
    nats.restart_with_copy("synced", "jetstream");
    join_once(&site, |join| join.last_error.as_ref().is_some_and(|it| it.contains("ends at 10")));
    publish(&nats, 100..102);
    assert_holds(&site, &[numbers(0..20), numbers(100..102)]);
}

#[test]
fn the_join_may_crash_in_the_same_power_cut() {
    let (mut nats, end) = half_synced();
    nats.restart_with_copy("jetstream", "synced");
    let mut site = having_read(&end);
    publish(&nats, 20..30);
    arrivals(&site, 30);
    site.stop(Signal::SIGKILL);
    let rebooted = Time::now() + Duration::from_secs(1);
    nats.restart_with_copy("synced", "jetstream");
    wait_until("a machine to have had time to boot", || Time::now() > rebooted);
    publish(&nats, 100..130);
    site.serve(&[]);
    assert_holds(&site, &[numbers(0..30), numbers(100..130)]);
}

#[test]
fn the_start_of_a_join_may_be_among_what_is_lost() {
    let (mut nats, end) = half_synced();
    let mut site = Site::start("1MiB");
    site.realm().add_join(&end, "main", &JoinOptions::new()).unwrap();
    site.stop(Signal::SIGTERM);
    nats.restart_with_copy("synced", "jetstream");
    publish(&nats, 100..130);
    site.serve(&[]);
    assert_holds(&site, &[numbers(100..130)]);
}

#[test]
fn new_messages_that_are_already_discarded_are_a_gap() {
    let (mut nats, end) = half_synced();
    let mut site = having_read(&end);
    site.stop(Signal::SIGTERM);
    nats.restart_with_copy("synced", "jetstream");
    publish(&nats, 100..115);
    nats.client().api("STREAM.PURGE.S", json!({ "keep": 12 }));
    site.serve(&[]);
    assert_holds(&site, &[numbers(0..20), vec!["gap".into()], numbers(103..115)]);
}

#[test]
fn messages_that_are_no_later_than_those_they_replace_are_a_gap() {
    let (mut nats, end) = half_synced();
    nats.restart_with_copy("jetstream", "earlier");
    nats.restart_with_copy("synced", "jetstream");
    publish(&nats, 10..20);
    let mut site = having_read(&end);
    site.stop(Signal::SIGTERM);
    nats.restart_with_copy("earlier", "jetstream");
    publish(&nats, 100..102);
    site.serve(&[]);
    assert_holds(&site, &[numbers(0..20), vec!["gap".into()], numbers(100..102)]);
}

#[test]
fn from_ring_to_ring_nothing_is_missed_or_repeated() {
    let mut nats = Nats::start("");
    let [near, mut far] = through(&nats.end("quakes"));
    send(&near, "n", 0..10);
    arrivals(&far, 10);
    nats.restart_with_copy("jetstream", "synced");
    send(&near, "n", 10..20);
    arrivals(&far, 20);
    far.stop(Signal::SIGTERM);
    near.realm().pause_join("main", &nats.end("quakes"), true).unwrap();
    nats.restart_with_copy("synced", "jetstream");
    publish(&nats, 100..103);
    near.realm().pause_join("main", &nats.end("quakes"), false).unwrap();
    send(&near, "n", 20..25);
    far.serve(&[]);
    assert_holds(&far, &[numbers(0..20), numbers(100..103), numbers(20..25)]);
}

#[test]
fn a_purge_is_not_taken_for_a_power_cut() {
    let (mut nats, end) = half_synced();
    let mut site = having_read(&end);
    // The first purge takes only what was read.
    for (unread, held) in [(20..20, 20), (20..25, 21)] {
        site.stop(Signal::SIGTERM);
        publish(&nats, unread);
        nats.client().api("STREAM.PURGE.S", json!({}));
        nats.restart();
        site.serve(&[]);
        join_once(&site, |join| join.state == JoinState::Running);
        arrivals(&site, held);
    }
    site.stop(Signal::SIGTERM);
    site.serve(&[]);
    join_once(&site, |join| join.state == JoinState::Running);
    publish(&nats, 25..26);
    assert_holds(&site, &[numbers(0..20), vec!["gap of 5".into()], numbers(25..26)]);
}
