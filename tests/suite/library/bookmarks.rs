//! A bookmark resumes at exactly the next message, or yields the gap, or is refused.

use std::fs;

use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use ringbus::GapReason::{Overwritten, PowerCut};
use ringbus::{Batch, Bookmark, ErrorKind, Selection, Start, Wait};

use crate::harness::{
    Seen, Site, assert_refused, gap_then, numbered, numbered_payload, send_numbered,
};

#[test]
fn each_bookmark_resumes_at_the_next_message_even_within_a_batch() {
    let site = Site::start("1MiB");
    let mut batch = Batch::new();
    (2..=5).for_each(|seq| batch.push("numbered", &numbered_payload(seq)).unwrap());
    send_numbered(&mut site.publisher(), 1..=1);
    site.publisher().send_batch(&batch).unwrap();
    let mut reader = site.reader(Start::Oldest);
    for next in 1..=6 {
        let word = reader.bookmark().to_string();
        assert!(word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'), "{word}");
        assert_eq!(site.read(Start::After(word.parse().unwrap())), numbered(next..=5));
        Seen::next(&mut reader, Wait::No);
    }
}

#[test]
fn a_bookmark_of_an_empty_ring_resumes_at_the_first_message_or_its_gap() {
    let site = Site::start("64KiB");
    let start = Start::After(site.reader(Start::Now).bookmark());
    assert_eq!(site.read(start), []);
    send_numbered(&mut site.publisher(), 1..=2);
    assert_eq!(site.read(start), numbered(1..=2));
    send_numbered(&mut site.publisher(), 3..=1000);
    let oldest = site.summary().oldest_seq.unwrap().get();
    assert_eq!(site.read(start), gap_then(1, Overwritten, oldest..=1000));
}

#[test]
fn a_gap_is_told_until_the_bookmark_has_passed_it() {
    let site = Site::start("64KiB");
    let early = send_numbered(&mut site.publisher(), 1..=10);
    send_numbered(&mut site.publisher(), 11..=1000);
    let oldest = site.summary().oldest_seq.unwrap().get();
    let mut reader = site.reader(Start::After(early));
    assert_eq!(
        site.read(Start::After(reader.bookmark())),
        gap_then(11, Overwritten, oldest..=1000)
    );
    assert!(matches!(Seen::next(&mut reader, Wait::No), Some(Seen::Gap(_))));
    assert_eq!(site.read(Start::After(reader.bookmark())), numbered(oldest..=1000));
}

#[test]
fn a_bookmark_of_another_ring_is_refused_naming_both() {
    let sites = [Site::start("64KiB"), Site::start("64KiB")];
    let [ours, theirs] = sites.each_ref().map(|site| send_numbered(&mut site.publisher(), 1..=1));
    assert_refused(
        sites[0].channel().reader(Selection::all(), Start::After(theirs)),
        ErrorKind::ForeignBookmark,
        &["from another ring", &ours.ring().to_string(), &theirs.ring().to_string()],
    );
}

#[test]
fn a_ring_restored_without_its_roster_refuses_later_bookmarks() {
    let mut site = Site::start("64KiB");
    let shared = send_numbered(&mut site.publisher(), 1..=3);
    site.stop(SIGTERM);
    fs::copy(site.ring_path(), site.path("backup")).unwrap();
    site.serve(&[]);
    let later = send_numbered(&mut site.publisher(), 4..=5);
    site.stop(SIGTERM);
    fs::rename(site.path("backup"), site.ring_path()).unwrap();
    fs::remove_file(site.ring_path().with_extension("roster")).unwrap();
    site.serve(&[]);

    let resume = || site.channel().reader(Selection::all(), Start::After(later));
    assert_refused(resume(), ErrorKind::AheadOfRing, &["ahead of this ring"]);
    send_numbered(&mut site.publisher(), 4..=9);
    assert_refused(resume(), ErrorKind::ForeignBookmark, &["restored from a copy"]);
    assert_eq!(site.read(Start::After(shared)), numbered(4..=9));
}

#[test]
fn a_copy_written_over_a_ring_gives_no_number_twice_and_later_bookmarks_a_gap() {
    for copied_while_stopped in [false, true] {
        let mut site = Site::start("64KiB");
        send_numbered(&mut site.publisher(), 1..=3);
        if copied_while_stopped {
            site.stop(SIGTERM);
        }
        fs::copy(site.ring_path(), site.path("backup")).unwrap();
        if copied_while_stopped {
            site.serve(&[]);
        }
        let later = send_numbered(&mut site.publisher(), 4..=5);
        site.stop(SIGKILL);
        fs::copy(site.path("backup"), site.ring_path()).unwrap();
        site.serve(&[]);

        let next = site.summary().next_seq.get();
        send_numbered(&mut site.publisher(), next..=next);
        assert_eq!(site.read(Start::After(later)), gap_then(6, PowerCut, next..=next));
    }
}

#[test]
fn a_malformed_bookmark_is_refused_and_repeated() {
    for text in ["", "42", "5f0c-1-1", "5f0c9a31d2e47b68-1", "5f0c9a31d2e47b68--1-1"] {
        let words = [&format!("{text:?}"), "RING-SEQ-TIME"];
        assert_refused(text.parse::<Bookmark>(), ErrorKind::InvalidInput, &words);
    }
}
