//! Each way to send, and the one order that all sends share.

use std::sync::Barrier;
use std::thread;

use ringbus::{Batch, ErrorKind, Event, Start, Time};

use crate::harness::{PATIENCE, Seen, Site, assert_refused, drain, numbered, send_numbered};

#[test]
fn a_message_comes_back_as_it_was_sent() {
    let site = Site::start("1MiB");
    let mut publisher = site.publisher();
    let every_byte: Vec<u8> = (0..=255).collect();
    let mut sent = Vec::new();
    for (length, seq) in (0..=256).zip(1..) {
        let (type_name, payload) = (["a", "séisme 地震", " "][length % 3], &every_byte[..length]);
        publisher.send(type_name, payload).unwrap();
        sent.push(Seen::Message(seq, type_name.into(), payload.into()));
    }
    assert_eq!(site.read(Start::Oldest), sent);
}

#[test]
fn a_send_returns_the_bookmark_and_time_that_readers_see() {
    let site = Site::start("1MiB");
    let mut publisher = site.publisher();
    let before = Time::now();
    let bookmark = publisher.send("a", b"").unwrap();
    let mut reader = site.reader(Start::Oldest);
    let Event::Message(message) = reader.next(PATIENCE).unwrap() else { panic!("no message") };
    assert_eq!((message.bookmark(), Some(message.time())), (bookmark, bookmark.time()));
    assert!((before..=Time::now()).contains(&message.time()));
}

#[test]
fn a_batch_gets_consecutive_numbers_and_can_be_reused() {
    let site = Site::start("1MiB");
    let (mut publisher, mut batch, mut sent) = (site.publisher(), Batch::new(), Vec::new());
    for types in [&["a", "a", "b", "a"][..], &["a", "c"]] {
        batch.clear();
        for type_name in types {
            let seq = sent.len() as u64 + 1;
            batch.push(type_name, &seq.to_le_bytes()).unwrap();
            sent.push(Seen::Message(seq, type_name.to_string(), seq.to_le_bytes().into()));
        }
        assert_eq!(publisher.send_batch(&batch).unwrap().seq().get(), sent.len() as u64);
    }
    assert_eq!(site.read(Start::Oldest), sent);
}

#[test]
fn an_empty_batch_is_refused() {
    let site = Site::start("1MiB");
    assert_refused(site.publisher().send_batch(&Batch::new()), ErrorKind::InvalidInput, &["empty"]);
}

#[test]
fn a_payload_is_built_in_place_over_zeros() {
    let site = Site::start("1MiB");
    let mut publisher = site.publisher();
    let stale = publisher.send("a", b"stale").unwrap();
    publisher.send_in_place("a", 4, |payload| payload[1] = 7).unwrap();
    assert_eq!(site.read(Start::After(stale)), [Seen::Message(2, "a".into(), vec![0, 7, 0, 0])]);
}

#[test]
fn a_slow_build_in_place_holds_up_nobody() {
    let site = Site::start("1MiB");
    let built = site.publisher().send_in_place("slow", 1, |_| {
        send_numbered(&mut site.publisher(), 1..=2);
        assert_eq!(site.read(Start::Oldest), numbered(1..=2));
    });
    assert_eq!(built.unwrap().seq().get(), 3);
}

#[test]
fn synced_sends_share_the_order_of_the_others() {
    let site = Site::start("1MiB");
    let mut publisher = site.publisher();
    publisher.sync().unwrap();
    let before = send_numbered(&mut publisher, 1..=1);
    assert_eq!(publisher.send_synced("a", b"kept").unwrap().seq().get(), 2);
    assert_eq!(site.read(Start::After(before)), [Seen::Message(2, "a".into(), b"kept".into())]);
}

#[test]
fn publishers_that_sync_at_the_same_time_share_the_work() {
    const PUBLISHERS: usize = 32;
    let mut site = Site::new();
    site.serve(&["--size", "1MiB", "--flush-interval", "1m"]);
    let syncs = || site.channel().status().unwrap().syncs;
    let (before, all_have_sent) = (syncs(), Barrier::new(PUBLISHERS));
    thread::scope(|scope| {
        for _ in 0..PUBLISHERS {
            scope.spawn(|| {
                let mut publisher = site.publisher();
                publisher.send("a", b"").unwrap();
                all_have_sent.wait();
                publisher.sync().unwrap();
            });
        }
    });
    // It is one, and one more for each 50 ms that a slow disk takes.
    let shared = syncs() - before;
    assert!((1..PUBLISHERS as u64).contains(&shared), "{shared} syncs");
    site.publisher().send_synced("a", b"").unwrap();
    assert_eq!(syncs(), before + shared + 1);
}

#[test]
fn many_publishing_threads_give_one_order_and_whole_batches() {
    const THREADS: u64 = 8;
    const BATCHES: u64 = 500;
    const PER_BATCH: u64 = 3;
    let site = Site::start("16MiB");
    let mut live = site.reader(Start::Oldest);
    let publish = |thread: u64| {
        let (mut publisher, mut batch, mut sent) = (site.publisher(), Batch::new(), Vec::new());
        for round in 0..BATCHES {
            let payload = |part: u64| [round.to_le_bytes(), part.to_le_bytes()].concat();
            batch.clear();
            (0..PER_BATCH)
                .for_each(|part| batch.push(&thread.to_string(), &payload(part)).unwrap());
            let first = publisher.send_batch(&batch).unwrap().seq().get() + 1 - PER_BATCH;
            sent.extend((0..PER_BATCH).map(|part| (first + part, thread, payload(part))));
        }
        assert!(sent.is_sorted());
        sent
    };
    let (mut sent, seen): (Vec<_>, Vec<_>) = thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|n| scope.spawn(move || publish(n))).collect();
        let all = 0..THREADS * BATCHES * PER_BATCH;
        let seen = all.map(|_| Seen::next(&mut live, PATIENCE).unwrap()).collect();
        (threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect(), seen)
    });
    sent.sort();
    assert!(sent.iter().map(|(seq, ..)| *seq).eq(1..=THREADS * BATCHES * PER_BATCH));
    let sent = sent.into_iter().map(|(seq, n, payload)| Seen::Message(seq, n.to_string(), payload));
    assert!(sent.eq(seen.iter().cloned()));
    assert!(site.read(Start::Oldest) == seen);
    assert_eq!(drain(&mut live), []);
}
