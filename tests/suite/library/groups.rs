//! Several readers that are read as one. The first maps its ring, whatever the others do.

use std::thread;
use std::time::{Duration, Instant};

use ringbus::{Batch, ReaderGroup, Selection, Start, Wait};

use crate::harness::{
    PATIENCE, Seen, Site, numbered, numbered_payload, send_numbered, take, wait_until,
};

fn two_sites() -> ([Site; 2], ReaderGroup) {
    let sites = [Site::start("1MiB"), Site::start("1MiB")];
    let readers = [sites[0].mapped_channel(), sites[1].channel()]
        .map(|channel| channel.reader(Selection::matching("^num").unwrap(), Start::Now).unwrap());
    (sites, ReaderGroup::new(readers).unwrap())
}

fn next(group: &mut ReaderGroup, wait: impl Into<Wait>) -> Option<(usize, Seen)> {
    group.next(wait).unwrap().map(|(index, event)| (index, Seen::of(event).unwrap()))
}

#[test]
fn busy_readers_take_turns_and_each_keeps_its_order() {
    let (sites, mut group) = two_sites();
    for site in &sites {
        send_numbered(&mut site.publisher(), 1..=200);
    }
    wait_until("the messages to be on their way", || {
        let clients = sites[1].channel().clients().unwrap();
        clients.iter().all(|client| client.address.is_none() || client.seq.get() == 200)
    });
    let mut seen = [vec![], vec![]];
    while let Some((index, event)) = next(&mut group, Wait::No) {
        seen[index].push(event);
        assert!(seen[0].len().abs_diff(seen[1].len()) < 100, "one of them starves");
    }
    assert_eq!(seen, [numbered(1..=200), numbered(1..=200)]);
}

#[test]
fn a_waiting_group_wakes_for_each_message_of_any_reader() {
    let (sites, mut group) = two_sites();
    let (done, turns) = std::sync::mpsc::channel();
    let mut publishers = sites.each_ref().map(|site| site.mapped_channel().publisher().unwrap());
    let order = || (1..=200).flat_map(|seq| [(0, seq), (1, seq)]);
    let sending = thread::spawn(move || {
        for (index, seq) in order() {
            send_numbered(&mut publishers[index], seq..=seq);
            turns.recv().unwrap()
        }
    });
    for (index, seq) in order() {
        assert_eq!(next(&mut group, PATIENCE), Some((index, numbered(seq..=seq).remove(0))));
        done.send(()).unwrap();
    }
    sending.join().unwrap();
}

#[test]
fn a_group_is_idle_only_once_its_wait_has_run_out() {
    let (sites, mut group) = two_sites();
    sites.iter().for_each(|site| assert!(site.publisher().send("unselected", b"").is_ok()));
    let (started, wait) = (Instant::now(), Duration::from_millis(120));
    assert_eq!(next(&mut group, wait), None);
    assert!(started.elapsed() >= wait);
    assert_eq!(next(&mut group, Wait::No), None);
    assert!(group.readers().iter().all(|reader| reader.bookmark().seq().get() == 1));
    group.readers().clear();
    assert_eq!(next(&mut group, Duration::from_millis(1)), None);
}

#[test]
fn a_reader_that_is_within_a_batch_loses_none_of_it() {
    let (sites, mut group) = two_sites();
    let mut batch = Batch::new();
    (1..=3).for_each(|seq| batch.push("numbered", &numbered_payload(seq)).unwrap());
    sites[1].publisher().send_batch(&batch).unwrap();
    assert_eq!(take(&mut group.readers()[1], 1), numbered(1..=1));
    let rest = std::iter::from_fn(|| next(&mut group, Wait::No)).map(|(_, seen)| seen);
    assert_eq!(Vec::from_iter(rest), numbered(2..=3));
}
