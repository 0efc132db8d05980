//! What holds for local clients, which map the ring themselves.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use ringbus::{Batch, ErrorKind, Event, Selection, Start, Wait};

use crate::harness::{
    Site, assert_refused, drain, numbered, raise_descriptor_limit, send_numbered, wait_for,
};

#[test]
fn sending_and_reading_allocate_nothing() {
    let site = Site::start("64KiB");
    let (mut publisher, mut batch) = (site.publisher(), Batch::new());
    let mut reader = site.channel().reader(Selection::matching("^a").unwrap(), Start::Now).unwrap();
    let mut round = || {
        publisher.send("a.one", &[1; 100]).unwrap();
        publisher.send_in_place("b", 50, |payload| payload.fill(2)).unwrap();
        batch.clear();
        batch.push("a.two", &[3; 20]).unwrap();
        batch.push("b", &[4; 20]).unwrap();
        publisher.send_batch(&batch).unwrap();
        for _ in 0..2 {
            assert!(matches!(reader.next(Wait::No), Ok(Event::Message(_))));
        }
        assert!(matches!(reader.next(Wait::No), Ok(Event::Idle)));
    };
    // The first laps size the buffers.
    (0..500).for_each(|_| round());
    // Clients check on their ring once a second, and that counts too.
    let until = Instant::now() + Duration::from_millis(1200);
    let counted = allocation_counter::measure(|| {
        while Instant::now() < until {
            (0..500).for_each(|_| round());
        }
    });
    assert_eq!(counted.count_total, 0);
}

#[test]
fn a_channel_takes_511_publishers_and_reuses_their_places() {
    raise_descriptor_limit();
    let site = Site::start("1MiB");
    let channel = site.channel();
    let mut publishers = Vec::from_iter((0..511).map(|_| channel.publisher().unwrap()));
    assert_refused(channel.publisher(), ErrorKind::LimitReached, &["511"]);
    for (publisher, seq) in publishers.iter_mut().zip(1..) {
        send_numbered(publisher, seq..=seq);
    }
    publishers.pop();
    send_numbered(&mut wait_for("the free place", || channel.publisher().ok()), 512..=512);
    assert_eq!(site.read(Start::Oldest), numbered(1..=512));
}

#[test]
fn a_reader_holds_the_ring_read_only() {
    let site = Site::start("64KiB");
    let _reader = site.reader(Start::Now);
    let ring = site.ring_path().canonicalize().unwrap();
    let descriptors = fs::read_dir("/proc/self/fd").unwrap().map(|entry| entry.unwrap().path());
    let modes = descriptors
        .filter(|link| link.read_link().is_ok_and(|target| target == ring))
        .map(|link| link.symlink_metadata().unwrap().permissions().mode() & 0o600);
    assert_eq!(Vec::from_iter(modes), [0o400]);
}

#[test]
fn a_readers_lag_and_losses_are_listed_across_restarts_of_the_server() {
    let mut site = Site::start("64KiB");
    let mut reader = site.reader(Start::Now);
    let listed = |site: &Site| {
        let client = site.channel().clients().unwrap().pop().unwrap();
        (client.lag, client.lost)
    };
    send_numbered(&mut site.publisher(), 1..=1000);
    for signal in [SIGKILL, SIGTERM] {
        site.stop(signal);
        site.serve(&[]);
        assert_eq!(listed(&site), (Some(1000), 0));
    }
    drain(&mut reader);
    assert_eq!(listed(&site), (Some(0), 1000 - site.summary().messages));
}

#[test]
fn an_unknown_or_absurd_channel_name_is_refused_for_what_it_is() {
    let site = Site::start("64KiB");
    let realm = ringbus::connect(site.dir()).unwrap();
    assert_refused(realm.channel("other"), ErrorKind::NotFound, &["no channel \"other\""]);
    assert_refused(realm.channel(&"x".repeat(2 << 20)), ErrorKind::TooLarge, &["limit"]);
}

#[test]
fn nothing_is_confirmed_as_synced_in_a_ring_that_was_deleted_with_its_server_down() {
    let mut site = Site::start("64KiB");
    let mut publisher = site.publisher();
    site.stop(SIGKILL);
    publisher.send_synced("a", b"").unwrap();
    fs::remove_file(site.ring_path()).unwrap();
    assert_refused(publisher.send_synced("a", b""), ErrorKind::NotFound, &["deleted"]);
}
