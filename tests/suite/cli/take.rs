//! `ringbus take`: what it acknowledges, and when it ends.

use std::fs::{self, File};
use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Duration;

use nix::sys::signal::Signal;
use ringbus::{SubscriberInfo, Wait};
use serde_json::json;

use super::{feed, numbered_lines, run, wait_for_output};
use crate::harness::{Process, Site, assert_says, wait_until};

/// A site whose subscriber `s`, with these settings, has these lines waiting.
fn site_with(size: &str, settings: &[&str], lines: &str) -> Site {
    let site = Site::start(size);
    run(&site, &[&["subscriber", "add", "s"], settings].concat()).ok();
    feed(&site, &["pub", "t"], lines).ok();
    site
}

fn info(site: &Site) -> SubscriberInfo {
    site.channel().subscribers().unwrap().remove(0)
}

#[track_caller]
fn taken(site: &Site, arguments: &[&str]) -> String {
    run(site, &[&["take", "s", "--format=raw"], arguments].concat()).ok().text().to_owned()
}

fn start(site: &Site, arguments: &[&str], output: impl Into<Stdio>) -> Process {
    let mut command = site.command(&["take", "s", "--format=raw"]);
    let errors = File::create(site.path("errors")).unwrap();
    Process::spawn(command.args(arguments).stdout(output).stderr(errors))
}

/// Starts it on a pipe that nobody reads, and waits until that holds something.
fn start_stalled(site: &Site, arguments: &[&str]) -> Process {
    let take = start(site, arguments, Stdio::piped());
    let pipe = take.0.stdout.as_ref().unwrap();
    wait_until("the first message", || rustix::io::ioctl_fionread(pipe).unwrap() > 0);
    take
}

fn rest_of(take: &mut Process) -> String {
    std::io::read_to_string(take.0.stdout.take().unwrap()).unwrap()
}

#[test]
fn it_takes_no_more_than_its_count_and_browsing_takes_nothing() {
    let site = site_with("1MiB", &[], &numbered_lines(1..=1000));
    assert_eq!(taken(&site, &["--browse", "--timeout=0s"]), numbered_lines(1..=1000));
    assert_eq!(taken(&site, &["--count=0"]), "");
    assert_eq!(taken(&site, &["--count=300"]), numbered_lines(1..=300));
    let next = run(&site, &["take", "s", "--count=1", "--format=jsonl"]).ok().json().remove(0);
    assert_eq!(json!([next["seq"], next["subscriber"], next["tries"]]), json!([301, "s", 1]));
    assert_eq!(taken(&site, &["--count=5000", "--timeout=10ms"]), numbered_lines(302..=1000));
    assert_eq!(info(&site).done, 1000);
    run(&site, &["take", "nobody"]).ends(1, "nobody");
}

#[test]
fn with_several_names_it_waits_on_all() {
    let site = site_with("1MiB", &[], "");
    run(&site, &["subscriber", "add", "other"]).ok();
    let mut take = start(&site, &["other", "--count=2"], File::create(site.path("out")).unwrap());
    run(&site, &["pub", "t", "one", "--to=s"]).ok();
    wait_for_output(&site, "one\n");
    run(&site, &["pub", "t", "two", "--to=other", "--delay=20ms"]).ok();
    assert!(take.wait().success());
    wait_for_output(&site, "one\ntwo\n");

    run(&site, &["pub", "t", "both"]).ok();
    assert_eq!(taken(&site, &["other", "--browse", "--timeout=0s"]), "both\nboth\n");
}

#[test]
fn a_gap_is_reported_once_with_exit_code_3() {
    let site = site_with("64KiB", &[], &numbered_lines(1..=2000));
    run(&site, &["take", "s", "--browse", "--timeout=0s"]).ends(3, "gap: ");
    let lines = run(&site, &["take", "s", "--timeout=0s", "--format=jsonl"]).ends(3, "").json();
    let covered = lines.iter().map(|line| line["gap"]["count"].as_u64().unwrap_or(1));
    assert_eq!((&lines[0]["gap"]["first"], covered.sum()), (&json!(1), 2000_u64));
    assert_eq!(taken(&site, &["--timeout=0s"]), "");
}

#[test]
fn output_that_fails_costs_neither_a_message_nor_a_try() {
    let site = site_with("1MiB", &["--max-tries=1"], "a\nb\n");
    let full = File::options().write(true).open("/dev/full").unwrap();
    assert_eq!(start(&site, &[], full).wait().code(), Some(1));
    assert_eq!(taken(&site, &["--timeout=0s"]), "a\nb\n");
}

#[test]
fn a_slow_pipe_keeps_its_leases() {
    let lines = ("x".repeat(9999) + "\n").repeat(20);
    let site = site_with("4MiB", &["--ack-wait=2s", "--backoff=1ms"], &lines);
    let mut take = start_stalled(&site, &["--count=20"]);
    wait_until("all to be taken", || info(&site).backlog == 0);
    let mut rival = site.channel().subscriber("s").unwrap();
    assert!(rival.take(1, Duration::from_millis(2500)).unwrap().is_empty());
    assert!(rest_of(&mut take) == lines);
    assert!(take.wait().success());
    assert_eq!(info(&site).done, 20);
}

#[test]
fn a_signal_releases_all_that_a_pipes_reader_has_not_read() {
    let lines = numbered_lines(1..=5000);
    let site = site_with("4MiB", &["--max-tries=1"], &lines);
    let mut take = start_stalled(&site, &[]);
    take.signal(Signal::SIGTERM);
    take.wait();
    assert_eq!(rest_of(&mut take), numbered_lines(1..=1));
    assert!(taken(&site, &["--timeout=0s"]) == lines);
}

#[test]
fn a_closed_pipe_ends_it_quietly_and_releases_what_was_not_read() {
    let line = "x".repeat(9999) + "\n";
    let site = site_with("4MiB", &["--max-tries=1", "--ack-wait=1h"], &line.repeat(20));
    let mut take = start(&site, &[], Stdio::piped());
    take.0.stdout.take().unwrap().read_exact(&mut [0; 10_000]).unwrap();
    assert!(take.wait().success());
    assert_eq!(fs::read_to_string(site.path("errors")).unwrap(), "");
    let SubscriberInfo { done, backlog, .. } = info(&site);
    assert_eq!((done, backlog), (1, 19));
    assert!(!site.channel().subscriber("s").unwrap().take(1, Wait::No).unwrap().is_empty());
}

#[test]
fn head_takes_only_the_lines_that_it_prints() {
    let site = site_with("1MiB", &["--max-tries=1"], &numbered_lines(1..=100));
    let mut take = start(&site, &["--timeout=0s"], Stdio::piped());
    let head = Command::new("head").arg("-3").stdin(take.0.stdout.take().unwrap()).output();
    assert_eq!(head.unwrap().stdout, numbered_lines(1..=3).as_bytes());
    assert!(take.wait().success());
    assert_eq!(taken(&site, &["--timeout=0s"]), numbered_lines(4..=100));
}

#[test]
fn a_timeout_that_an_outage_caused_is_a_failure() {
    let mut site = site_with("1MiB", &[], "before\n");
    let mut take = start(&site, &["--timeout=2s"], File::create(site.path("out")).unwrap());
    wait_until("the acknowledgement", || info(&site).done == 1);
    site.stop(Signal::SIGKILL);
    assert_eq!(take.wait().code(), Some(1));
    // The kill may come before or after the answer to the acknowledgement.
    assert_says(&fs::read_to_string(site.path("errors")).unwrap(), &["gave up", "no server"]);
}

#[test]
fn it_rides_out_a_restart() {
    let mut site = site_with("1MiB", &[], "before\n");
    let mut take = start(&site, &["--count=2"], File::create(site.path("out")).unwrap());
    wait_until("the acknowledgement", || info(&site).done == 1);
    site.crash();
    run(&site, &["pub", "t", "after"]).ok();
    assert!(take.wait().success());
    wait_for_output(&site, "before\nafter\n");
}

#[test]
fn exec_settles_each_message_by_the_exit_code() {
    let site = site_with("1MiB", &["--backoff=1ms", "--max-tries=2"], "0\n65\n1\n");
    let script = r#"code=$(cat); echo "$RINGBUS_SEQ.$RINGBUS_TRIES"; exit "$code""#;
    let ran =
        run(&site, &["take", "s", "--count=4", "--exec", script]).ends(0, "2 of s was rejected");
    assert_eq!(ran.text(), "1.1\n2.1\n3.1\n3.2\n");
    assert_says(&ran.stderr, &["3 of s failed at try 2: the command exited with code 1"]);
    assert_eq!((info(&site).done, info(&site).failed), (1, 2));
}

#[test]
fn exec_serves_several_names_and_kills_a_command_that_hangs() {
    let site = site_with("1MiB", &["--max-tries=1"], "x\n");
    run(&site, &["subscriber", "add", "z", "--from=oldest"]).ok();
    run(&site, &["take", "s", "--exec= "]).ends(2, "the command is empty");
    let ran = run(&site, &["take", "s", "z", "--timeout=0s", "--exec=echo $RINGBUS_SUBSCRIBER"]);
    assert_eq!(ran.ok().text(), "z\ns\n");
    run(&site, &["pub", "t", "y"]).ok();
    run(&site, &["take", "s", "--count=1", "--exec=sleep 600", "--exec-timeout=50ms"])
        .ends(0, "failed");
    assert_eq!(info(&site).failed, 1);
}
