//! Reading a ring file with no server.

use std::fs;

use nix::sys::signal::Signal::SIGTERM;
use nix::sys::stat::Mode;
use ringbus::{ErrorKind, RingFile, Selection, Seq, Start};

use crate::harness::{PATIENCE, Seen, Site, assert_refused, drain, numbered, send_numbered};

#[test]
fn a_live_file_is_followed() {
    let site = Site::start("64KiB");
    let file = RingFile::open(site.ring_path()).unwrap();
    let mut reader = file.reader(Selection::all(), Start::Oldest).unwrap();
    assert_eq!(drain(&mut reader), []);
    send_numbered(&mut site.publisher(), 1..=1);
    assert_eq!(Seen::next(&mut reader, PATIENCE), numbered(1..=1).pop());
    assert_eq!(file.summary().unwrap(), site.summary());
}

#[test]
fn a_copied_or_stopped_file_reads_like_its_channel_and_is_not_written() {
    let mut site = Site::start("64KiB");
    let bookmark = send_numbered(&mut site.publisher(), 1..=900);
    send_numbered(&mut site.publisher(), 901..=1000);
    fs::copy(site.ring_path(), site.path("copy")).unwrap();
    let oldest = site.summary().oldest_seq.unwrap().get();
    site.stop(SIGTERM);
    for path in [site.path("copy"), site.ring_path()] {
        let (before, file) = (fs::read(&path).unwrap(), RingFile::open(&path).unwrap());
        let read = |start| drain(&mut file.reader(Selection::all(), start).unwrap());
        assert!(read(Start::Oldest).ends_with(&numbered(oldest..=1000)));
        assert_eq!(read(Start::After(bookmark)), numbered(901..=1000));
        assert_eq!(file.faults(), Ok(vec![]));
        assert!(fs::read(&path).unwrap() == before);
    }
}

#[test]
fn frames_are_listed_end_to_end() {
    let site = Site::start("64KiB");
    send_numbered(&mut site.publisher(), 1..=3);
    let file = RingFile::open(site.ring_path()).unwrap();
    let frames = file.frames(Start::At(Seq::new(2))).unwrap();
    let listed = frames.map(|frame| (frame.first_seq.get(), frame.position, frame.bytes));
    assert_eq!(Vec::from_iter(listed), [(2, 128, 128), (3, 256, 128)]);
}

#[test]
fn a_damaged_header_is_reported_and_its_copy_serves() {
    let site = Site::start("64KiB");
    send_numbered(&mut site.publisher(), 1..=3);
    let mut bytes = fs::read(site.ring_path()).unwrap();
    bytes[..64].fill(0xff);
    fs::write(site.path("copy"), bytes).unwrap();
    let file = RingFile::open(site.path("copy")).unwrap();
    assert_eq!(file.faults().unwrap(), ["the copy of the header at offset 0 is damaged"]);
    assert_eq!(drain(&mut file.reader(Selection::all(), Start::Oldest).unwrap()), numbered(1..=3));
}

#[test]
fn what_is_no_ring_is_refused_by_name() {
    let site = Site::new();
    fs::write(site.path("empty"), "").unwrap();
    fs::write(site.path("text"), "ringbus\n".repeat(50_000)).unwrap();
    fs::create_dir(site.path("folder")).unwrap();
    nix::unistd::mkfifo(&site.path("pipe"), Mode::S_IRWXU).unwrap();
    for name in ["empty", "text", "folder", "pipe"] {
        assert_refused(RingFile::open(site.path(name)), ErrorKind::NotARing, &[name, "not a ring"]);
    }
    assert_refused(RingFile::open(site.path("missing")), ErrorKind::NotFound, &["missing"]);
}
