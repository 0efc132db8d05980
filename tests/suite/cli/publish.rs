//! `ringbus pub`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;

use ringbus::{MAX_PAYLOAD_BYTES, Selection, Start};

use super::{Ran, UNTIDY_LOG, feed, numbered_lines, payloads, run};
use crate::harness::{PATIENCE, Process, Seen, Site, drain};

const JSONL: &[&str] = &["pub", "--format", "jsonl"];

fn stored(site: &Site) -> Vec<Seen> {
    drain(&mut site.channel().reader(Selection::all(), Start::Oldest).unwrap())
}

#[test]
fn a_log_comes_back_byte_for_byte() {
    let site = Site::start("16MiB");
    let longest = vec![b'x'; MAX_PAYLOAD_BYTES];
    let log = [UNTIDY_LOG, numbered_lines(1..=5000).as_bytes(), &longest, b"\n"].concat();
    feed(&site, &["pub", "log"], &log).ok();
    assert!(run(&site, &["tail", "--no-follow", "--format", "raw"]).ok().stdout == log);
}

#[test]
fn a_last_line_needs_no_newline_and_no_input_stores_nothing() {
    let site = Site::start("1MiB");
    feed(&site, &["pub", "log"], "").ok();
    feed(&site, &["pub", "log", "--sync"], "one\ntwo").ok();
    assert_eq!(payloads(&site, &[]), "one\ntwo\n");
}

#[test]
fn an_argument_or_a_file_is_one_message_of_any_bytes() {
    let site = Site::start("1MiB");
    fs::write(site.path("log"), UNTIDY_LOG).unwrap();
    let mut command = site.command(&["pub", "t"]);
    command.arg(OsStr::from_bytes(b"\xff\n"));
    Ran::new(command, b"").ok();
    feed(&site, &["pub", "t", ""], "not read").ok();
    run(&site, &["pub", "t", "-4.5", "--sync"]).ok();
    run(&site, &["pub", "t", "--file", "log"]).ok();
    feed(&site, &["pub", "t", "--file", "-"], UNTIDY_LOG).ok();

    let expected = (1..).zip([b"\xff\n", &b""[..], b"-4.5", UNTIDY_LOG, UNTIDY_LOG]);
    let expected = expected.map(|(seq, bytes)| Seen::Message(seq, "t".into(), bytes.into()));
    assert_eq!(stored(&site), expected.collect::<Vec<_>>());
}

#[test]
fn a_line_is_stored_before_more_input_comes() {
    let site = Site::start("1MiB");
    let mut reader = site.channel().reader(Selection::all(), Start::Now).unwrap();
    let mut publisher = Process::spawn(site.command(&["pub", "t", "--sync"]).stdin(Stdio::piped()));
    let mut input = publisher.0.stdin.take().unwrap();
    for (seq, written, payload) in [(1, "one\ntw", "one"), (2, "o\n", "two")] {
        input.write_all(written.as_bytes()).unwrap();
        let expected = Seen::Message(seq, "t".into(), payload.into());
        assert_eq!(Seen::next(&mut reader, PATIENCE), Some(expected));
    }
    drop(input);
    assert!(publisher.wait().success());
}

#[test]
fn an_oversized_line_is_named_and_exactly_those_before_it_are_stored() {
    // The first is over the limit of a small ring, and the second over that of any message.
    for length in [10_000, MAX_PAYLOAD_BYTES + 1] {
        let site = Site::start("64KiB");
        let before = numbered_lines(1..=200);
        feed(&site, &["pub", "t"], format!("{before}{}\nafter\n", "x".repeat(length)))
            .ends(1, "line 201: ")
            .ends(1, "too large")
            .ends(1, "only lines 1 to 200 were stored");
        assert_eq!(payloads(&site, &[]), before);
    }
}

#[test]
fn an_endless_line_or_file_is_refused() {
    let site = Site::start("1MiB");
    for arguments in [&["pub", "t"], JSONL, &["pub", "t", "--file", "-"]] {
        let output = site.command(arguments).stdin(File::open("/dev/zero").unwrap()).output();
        let output = output.unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8(output.stderr).unwrap().contains("too large"));
    }
    assert_eq!(stored(&site), []);
}

#[test]
fn jsonl_carries_types_and_payloads_to_another_realm() {
    let (from, to) = (Site::start("16MiB"), Site::start("16MiB"));
    feed(&from, &["pub", "log \"é\" \u{202e}"], UNTIDY_LOG).ok();
    feed(&from, &["pub", "whole", "--file", "-"], "two\nlines \u{9b}\u{7f} 🌍").ok();
    feed(&from, &["pub", "largest", "--file", "-"], vec![1; MAX_PAYLOAD_BYTES]).ok();
    feed(&to, JSONL, run(&from, &["tail", "--no-follow", "--format", "jsonl"]).ok().stdout).ok();
    assert_eq!(stored(&from).len(), 9);
    assert!(stored(&to) == stored(&from));
}

#[test]
fn jsonl_may_be_saved_as_editors_save_it() {
    let site = Site::start("1MiB");
    let saved = "\u{feff}{\"type\":\"a\",\"text\":\"one\"}\r\n\r\n  \n\
                 { \"base64\": \"dHdv\", \"type\": \"b\" }";
    fs::write(site.path("saved"), saved).unwrap();
    run(&site, &["pub", "--format", "JSONL", "--file", "saved"]).ok();
    assert_eq!(payloads(&site, &[]), "one\ntwo\n");
}

#[test]
fn a_gap_in_jsonl_is_reported_and_the_rest_is_stored() {
    let site = Site::start("1MiB");
    let lines = r#"{"gap":{"first":1,"last":6,"count":6,"reason":"overwritten"}}
        {"gap":{"first":7,"last":99,"count":null,"reason":"power-cut"}}
        {"type":"t","text":"kept"}"#;
    feed(&site, JSONL, lines)
        .ends(3, "line 1: gap: 6 messages overwritten (1 to 6)")
        .ends(3, "line 2: gap: an unknown number");
    assert_eq!(payloads(&site, &[]), "kept\n");
}

#[test]
fn a_bad_jsonl_line_is_named_and_exactly_those_before_it_are_stored() {
    let site = Site::start("1MiB");
    let good = br#"{"type":"t","text":"good"}"#;
    let cases: [(&[u8], &str); 9] = [
        (b"plain words", "expected an object"),
        (b"\xff", "not UTF-8"),
        (br#"{"type":"t","text":"cut"#, "invalid JSON"),
        (br#"{"type":"t"}"#, "expected an object"),
        (br#"{"text":"x"}"#, "expected an object"),
        (br#"{"type":"t","text":"x","base64":"eA=="}"#, "either"),
        (br#"{"type":"t","base64":"!"}"#, "invalid base64"),
        (br#"{"type":"a\nb","text":"x"}"#, "invalid type"),
        (br#"{"type":"t","text":"x","props":{"mag":null}}"#, "mag"),
    ];
    for (bad, cause) in cases {
        feed(&site, JSONL, [good, &b""[..], bad, good].join(&b'\n'))
            .ends(1, "line 3: ")
            .ends(1, cause)
            .ends(1, "only lines 1 to 2 were stored");
    }
    assert_eq!(payloads(&site, &[]), "good\n".repeat(cases.len()));
}
