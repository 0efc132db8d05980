//! Attached publishers follow the limit on batches when a resize changes it.

use std::io::Write;
use std::process::Stdio;

use ringbus::{Backlog, ErrorKind, Excess};

use super::*;
use crate::harness::{PATIENCE, Process, assert_refused, numbered, numbered_payload, wait_until};

/// Runs `test` on a new ring of this size, first mapped and then over TCP.
fn on_both_transports(size: u64, test: impl Fn(&Site, &Channel)) {
    for is_remote in [false, true] {
        let site = Site::new();
        let (_server, address) = listening(&site, size, vec![]);
        let realm = if is_remote { ringbus::connect(address).unwrap() } else { realm(&site) };
        test(&site, &realm.channel("main").unwrap());
    }
}

fn resize(site: &Site, size: u64) {
    realm(site).resize_channel("main", size, Excess::Refuse).unwrap();
}

#[test]
fn a_ring_that_has_grown_takes_larger_messages_at_once() {
    on_both_transports(64 * KIB, |site, channel| {
        let (large, mut inline) = (vec![7; 100_000], channel.publisher().unwrap());
        let mut background = channel.background_publisher(Backlog::default()).unwrap();
        inline.send("small", b"").unwrap();
        assert_refused(background.send("large", &large), ErrorKind::TooLarge, &[]);
        resize(site, 2048 * KIB);
        inline.send("large", &large).unwrap();
        background.send("large", &large).unwrap();
        assert_eq!(background.close(PATIENCE).unwrap().unwrap().seq().get(), 3);
    });
}

#[test]
fn a_background_publisher_splits_its_batches_for_a_ring_that_has_shrunk() {
    on_both_transports(2048 * KIB, |site, channel| {
        let mut publisher = channel.background_publisher(Backlog::default()).unwrap();
        resize(site, 64 * KIB);
        for seq in 1..=700 {
            publisher.send("numbered", &numbered_payload(seq)).unwrap();
        }
        publisher.close(PATIENCE).unwrap();
        assert_eq!(read(channel, Start::Oldest), numbered(1..=700));
    });
}

#[test]
fn a_queued_message_that_no_longer_fits_fails_alone_with_its_ticket() {
    on_both_transports(2048 * KIB, |site, channel| {
        let mut publisher = channel.background_publisher(Backlog::default()).unwrap();
        resize(site, 64 * KIB);
        publisher.send("numbered", &numbered_payload(1)).unwrap();
        // It is refused at once if the publisher has learnt the new limit by now.
        let queued = publisher.send("large", &[7; 20_000]);
        let error = queued.and_then(|_| publisher.flush(PATIENCE)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TooLarge);
        drop(publisher);
        assert_eq!(read(channel, Start::Oldest), numbered(1..=1));
    });
}

#[test]
fn pub_splits_its_batches_for_a_ring_that_has_shrunk() {
    let site = Site::start("2MiB");
    let mut program = Process::spawn(site.command(&["pub", "numbered"]).stdin(Stdio::piped()));
    wait_until("it to attach", || site.channel().status().unwrap().publishers == 1);
    resize(&site, 64 * KIB);
    let lines = (1..=700).flat_map(|seq| [numbered_payload(seq), b"\n".into()].concat());
    program.0.stdin.take().unwrap().write_all(&Vec::from_iter(lines)).unwrap();
    assert!(program.wait().success());
    assert_eq!(site.read(Start::Oldest), numbered(1..=700));
}

#[test]
fn an_idle_remote_publisher_keeps_no_old_file_on_the_disk() {
    let site = Site::new();
    let (_server, address) = listening(&site, 64 * KIB, vec![]);
    create(&realm(&site), "picks");
    let remote = ringbus::connect(address).unwrap().channel("picks").unwrap();
    let mut publisher = remote.publisher().unwrap();
    let holds_a_ring = || {
        let maps = fs::read_to_string("/proc/self/maps").unwrap();
        let mut ours = maps.lines().filter(|line| line.contains(site.dir().to_str().unwrap()));
        ours.any(|line| line.ends_with("(deleted)") && !line.contains(".roster"))
    };
    publisher.send("a", b"").unwrap();
    realm(&site).resize_channel("picks", 128 * KIB, Excess::Refuse).unwrap();
    wait_until("the old ring to be freed", || !holds_a_ring());
    publisher.send("a", b"").unwrap();
    realm(&site).delete_channel("picks").unwrap();
    wait_until("the deleted ring to be freed", || !holds_a_ring());
}
