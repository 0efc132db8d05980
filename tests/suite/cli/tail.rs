//! `ringbus tail`: where it starts, what it prints, and when it ends.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use jiff::Timestamp;
use jiff::tz::Offset;
use serde_json::json;

use super::{feed, numbered_lines, payloads, run, start_tail, wait_for_output};
use crate::harness::{Process, Site};

#[test]
fn it_starts_now_and_prints_each_message_as_it_comes() {
    let site = Site::start("1MiB");
    run(&site, &["pub", "t", "old"]).ok();
    let mut tail = start_tail(&site, &["--count", "2"]);
    run(&site, &["pub", "t", "one"]).ok();
    wait_for_output(&site, "one\n");
    feed(&site, &["pub", "t"], "two\nthree\n").ok();
    assert!(tail.wait().success());
    wait_for_output(&site, "one\ntwo\n");
}

#[test]
fn patterns_last_and_count_select() {
    let site = Site::start("1MiB");
    for name in ["pick.A", "wave.A", "pick.TEST", "pick.B", "wave.B"] {
        run(&site, &["pub", name, name]).ok();
    }
    assert_eq!(payloads(&site, &["^pick", "--reject", "TEST"]), "pick.A\npick.B\n");
    assert_eq!(payloads(&site, &["pick", "--last", "2"]), "pick.TEST\npick.B\n");
    assert_eq!(payloads(&site, &["--count", "1"]), "pick.A\n");
    assert_eq!(payloads(&site, &["--count", "0"]), "");
}

#[test]
fn from_takes_each_form_as_people_type_it() {
    let site = Site::start("1MiB");
    let mut publisher = site.channel().publisher().unwrap();
    let first = publisher.send("t", b"1").unwrap();
    // Starting a process lets the clock move on.
    run(&site, &["pub", "t", "2"]).ok();
    let second = run(&site, &["tail", "--no-follow", "--format", "jsonl"]).json().remove(1);
    let time = second["time"].as_str().unwrap();
    let east = time.parse::<Timestamp>().unwrap().display_with_offset(Offset::constant(2));
    let from = |place: &str| {
        let mut command = site.command(&["tail", "--no-follow", "--format=raw", "--from", place]);
        command.env("TZ", "EST5");
        super::Ran::new(command, b"").ok().text().to_owned()
    };

    for all in ["oldest", "OLDEST", "1", "2001-02-03", "2001/02/03 04:05", "1h ago", "2 Days Ago"] {
        assert_eq!(from(all), "1\n2\n", "{all}");
    }
    for later in [
        "2",
        &first.to_string(),
        time,
        &time.to_lowercase(),
        &time.replace('T', " "),
        &time.replace('Z', ""),
        &time.replace('Z', " UTC"),
        &east.to_string(),
        &east.to_string().replace("+02:00", " +0200"),
    ] {
        assert_eq!(from(later), "2\n", "{later}");
    }
    for none in ["now", " Now ", "3", "0s ago", second["bookmark"].as_str().unwrap()] {
        assert_eq!(from(none), "", "{none}");
    }
    run(&site, &["tail", "--from", "9"]).ends(1, "ahead of this ring");
}

#[test]
fn text_and_jsonl_have_their_stated_form() {
    let site = Site::start("1MiB");
    let mut publisher = site.channel().publisher().unwrap();
    let one = publisher.send("a", "é\t\x1b[0m\n\u{9b}\u{202e}\x7f\"".as_bytes()).unwrap();
    let two = publisher.send("b\u{2066}", b"\xff\0").unwrap();
    let (first, second) = (one.time().unwrap(), two.time().unwrap());

    let text = run(&site, &["tail", "--no-follow"]).ok();
    let expected = [
        format!(r#"1 {first} a é\t\x1b[0m\n\u{{9b}}\u{{202e}}\x7f""#),
        format!(r"2 {second} b\u{{2066}} \xff\x00"),
    ];
    assert_eq!(text.text().lines().collect::<Vec<_>>(), expected);

    let jsonl = run(&site, &["tail", "--no-follow", "--format", "jsonl"]).ok();
    assert!(jsonl.text().contains(r#""text":"é\t\u001b[0m\n\u009b\u202e\u007f\"""#));
    assert_eq!(
        jsonl.json()[1],
        json!({"seq": 2, "bookmark": two, "time": second, "type": "b\u{2066}", "props": {}, "base64": "/wA="})
    );
}

#[test]
fn no_follow_ends_at_what_was_newest_when_it_started() {
    let site = Site::start("16MiB");
    let lines = numbered_lines(1..=20_000);
    feed(&site, &["pub", "t"], &lines).ok();
    let mut command = site.command(&["tail", "--no-follow", "--format=raw", "--bookmark-file=b"]);
    let mut tail = Process::spawn(command.stdout(Stdio::piped()));
    let (mut output, mut printed) = (BufReader::new(tail.0.stdout.take().unwrap()), String::new());
    output.read_line(&mut printed).unwrap();

    // It cannot finish until more is read from the pipe.
    run(&site, &["pub", "t", "late"]).ok();
    output.read_to_string(&mut printed).unwrap();
    assert!(tail.wait().success());
    assert!(printed == lines);
    assert_eq!(payloads(&site, &["--bookmark-file", "b"]), "late\n");
}

#[test]
fn a_closed_pipe_ends_it_quietly_whether_busy_or_idle() {
    for lines in [1, 20_000] {
        let site = Site::start("16MiB");
        feed(&site, &["pub", "t"], numbered_lines(1..=lines)).ok();
        let mut command = site.command(&["tail", "--from", "oldest"]);
        let mut tail = Process::spawn(command.stdout(Stdio::piped()).stderr(Stdio::piped()));
        tail.0.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        assert!(tail.wait().success());
        assert_eq!(std::io::read_to_string(tail.0.stderr.take().unwrap()).unwrap(), "");
    }
}

#[test]
fn output_that_cannot_be_written_fails_and_is_printed_by_the_next_run() {
    let site = Site::start("1MiB");
    run(&site, &["pub", "t", "kept"]).ok();
    let full = File::options().write(true).open("/dev/full").unwrap();
    let output = site.command(&["tail", "--bookmark-file", "b"]).stdout(full).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8(output.stderr).unwrap().contains("cannot write to standard output"));
    assert_eq!(payloads(&site, &["--bookmark-file", "b"]), "kept\n");
}
