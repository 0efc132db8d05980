//! The server dies, stops, and starts again.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fs, thread};

use nix::sys::signal::Signal::{SIGINT, SIGKILL, SIGTERM};
use ringbus::{ErrorKind, Start, Wait};

use crate::harness::{
    PATIENCE, Seen, Site, assert_refused, assert_says, drain, numbered, send_numbered, wait_until,
};

#[test]
fn killing_the_server_loses_nothing_and_attached_clients_notice_no_restart() {
    let mut site = Site::start("1MiB");
    let (mut publisher, mut reader) = (site.publisher(), site.reader(Start::Now));
    publisher.set_timeout(Wait::No);
    for first in [1, 101, 201] {
        send_numbered(&mut publisher, first..=first + 49);
        site.stop(SIGKILL);
        send_numbered(&mut publisher, first + 50..=first + 99);
        publisher.sync().unwrap();
        assert_eq!(drain(&mut reader), numbered(first..=first + 99));
        site.serve(&[]);
    }
    send_numbered(&mut site.publisher(), 301..=301);
    assert_eq!(site.read(Start::Oldest), numbered(1..=301));
}

#[test]
fn restarts_amid_traffic_lose_and_repeat_nothing() {
    let mut site = Site::start("64KiB");
    let (mut publisher, mut reader) = (site.publisher(), site.reader(Start::Now));
    publisher.set_timeout(PATIENCE);
    let rounds = AtomicU64::new(0);
    thread::scope(|scope| {
        let restarts = scope.spawn(|| {
            for signal in [SIGKILL, SIGTERM, SIGKILL, SIGKILL, SIGTERM, SIGTERM] {
                let before = rounds.load(Relaxed);
                wait_until("more traffic", || rounds.load(Relaxed) > before);
                site.stop(signal);
                site.serve(&[]);
            }
        });
        while !restarts.is_finished() {
            let first = rounds.load(Relaxed) * 100 + 1;
            send_numbered(&mut publisher, first..=first + 99);
            assert_eq!(drain(&mut reader), numbered(first..=first + 99));
            rounds.fetch_add(1, Relaxed);
        }
    });
}

#[test]
fn after_a_clean_stop_publishers_wait_time_out_and_go_on_at_the_next_start() {
    let mut site = Site::start("64KiB");
    let (mut publisher, mut reader) = (site.publisher(), site.reader(Start::Now));
    for (signal, first) in [(SIGTERM, 1), (SIGINT, 3)] {
        send_numbered(&mut publisher, first..=first);
        assert!(site.stop(signal).success());
        publisher.set_timeout(Duration::from_millis(30));
        let words = ["stored nothing", "server is stopped", "ringbus serve"];
        assert_refused(publisher.send("late", b""), ErrorKind::TimedOut, &words);
        assert_eq!(drain(&mut reader), numbered(first..=first));

        publisher.set_timeout(PATIENCE);
        thread::scope(|scope| {
            scope.spawn(|| send_numbered(&mut publisher, first + 1..=first + 1));
            let waiting = scope.spawn(|| Seen::next(&mut reader, PATIENCE));
            site.serve(&[]);
            assert_eq!(waiting.join().unwrap(), numbered(first + 1..=first + 1).pop());
        });
    }
}

#[test]
fn with_no_server_the_error_says_how_to_start_one() {
    let mut site = Site::new();
    for signal in [SIGKILL, SIGTERM] {
        assert_refused(ringbus::connect(site.dir()), ErrorKind::NoServer, &["ringbus serve"]);
        site.serve(&["--size", "64KiB"]);
        let channel = site.channel();
        site.stop(signal);
        assert_refused(channel.publisher(), ErrorKind::NoServer, &["ringbus serve"]);
    }
}

#[test]
fn a_restart_needs_no_cleaning_up() {
    let mut site = Site::start("64KiB");
    send_numbered(&mut site.publisher(), 1..=3);
    site.stop(SIGKILL);
    for leftover in ["main.ring.new", "main.roster.new", "main.roster", "server.pid"] {
        fs::write(site.dir().join(leftover), "half written").unwrap();
    }
    site.serve(&[]);
    assert_eq!(site.read(Start::Oldest), numbered(1..=3));
    assert!(!site.dir().join("main.ring.new").exists());
}

#[test]
fn another_size_at_start_leaves_the_ring_alone_and_says_how_to_resize() {
    let mut site = Site::start("128KiB");
    let bookmark = send_numbered(&mut site.publisher(), 1..=1);
    send_numbered(&mut site.publisher(), 2..=900);
    let before = site.summary();
    for size in ["64KiB", "1MiB"] {
        site.stop(SIGTERM);
        site.serve(&["--size", size]);
        assert_eq!(site.summary(), before);
        assert_eq!(site.read(Start::After(bookmark)), numbered(2..=900));
    }
    assert_says(&site.log(), &["keeps its size of 128.0 KiB", "ringbus channel resize main"]);
}

#[test]
fn the_flush_interval_is_stated() {
    assert_eq!(Site::start("64KiB").channel().status().unwrap().flush_interval_ms, 1000);
}
