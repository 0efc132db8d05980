//! The command route.

use std::sync::atomic::AtomicBool;

use ringbus::server::{Command, CommandRun, Report, run_command};
use ringbus::{Outcome, SubscriberOptions, Wait};

use super::ROUTE;
use crate::cli::configured::SECRET;
use crate::harness::{Site, assert_says, send_numbered};

#[test]
fn a_message_reaches_a_command_as_data_only_and_no_token_does() {
    let mut site = Site::new();
    let file =
        format!("{ROUTE}command = 'cat > payload; env > env; echo \"$# $RINGBUS_TYPE\" > said'");
    site.serve_file(&[&format!("RINGBUS_TOKEN={SECRET}"), "RINGBUS_PROP_stale=1"], &file);
    let (trick, payload) = ("$(touch hit); `touch hit`", b"\0\xff\r\n'; touch hit\n");
    site.send_with(trick, payload, &[("mag", trick), ("PATH=x", "y"), ("nul", "a\0b")]);
    site.await_settled("out", 1, 0);

    assert_eq!(std::fs::read(site.path("payload")).unwrap(), payload);
    assert_eq!(site.text("said"), format!("0 {trick}\n"));
    assert!(!site.path("hit").exists());
    let environment = site.text("env");
    assert_says(&environment, &["_SEQ=1\n", "_TRIES=1\n", "_CHANNEL=main\n", "_SUBSCRIBER=out\n"]);
    assert_says(&environment, &["RINGBUS_TIME=2", r#""PATH=x":"y","nul":"a\u0000b"}"#]);
    let properties = environment.lines().filter(|line| line.starts_with("RINGBUS_PROP_"));
    assert_eq!(Vec::from_iter(properties), [format!("RINGBUS_PROP_mag={trick}")]);
    assert!(!environment.contains(SECRET));
}

#[test]
fn the_exit_code_decides_between_done_retried_and_rejected() {
    let script = "code=$(cat); echo oh >&2; [ $code != kill ] || kill -9 $$; exit $code";
    let site = Site::configured(&format!("{ROUTE}command = ['/bin/sh', '-c', '{script}']"));
    site.send_all(&["0", "1", "65", "75", "kill"]);
    site.await_settled("out", 1, 4);
    assert_eq!(
        site.letters(4),
        [
            "1 max-tries: the command exited with code 1: \"oh\"",
            "65 rejected: the command exited with code 65: \"oh\"",
            "75 max-tries: the command exited with code 75: \"oh\"",
            "kill max-tries: the command was killed by signal 9: \"oh\"",
        ]
    );
}

#[test]
fn a_missing_program_is_named_and_tried_again() {
    let site = Site::configured(&format!("{ROUTE}command = ['./missing']"));
    site.send_all(&["a"]);
    assert_says(&site.letters(1)[0], &["max-tries", "cannot run \"./missing\""]);
}

#[test]
fn a_hung_command_is_killed_with_its_children() {
    let site = Site::configured(&format!(
        "{ROUTE}timeout = '1s'\ncommand = 'sleep 99 & echo $! > pid; wait'"
    ));
    site.send_all(&["a"]);
    assert_eq!(site.letters(1), ["a max-tries: timed out after 1s"]);
    site.await_death("pid");
}

#[test]
fn unread_input_and_floods_of_output_block_nothing() {
    let flood = "head -c 20000000 /dev/zero";
    let site = Site::configured(&format!("{ROUTE}command = '{flood}; {flood} >&2'"));
    site.send_with("t", &vec![7; 1_000_000], &[]);
    site.await_settled("out", 1, 0);
    assert!(site.log().len() < 100_000);
}

#[test]
fn a_command_run_reports_gaps_and_outcomes_and_ends_at_its_count_or_when_idle() {
    let site = Site::start("64KiB");
    let channel = site.channel();
    let options = SubscriberOptions::new();
    channel.add_subscriber("job", &options).unwrap();
    send_numbered(&mut site.publisher(), 1..=2000);
    let run_until = |name, count, idle| {
        let mut run = CommandRun::new(&channel, name, Command::shell("exit 65"));
        (run.count, run.idle) = (count, idle);
        let (mut worker, mut seen) = (channel.subscriber(name).unwrap(), Vec::new());
        run_command(&mut worker, &run, &AtomicBool::new(false), |report| match report {
            Report::Gap(_) => seen.push("gap"),
            Report::Tried { outcome: Outcome::Reject(_), .. } => seen.push("rejected"),
            other => panic!("{other:?}"),
        })
        .unwrap();
        seen.join(" ")
    };
    assert_says(&run_until("job", Some(2), Wait::Forever), &["gap rejected rejected"]);
    assert_eq!(site.route("job").failed, 2);
    channel.add_subscriber("idle", &options).unwrap();
    assert_eq!(run_until("idle", None, Wait::No), "");
}
