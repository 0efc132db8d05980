//! A remote reader resumes exactly, gets only what it selects, and delays nobody.

use std::time::Duration;
use std::{fs, thread};

use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use ringbus::{Batch, Connector, ErrorKind, GapReason, ReaderGroup, Selection, Seq, Start, Wait};

use crate::harness::Flow::{Pass, Stall, Swallow};
use crate::harness::{
    PATIENCE, Proxy, Seen, Site, assert_refused, assert_says, drain, gap_then, numbered,
    numbered_payload, send_numbered, take, wait_for, wait_until,
};

const MOMENT: Duration = Duration::from_millis(10);

#[test]
fn a_reader_resumes_exactly_through_cuts_kills_and_stops() {
    let mut site = Site::start("4MiB");
    let proxy = Proxy::to(&site);
    let mut reader = proxy.channel().reader(Selection::all(), Start::Now).unwrap();
    let (mut publisher, mut batch) = (site.mapped_channel().publisher().unwrap(), Batch::new());
    let (mut random, mut seen) = (fastrand::Rng::with_seed(1), Vec::new());
    for round in 0..30 {
        for first in (round * 1000 + 1..).step_by(100).take(10) {
            batch.clear();
            (first..first + 100)
                .for_each(|n| batch.push("numbered", &numbered_payload(n)).unwrap());
            publisher.send_batch(&batch).unwrap();
        }
        seen.extend(take(&mut reader, random.usize(900..=1000)));
        match round % 10 {
            3 => site.crash(),
            7 => {
                site.stop(SIGTERM);
                site.serve(&[]);
            }
            _ => proxy.cut(),
        }
    }
    seen.extend(take(&mut reader, 30_000 - seen.len()));
    assert!(seen == numbered(1..=30_000));
    assert_eq!(drain(&mut reader), []);
}

#[test]
fn an_outage_is_told_and_what_it_cost_is_a_gap() {
    let site = Site::start("64KiB");
    let proxy = Proxy::to(&site);
    let mut reader = proxy.channel().reader(Selection::all(), Start::Now).unwrap();
    proxy.go_down();
    send_numbered(&mut site.publisher(), 1..=1000);
    assert_eq!(drain(&mut reader), []);
    assert_eq!(reader.outage().unwrap().kind(), ErrorKind::NoServer);
    assert_refused(reader.fetch(Seq::new(1000)), ErrorKind::NoServer, &[]);
    proxy.mend();
    let oldest = site.summary().oldest_seq.unwrap().get();
    let wanted = gap_then(1, GapReason::Overwritten, oldest..=1000);
    assert_eq!(take(&mut reader, wanted.len()), wanted);
    assert_eq!(reader.outage(), None);
}

#[test]
fn a_reader_refuses_a_ring_that_was_replaced_while_it_was_away() {
    let mut site = Site::start("64KiB");
    let mut reader = site.reader(Start::Now);
    site.stop(SIGKILL);
    fs::remove_file(site.ring_path()).unwrap();
    site.serve(&["--size", "64KiB"]);
    assert_refused(reader.next(PATIENCE), ErrorKind::ForeignBookmark, &["another ring"]);
}

#[test]
fn unselected_bytes_never_cross_even_from_within_a_batch() {
    let site = Site::start("8MiB");
    let (proxy, mut publisher, mut batch) = (Proxy::to(&site), site.publisher(), Batch::new());
    for type_name in ["wave", "pick", "wave"] {
        batch.push(type_name, &vec![0; if type_name == "wave" { 100_000 } else { 1 }]).unwrap();
    }
    (0..10).for_each(|_| assert!(publisher.send_batch(&batch).is_ok()));
    let picks = Selection::matching("pick").unwrap();
    let mut reader = proxy.channel().reader(picks, Start::Oldest).unwrap();
    let wanted = (2..30).step_by(3).map(|seq| Seen::Message(seq, "pick".into(), vec![0]));
    assert_eq!(drain(&mut reader), Vec::from_iter(wanted));

    publisher.send("wave", &[0; 100_000]).unwrap();
    wait_until("the bookmark to pass it unasked", || {
        assert_eq!(Seen::next(&mut reader, MOMENT), None);
        reader.bookmark().seq().get() == 31
    });
    assert!(proxy.bytes()[1] < 5000, "{:?}", proxy.bytes());
}

#[test]
fn a_slow_connection_takes_little_memory_gets_an_exact_gap_and_delays_nobody() {
    const MESSAGES: u64 = 2000;
    let site = Site::start("1MiB");
    let proxy = Proxy::to(&site);
    let mut slow = proxy.channel().reader(Selection::all(), Start::Now).unwrap();
    let (mut publisher, mut quick) = (site.publisher(), site.reader(Start::Now));
    let message = |seq| Seen::Message(seq, "a".into(), vec![seq as u8; 32 << 10]);
    proxy.set(Pass, Stall);
    let before_kib = site.process().memory_kib();
    for seq in 1..=MESSAGES {
        publisher.send("a", &[seq as u8; 32 << 10]).unwrap();
        assert!(Seen::next(&mut quick, PATIENCE) == Some(message(seq)));
    }
    assert!(site.process().memory_kib() < before_kib + 8192, "64 MiB have gone by");

    proxy.mend();
    let (mut next, mut lost) = (1, 0);
    while next <= MESSAGES {
        next = match Seen::next(&mut slow, PATIENCE).unwrap() {
            Seen::Gap(gap) => {
                assert_eq!((gap.first.get(), gap.reason), (next, GapReason::Overwritten));
                lost += gap.count().unwrap();
                gap.last.get() + 1
            }
            seen => {
                assert!(seen == message(next));
                next + 1
            }
        };
    }
    assert!(lost > 0);
}

#[test]
fn heartbeats_keep_an_idle_connection_and_silence_ends_it() {
    let site = Site::start("64KiB");
    let proxy = Proxy::to(&site);
    let mut reader = proxy.impatient_channel().reader(Selection::all(), Start::Now).unwrap();
    let [asked, _] = proxy.bytes();
    assert_eq!(Seen::next(&mut reader, Duration::from_secs(3)), None);
    assert_eq!(proxy.bytes()[0], asked, "it has not reconnected");

    proxy.set(Swallow, Swallow);
    send_numbered(&mut site.publisher(), 1..=3);
    let outage = wait_for("the silence to be noticed", || {
        assert_eq!(Seen::next(&mut reader, MOMENT), None);
        reader.outage().cloned()
    });
    assert_says(outage.to_string().as_str(), &["did not answer within 2s"]);
    proxy.mend();
    assert_eq!(take(&mut reader, 3), numbered(1..=3));
}

#[test]
fn reconnecting_to_a_silent_server_holds_up_neither_a_wait_nor_a_group() {
    let site = Site::start("64KiB");
    let proxy = Proxy::to(&site);
    let patient = proxy.channel_with(Connector::new().silence(Duration::from_secs(3600)));
    let readers = [patient, site.mapped_channel()]
        .map(|channel| channel.reader(Selection::all(), Start::Now).unwrap());
    let (mut group, [asked, _]) = (ReaderGroup::new(readers).unwrap(), proxy.bytes());
    proxy.set(Stall, Stall);
    proxy.cut();
    let mut publisher = site.publisher();
    let reading = thread::spawn(move || {
        assert!(group.next(MOMENT).unwrap().is_none());
        send_numbered(&mut publisher, 1..=1);
        assert_eq!(group.next(Wait::Forever).unwrap().unwrap().0, 1);
        group
    });
    wait_until("the mapped reader to get its turn", || reading.is_finished());
    let mut group = reading.join().unwrap();
    wait_until("the other to call again", || {
        group.next(MOMENT).unwrap().is_none() && proxy.bytes()[0] > asked
    });
    proxy.mend();
    assert_eq!(group.next(PATIENCE).unwrap().unwrap().0, 0);
}
