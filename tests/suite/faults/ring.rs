//! A ring that is empty, has come round, or has altered bytes.

use std::fs::File;
use std::os::unix::fs::FileExt;

use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use ringbus::GapReason::{Damaged, Overwritten};
use ringbus::{ErrorKind, RingFile, Selection, Seq, Start, Time};

use crate::harness::{
    PATIENCE, Seen, Site, assert_refused, drain, gap_then, numbered, send_numbered,
};

/// Flips a bit this far into the frame of message `seq`.
pub fn alter(site: &Site, seq: u64, within: u64) {
    let ring = RingFile::open(site.ring_path()).unwrap();
    let at = ring.frames(Start::At(Seq::new(seq))).unwrap().next().unwrap().offset + within;
    let (file, mut byte) = (File::options().read(true).write(true).open(site.ring_path()), [0]);
    let file = file.unwrap();
    file.read_exact_at(&mut byte, at).unwrap();
    file.write_all_at(&[byte[0] ^ 4], at).unwrap();
}

#[test]
fn every_operation_is_defined_on_an_empty_ring() {
    let site = Site::start("64KiB");
    let ring = site.summary();
    assert_eq!((ring.messages, ring.used, ring.next_seq), (0, 0, Seq::FIRST));
    assert_eq!((ring.oldest_seq, ring.newest_time), (None, None));
    assert_eq!(site.channel().types(Selection::all()).unwrap().count(), 0);
    assert_eq!(RingFile::open(site.ring_path()).unwrap().frames(Start::Oldest).unwrap().count(), 0);
    let mut readers = [
        Start::Oldest,
        Start::Now,
        Start::At(Seq::FIRST),
        Start::After(site.reader(Start::Now).bookmark()),
        Start::Since(Time::from_nanos(0)),
        Start::Since(Time::now()),
        Start::Last(0),
        Start::Last(u64::MAX),
    ]
    .map(|start| site.reader(start));
    for reader in &mut readers {
        assert_refused(reader.fetch(Seq::FIRST), ErrorKind::AheadOfRing, &[]);
        assert_eq!((drain(reader), reader.bookmark().seq().get()), (vec![], 0));
    }
    send_numbered(&mut site.publisher(), 1..=1);
    readers.iter_mut().for_each(|reader| assert_eq!(drain(reader), numbered(1..=1)));
}

#[test]
fn a_lapped_reader_is_told_its_exact_gap_and_goes_on_at_the_oldest_held() {
    let site = Site::start("64KiB");
    let (mut publisher, mut reader) = (site.publisher(), site.reader(Start::Now));
    let mut first = 1;
    for count in [513, 1024, 5000] {
        let last = send_numbered(&mut publisher, first..=first + count - 1).seq().get();
        let oldest = site.summary().oldest_seq.unwrap().get();
        assert_eq!(drain(&mut reader), gap_then(first, Overwritten, oldest..=last));
        first = last + 1;
    }
}

#[test]
fn a_small_ring_keeps_most_of_its_size() {
    let site = Site::start("64KiB");
    let mut publisher = site.publisher();
    send_numbered(&mut publisher, 1..=512);
    for seq in 513..=1100 {
        send_numbered(&mut publisher, seq..=seq);
        assert!(site.summary().messages >= 400, "{:?}", site.summary());
    }
}

#[test]
fn altered_bytes_cost_only_their_frame_and_are_told_as_damage() {
    // The state word, number, time, length, count, checksum, record head, type and payload.
    for within in [0, 8, 16, 24, 28, 32, 40, 46, 70] {
        let site = Site::start("64KiB");
        send_numbered(&mut site.publisher(), 1..=5);
        alter(&site, 3, within);
        let wanted = [numbered(1..=2), gap_then(3, Damaged, 4..=5)].concat();
        assert_eq!(site.read(Start::Oldest), wanted, "at byte {within}");
    }
}

#[test]
fn damage_to_the_newest_message_is_told_and_its_number_is_not_reused() {
    for (within, signal) in [(0, SIGKILL), (0, SIGTERM), (70, SIGKILL), (70, SIGTERM)] {
        let mut site = Site::start("64KiB");
        let mut waiting = site.reader(Start::Now);
        assert_eq!(drain(&mut waiting), []);
        send_numbered(&mut site.publisher(), 1..=1);
        alter(&site, 1, within);
        let wanted = gap_then(1, Damaged, 2..=2);
        assert_eq!(Seen::next(&mut waiting, PATIENCE).as_ref(), wanted.first());
        site.stop(signal);
        site.serve(&[]);
        send_numbered(&mut site.publisher(), 2..=2);
        assert_eq!(site.read(Start::Oldest), wanted);
    }
}
