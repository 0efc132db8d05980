//! The ring's file is cut, deleted, replaced, or is no ring at all.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;

use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use ringbus::{ErrorKind, GapReason, RingFile, Selection, Start};

use super::refused_start;
use crate::harness::{
    PATIENCE, Seen, Site, assert_refused, assert_says, drain, numbered, send_numbered, wait_for,
    wait_until,
};

fn cut(path: &Path, length: u64) {
    File::options().write(true).open(path).unwrap().set_len(length).unwrap();
}

/// Checks that the server logs its problem unasked, and reports it when asked.
fn assert_unhealthy(site: &Site, cause: &str) {
    wait_until("the server to log the problem", || site.log().contains(cause));
    let status = site.channel().status().unwrap();
    assert!(!status.healthy);
    assert_says(&status.problem.unwrap(), &[cause]);
}

#[test]
fn a_truncated_file_is_refused_at_start_and_what_is_left_can_be_read() {
    let mut site = Site::start("1MiB");
    send_numbered(&mut site.publisher(), 1..=1000);
    site.stop(SIGTERM);
    let whole = RingFile::open(site.ring_path()).unwrap();
    let length = whole.frames(Start::Oldest).unwrap().nth(500).unwrap().offset + 50;
    cut(&site.ring_path(), length);
    assert_says(&refused_start(&site), &["cut short", &length.to_string(), "ringbus dump"]);

    let file = RingFile::open(site.ring_path()).unwrap();
    assert_says(&file.faults().unwrap()[0], &["cut short"]);
    let mut seen = drain(&mut file.reader(Selection::all(), Start::Oldest).unwrap());
    let Some(Seen::Gap(gap)) = seen.pop() else { panic!("the loss is not told") };
    assert_eq!((gap.first.get(), gap.last.get(), gap.reason), (501, 1000, GapReason::Damaged));
    assert_eq!(seen, numbered(1..=500));
}

#[test]
fn a_file_truncated_under_the_server_makes_it_unhealthy_and_kills_no_new_client() {
    for (name, length) in [("main.ring", 200_000), ("main.roster", 0)] {
        let site = Site::start("1MiB");
        cut(&site.dir().join(name), length);
        assert_unhealthy(&site, "cut short");
        let reader = site.channel().reader(Selection::all(), Start::Oldest);
        assert_refused(reader, ErrorKind::Damaged, &[name, "cut short"]);
    }
}

#[test]
fn a_file_deleted_under_the_server_is_noticed_and_takes_no_more_messages() {
    let site = Site::start("64KiB");
    let (mut publisher, mut reader) = (site.publisher(), site.reader(Start::Now));
    send_numbered(&mut publisher, 1..=2);
    fs::remove_file(site.ring_path()).unwrap();
    assert_unhealthy(&site, "deleted");
    assert_refused(publisher.send("a", b""), ErrorKind::NotFound, &["deleted"]);
    assert_refused(site.channel().publisher(), ErrorKind::NotFound, &["deleted"]);
    assert_eq!([(); 2].map(|()| Seen::next(&mut reader, PATIENCE).unwrap())[..], numbered(1..=2));
    assert_refused(reader.next(PATIENCE), ErrorKind::NotFound, &["deleted"]);
}

#[test]
fn a_ring_re_created_after_a_clean_stop_refuses_readers_of_the_old_one() {
    let mut site = Site::start("64KiB");
    let mut publisher = site.publisher();
    let bookmark = send_numbered(&mut publisher, 1..=2);
    let mut reader = site.reader(Start::Now);
    site.stop(SIGTERM);
    fs::remove_file(site.ring_path()).unwrap();
    site.serve(&["--size", "64KiB"]);

    send_numbered(&mut publisher, 1..=3);
    assert_eq!(site.read(Start::Oldest), numbered(1..=3));
    let words = ["this bookmark is from another ring"];
    assert_refused(reader.next(PATIENCE), ErrorKind::ForeignBookmark, &words);
    let resumed = site.channel().reader(Selection::all(), Start::After(bookmark));
    assert_refused(resumed, ErrorKind::ForeignBookmark, &words);
}

#[test]
fn a_ring_re_created_after_a_crash_leaves_no_client_on_the_old_file() {
    for keep_the_old_file in [false, true] {
        let mut site = Site::start("64KiB");
        let (mut publisher, mut reader) = (site.publisher(), site.reader(Start::Now));
        site.stop(SIGKILL);
        fs::rename(site.ring_path(), site.path("old.ring")).unwrap();
        if !keep_the_old_file {
            fs::remove_file(site.path("old.ring")).unwrap();
        }
        site.serve(&["--size", "64KiB"]);

        assert_refused(reader.next(PATIENCE), ErrorKind::NotFound, &["deleted or replaced"]);
        let error = wait_for("the publisher to notice", || publisher.send("a", b"").err());
        assert_eq!(error.kind(), ErrorKind::NotFound);
    }
}

#[test]
fn no_ring_or_a_newer_format_is_refused_and_left_untouched() {
    let mut site = Site::start("64KiB");
    site.stop(SIGTERM);
    let mut newer = fs::read(site.ring_path()).unwrap();
    for offset in [0, newer.len() - 4096] {
        let header = &mut newer[offset..offset + 64];
        header[8] = 2;
        let crc = crc32fast::hash(&header[..60]);
        header[60..].copy_from_slice(&crc.to_le_bytes());
    }
    for (content, cause) in
        [(vec![], "not a ring"), (vec![b'x'; 300_000], "not a ring"), (newer, "format version 2")]
    {
        fs::write(site.ring_path(), &content).unwrap();
        assert_says(&refused_start(&site), &["main.ring", cause]);
        assert!(fs::read(site.ring_path()).unwrap() == content);
    }
}

#[test]
fn a_link_to_a_ring_on_an_absent_volume_is_not_replaced_by_a_new_ring() {
    let site = Site::new();
    fs::create_dir(site.dir()).unwrap();
    symlink(site.path("volume/main.ring"), site.ring_path()).unwrap();
    assert_says(&refused_start(&site), &["main.ring", "No such file"]);
    assert!(site.ring_path().is_symlink());
}
