//! `ringbus tail --bookmark-file`: the saved place is never ahead of what was printed or reported.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use nix::sys::signal::Signal::{SIGINT, SIGTERM};
use ringbus::{BookmarkFile, MAX_PAYLOAD_BYTES};
use serde_json::json;

use super::{feed, numbered_lines, payloads, run, start_tail, wait_for_output};
use crate::harness::{Process, Site, wait_until};

const KEEP: &str = "--bookmark-file=place";

fn saved(site: &Site) -> Option<u64> {
    BookmarkFile::new(site.path("place")).load().unwrap().map(|bookmark| bookmark.seq().get())
}

#[test]
fn each_run_goes_on_where_the_last_ended_whatever_from_says() {
    let site = Site::start("1MiB");
    feed(&site, &["pub", "t"], "1\n2\n3\n4\n").ok();
    assert_eq!(run(&site, &["tail", KEEP, "--count=2", "--format=raw"]).ok().text(), "1\n2\n");
    assert_eq!(payloads(&site, &[KEEP, "--count=1", "--from=now"]), "3\n");
    assert_eq!(payloads(&site, &[KEEP, "--from=oldest"]), "4\n");
    assert_eq!(payloads(&site, &[KEEP]), "");
}

#[test]
fn unselected_messages_move_it_while_idle() {
    let site = Site::start("1MiB");
    run(&site, &["pub", "wanted", "x"]).ok();
    let _tail = start_tail(&site, &[KEEP, "wanted"]);
    feed(&site, &["pub", "other"], "a\nb\n").ok();
    wait_until("the bookmark to move", || saved(&site) == Some(3));
}

#[test]
fn a_signal_saves_it_and_ends_cleanly() {
    for signal in [SIGINT, SIGTERM] {
        let site = Site::start("1MiB");
        run(&site, &["pub", "t", "x"]).ok();
        let mut tail = start_tail(&site, &[KEEP]);
        wait_for_output(&site, "x\n");
        tail.signal(signal);
        assert_eq!(tail.wait().code(), Some(0));
        assert_eq!(saved(&site), Some(1));
    }
}

#[test]
fn signals_end_a_tail_stuck_on_a_full_pipe_with_only_flushed_output_saved() {
    for signals in [&[SIGTERM][..], &[SIGINT, SIGTERM]] {
        let site = Site::start("16MiB");
        run(&site, &["pub", "t", "x"]).ok();
        let mut command = site.command(&["tail", KEEP, "--format=raw"]);
        let mut tail = Process::spawn(command.stdout(Stdio::piped()));
        wait_until("the first message to be saved", || saved(&site) == Some(1));

        feed(&site, &["pub", "t"], vec![b'y'; MAX_PAYLOAD_BYTES]).ok();
        let pipe = tail.0.stdout.take().unwrap();
        wait_until("the pipe to fill", || rustix::io::ioctl_fionread(&pipe).unwrap() > 2);
        signals.iter().for_each(|&signal| tail.signal(signal));
        assert!(tail.wait().signal().is_some());
        assert_eq!(saved(&site), Some(1));
    }
}

#[test]
fn a_tail_stopped_lapped_and_restarted_is_told_its_exact_gap() {
    let site = Site::start("64KiB");
    feed(&site, &["pub", "t"], numbered_lines(1..=10)).ok();
    let mut tail = start_tail(&site, &[KEEP]);
    wait_for_output(&site, &numbered_lines(1..=10));
    tail.signal(SIGTERM);
    assert!(tail.wait().success());
    fs::copy(site.path("place"), site.path("copy")).unwrap();

    feed(&site, &["pub", "t"], numbered_lines(11..=3000)).ok();
    let oldest = site.channel().status().unwrap().ring.unwrap().oldest_seq.unwrap().get();
    let (last, count) = (oldest - 1, oldest - 11);

    // A gap that could not be reported is not passed.
    let full = File::options().write(true).open("/dev/full").unwrap();
    assert_eq!(site.command(&["tail", KEEP]).stderr(full).output().unwrap().status.code(), Some(1));

    let raw = run(&site, &["tail", KEEP, "--no-follow", "--format=raw"])
        .ends(3, &format!("gap: {count} messages overwritten (11 to {last})"));
    assert_eq!(raw.text(), numbered_lines(oldest..=3000));
    assert_eq!(payloads(&site, &[KEEP]), "");

    let jsonl = run(&site, &["tail", "--bookmark-file=copy", "--count=1", "--format=jsonl"]);
    let gap = json!({"gap": {"first": 11, "last": last, "count": count, "reason": "overwritten"}});
    assert_eq!((jsonl.code, &jsonl.json()[0]), (Some(3), &gap));
    assert_eq!(jsonl.json()[1]["seq"], oldest);
}

#[test]
fn an_unusable_file_fails_before_anything_is_printed_and_is_left_alone() {
    let site = Site::start("1MiB");
    run(&site, &["pub", "t", "x"]).ok();
    assert_eq!(run(&site, &["tail", "--bookmark-file=no/dir"]).ends(1, "cannot save").text(), "");
    for (content, cause) in
        [("notes", "invalid bookmark"), ("0123456789abcdef-1-0", "another ring")]
    {
        fs::write(site.path("place"), content).unwrap();
        assert_eq!(run(&site, &["tail", KEEP]).ends(1, cause).text(), "");
        assert_eq!(fs::read_to_string(site.path("place")).unwrap(), content);
    }
}
