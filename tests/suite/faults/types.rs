//! The list of types, asked for again and again while the ring changes under it.

use std::collections::BTreeMap;
use std::fs;
use std::thread;
use std::time::Duration;

use nix::sys::signal::Signal::SIGKILL;
use ringbus::{Batch, Event, Excess, Selection, Seq, Start, Time};

use super::ring::alter;
use crate::harness::{Site, send_numbered};

/// A type's count and bytes, and its oldest and newest message.
type Row = (u64, u64, (Seq, Time), (Seq, Time));

fn listed(site: &Site) -> Vec<(String, Row)> {
    let types = site.channel().types(Selection::all()).unwrap().map(Result::unwrap);
    Vec::from_iter(types.map(|it| {
        let (oldest, newest) = ((it.oldest_seq, it.oldest_time), (it.newest_seq, it.newest_time));
        (it.type_name, (it.count, it.bytes, oldest, newest))
    }))
}

fn read(site: &Site) -> Vec<(String, Row)> {
    let (mut reader, mut rows) = (site.reader(Start::Oldest), BTreeMap::<String, Row>::new());
    loop {
        match reader.next(Duration::ZERO).unwrap() {
            Event::Message(message) => {
                let mark = (message.seq(), message.time());
                let row = rows.entry(message.type_name().into()).or_insert((0, 0, mark, mark));
                *row = (row.0 + 1, row.1 + message.payload().len() as u64, row.2, mark);
            }
            Event::Gap(_) => {}
            Event::Idle => return rows.into_iter().collect(),
        }
    }
}

#[test]
fn the_list_equals_a_plain_read_through_laps_resizes_damage_and_leaps() {
    for seed in 0..3 {
        let (mut site, mut random) = (Site::start("128KiB"), fastrand::Rng::with_seed(seed));
        let mut publisher = site.publisher();
        for step in 0..120 {
            for _ in 0..random.choice([0, 1, 3, 10, 30, 300]).unwrap() {
                let mut batch = Batch::new();
                for _ in 0..random.usize(1..12) {
                    // The set of types drifts, and its highest are rare.
                    let spread = random.usize(1..60);
                    let name = format!("type.{}", step / 2 + random.usize(..spread));
                    batch.push(&name, &[0; 200][..random.usize(..200)]).unwrap();
                }
                publisher.send_batch(&batch).unwrap();
            }
            match random.u32(..40) {
                0..4 => {
                    let size = random.u64(16..80) << 12;
                    site.realm().resize_channel("main", size, Excess::DropOldest).unwrap();
                }
                4..8 => alter(&site, publisher.send("damaged", b"").unwrap().seq().get(), 32),
                8 => {
                    site.stop(SIGKILL);
                    fs::copy(site.ring_path(), site.path("copy")).unwrap();
                    fs::rename(site.path("copy"), site.ring_path()).unwrap();
                    site.serve(&[]);
                    publisher = site.publisher();
                }
                _ => {}
            }
            assert_eq!(listed(&site), read(&site), "seed {seed}, step {step}");
        }
    }
}

#[test]
fn many_who_ask_at_once_are_all_served_and_see_what_was_sent_before() {
    let site = Site::start("4MiB");
    send_numbered(&mut site.publisher(), 1..=5000);
    thread::scope(|scope| {
        for asker in 0..100 {
            let site = &site;
            scope.spawn(move || {
                let name = format!("asker.{asker}");
                site.publisher().send(&name, b"").unwrap();
                assert!(listed(site).iter().any(|(listed, _)| *listed == name));
            });
        }
    });
    assert_eq!(listed(&site), read(&site));
}
