//! `ringbus dump`, on live, copied, cut and damaged files.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::json;

use super::{Ran, run};
use crate::harness::Site;

/// A ring with three frames, each of one message whose type and payload are the same word.
fn site() -> Site {
    let site = Site::start("64KiB");
    for word in ["first", "second", "third"] {
        run(&site, &["pub", word, word]).ok();
    }
    site
}

fn dump(site: &Site, arguments: &[&str]) -> Ran {
    run(site, &[&["dump", "realm/main.ring"], arguments].concat())
}

/// Stops the server, and changes the file's bytes, given the offset of the second frame.
fn spoil(site: &mut Site, change: impl FnOnce(&mut Vec<u8>, usize)) {
    site.stop(Signal::SIGTERM);
    let second = dump(site, &["--frames", "--format=jsonl"]).ok().json()[1]["offset"].as_u64();
    let mut bytes = fs::read(site.ring_path()).unwrap();
    change(&mut bytes, second.unwrap() as usize);
    fs::write(site.ring_path(), bytes).unwrap();
}

#[test]
fn it_prints_what_tail_does_from_a_live_copied_or_abandoned_file_and_never_writes() {
    let mut site = site();
    let tailed = run(&site, &["tail", "--no-follow", "--format=jsonl"]).ok();
    assert_eq!(tailed.json().len(), 3);
    assert_eq!(dump(&site, &["--format=jsonl"]).ok().text(), tailed.text());
    fs::copy(site.ring_path(), site.path("copy")).unwrap();
    site.stop(Signal::SIGKILL);
    for path in ["copy", "realm/main.ring"] {
        let before = fs::read(site.path(path)).unwrap();
        assert_eq!(run(&site, &["dump", path, "--format=jsonl"]).ok().text(), tailed.text());
        assert!(fs::read(site.path(path)).unwrap() == before);
    }
}

#[test]
fn it_selects_as_tail_does() {
    let site = site();
    let raw = |arguments: &[&str]| dump(&site, &[arguments, &["--format=raw"]].concat()).ok();
    assert_eq!(raw(&["ir", "--reject", "^f"]).text(), "third\n");
    assert_eq!(raw(&["--from", "2", "--count", "1"]).text(), "second\n");
    assert_eq!(raw(&["--last", "2"]).text(), "second\nthird\n");
}

#[test]
fn hex_shows_every_byte() {
    let site = site();
    run(&site, &["pub", "t", "0123456789abcdef\x1bé"]).ok();
    let hex = dump(&site, &["--last=1", "--format=hex"]).ok();
    let expected = " t (19 bytes)
  000000  30 31 32 33 34 35 36 37 38 39 61 62 63 64 65 66  |0123456789abcdef|
  000010  1b c3 a9                                         |...|
";
    assert!(hex.text().ends_with(expected), "{}", hex.text());
}

#[test]
fn verify_header_and_frames_stand_in_for_the_messages() {
    let site = site();
    assert_eq!(
        dump(&site, &["--verify", "--format=jsonl"]).ok().json(),
        [json!({"intact": true, "messages": 3, "bytes": 16, "gaps": 0, "faults": 0})]
    );
    let shown = dump(&site, &["--header", "--frames"]).ok();
    let ring = site.channel().status().unwrap().ring.unwrap().ring_id;
    assert!(shown.text().contains(&ring.to_string()) && !shown.text().contains("second"));
    assert_eq!(shown.text().lines().skip_while(|line| !line.starts_with("OFFSET")).count(), 4);
}

#[test]
fn a_damaged_frame_is_a_gap_and_the_rest_is_printed() {
    let mut site = site();
    spoil(&mut site, |bytes, second| bytes[second + 40] ^= 1);
    let gap = "gap: 1 message damaged (2)";
    assert_eq!(dump(&site, &["--format=raw"]).ends(3, gap).text(), "first\nthird\n");
    assert_eq!(dump(&site, &["--frames", "--format=jsonl"]).ends(3, gap).json().len(), 2);
    assert!(dump(&site, &["--verify"]).ends(3, gap).text().contains("NOT INTACT"));
}

#[test]
fn verify_notices_that_the_oldest_frames_of_a_full_ring_are_wiped() {
    for (is_running, wiped_bytes) in [(false, 8), (false, 20_000), (true, 256), (true, 20_000)] {
        let mut site = Site::start("64KiB");
        let mut publisher = site.publisher();
        for _ in 0..1100 {
            publisher.send("t", b"one line").unwrap();
        }
        if !is_running {
            site.stop(Signal::SIGTERM);
        }
        fs::copy(site.ring_path(), site.path("copy")).unwrap();
        let frames = run(&site, &["dump", "copy", "--frames", "--format=jsonl"]).ok().json();
        let oldest = frames[0]["offset"].as_u64().unwrap() as usize;
        let mut bytes = fs::read(site.path("copy")).unwrap();
        bytes[oldest..][..wiped_bytes].fill(0);
        fs::write(site.path("copy"), bytes).unwrap();
        run(&site, &["dump", "copy", "--verify"]).ends(3, "damaged");
    }
}

#[test]
fn a_cut_file_gives_what_is_left_and_says_so() {
    let mut site = site();
    spoil(&mut site, |bytes, second| bytes.truncate(second + 10));
    assert_eq!(dump(&site, &["--format=raw"]).ends(3, "cut short").text(), "first\n");
    dump(&site, &["--header"]).ends(3, "cut short");
}

#[test]
fn a_file_that_is_no_ring_is_named() {
    let site = Site::new();
    fs::write(site.path("notes"), "words\n".repeat(50_000)).unwrap();
    run(&site, &["dump", "notes"]).ends(1, "\"notes\"").ends(1, "not a ring");
    run(&site, &["dump", "absent"]).ends(1, "\"absent\"");
}
