//! `ringbus subscriber`, and the options of `pub` and `channel` that steer subscribers.

use ringbus::Wait;
use serde_json::{Value, json};

use super::{feed, run};
use crate::harness::{Site, assert_says};

fn listed(site: &Site) -> Vec<Value> {
    run(site, &["subscriber", "list", "--json"]).ok().json()
}

fn stored(site: &Site) -> Vec<Value> {
    run(site, &["tail", "--no-follow", "--format=jsonl"]).ok().json()
}

#[test]
fn subscribers_are_added_changed_listed_and_removed() {
    let site = Site::start("1MiB");
    feed(&site, &["pub", "alarm"], "a\nb\n").ok();
    run(&site, &["pub", "pick", "c"]).ok();
    let add = ["subscriber", "add", "pager", "^alarm", "--from=oldest", "--ack-wait=1m"];
    run(&site, &add).ok();
    run(&site, &add).ends(1, "pager");
    run(&site, &["subscriber", "change", "pager", "--max-tries=3", "--backoff=2s"]).ok();
    let facts = ["selection", "ack_wait_ms", "backoff_ms", "max_tries", "backlog"];
    let info = listed(&site).remove(0);
    assert_eq!(json!(facts.map(|key| &info[key])), json!(["^alarm", 60_000, 2000, 3, 2]));
    assert_says(run(&site, &["subscriber", "list"]).ok().text(), &["BACKLOG", "\npager", "^alarm"]);

    run(&site, &["subscriber", "change", "pager", ""]).ok();
    assert_eq!(listed(&site)[0]["backlog"], 3);
    run(&site, &["subscriber", "remove", "pager"]).ok();
    run(&site, &["subscriber", "remove", "pager"]).ends(1, "pager");
    assert!(listed(&site).is_empty());
}

#[test]
fn a_change_keeps_the_parts_of_the_selection_that_are_not_given() {
    let mut site = Site::start("1MiB");
    run(&site, &["subscriber", "add", "s", "^a", "--reject=b"]).ok();
    for (change, selection) in [
        ("--filter=n > 1", "^a --reject b --filter n > 1"),
        ("^c", "^c --reject b --filter n > 1"),
        ("--reject=", "^c --filter n > 1"),
        ("--filter=", "^c"),
    ] {
        run(&site, &["subscriber", "change", "s", change]).ok();
        assert_eq!(listed(&site)[0]["selection"], selection);
    }
    site.crash();
    assert_eq!(listed(&site)[0]["selection"], "^c");
}

#[test]
fn dead_letters_show_as_failed_until_they_are_requeued() {
    let site = Site::start("1MiB");
    run(&site, &["subscriber", "add", "s"]).ok();
    feed(&site, &["pub", "t"], "a\nb\nc\n").ok();
    let mut worker = site.channel().subscriber("s").unwrap();
    let taken = worker.take(3, Wait::Forever).unwrap();
    worker.reject(taken.seqs(), "no").unwrap();
    assert_eq!(run(&site, &["subscriber", "status", "s", "2"]).ok().text(), "state  failed\n");

    run(&site, &["subscriber", "requeue", "s", "2", "9"]).ends(1, "requeued 1 of 2");
    let status = run(&site, &["subscriber", "status", "s", "2", "--json"]).ok().json();
    assert_eq!(status[0]["state"], "waiting");
    assert_eq!(run(&site, &["subscriber", "requeue", "s"]).ok().text(), "requeued  2\n");
}

#[test]
fn delivery_options_are_shown_and_survive_dump_and_pub() {
    let (site, copy) = (Site::start("1MiB"), Site::start("1MiB"));
    let options =
        ["--delay=1500us", "--not-before=2031-01-02 15:04", "--ttl=2h", "--to=a", "--to=b"];
    run(&site, &[&["pub", "t", "x", "--prop=n=1"], &options[..]].concat()).ok();
    run(&site, &["pub", "t", "y", "--to=a"]).ok();
    run(&site, &["pub", "t", "z"]).ok();
    let time = "2031-01-02T15:04:00.000000000Z";
    let shown = format!(" t [n=1] {{delay=1.5ms not_before={time} ttl=7200s to=a to=b}} x\n");
    assert_says(
        run(&site, &["tail", "--no-follow"]).ok().text(),
        &[&shown, " t {to=a} y\n", " t z\n"],
    );

    let dump = run(&site, &["dump", "realm/main.ring", "--format=jsonl"]).ok().stdout;
    feed(&copy, &["pub", "--format=jsonl"], &dump).ok();
    feed(&copy, &["pub", "--format=jsonl", "--to=c", "--ttl=1s"], &dump).ok();
    let expected = json!([
        {"delay": "1.5ms", "not_before": time, "ttl": "7200s", "to": ["a", "b"]},
        {"to": ["a"]},
        null,
        {"delay": "1.5ms", "not_before": time, "ttl": "1s", "to": ["c"]},
        {"ttl": "1s", "to": ["c"]},
        {"ttl": "1s", "to": ["c"]},
    ]);
    assert_eq!(
        Value::from_iter(stored(&copy).iter().map(|line| line["delivery"].clone())),
        expected
    );
}

#[test]
fn durations_take_days_and_weeks_but_no_months() {
    let site = Site::start("1MiB");
    run(&site, &["pub", "t", "x", "--delay=2d 12h", "--ttl=1 Week"]).ok();
    assert_eq!(stored(&site)[0]["delivery"], json!({"delay": "216000s", "ttl": "604800s"}));
    run(&site, &["pub", "t", "x", "--ttl=1mo"]).ends(2, "7d");
}

#[test]
fn bad_delivery_options_and_settings_are_refused_with_their_cause() {
    let site = Site::start("1MiB");
    let cases: &[(&[&str], &str)] = &[
        (&["pub", "t", "x", "--delay=soon"], "invalid duration"),
        (&["pub", "t", "x", "--not-before=01/02/2031"], "ambiguous"),
        (&["pub", "t", "x", "--to=a,b"], "invalid subscriber name"),
        (&["subscriber", "add", "s", "[a"], "invalid regex"),
        (&["subscriber", "add", "s", "--max-tries=0"], "tries"),
        (&["subscriber", "change", "s"], "nothing to change"),
        (&["channel", "create", "c", "--when-full=drop"], "overwrite, wait"),
    ];
    for (arguments, cause) in cases {
        run(&site, arguments).ends(2, cause);
    }
    for (delivery, cause) in [
        (json!({"dealy": "1s"}), "dealy"),
        (json!({"ttl": "-1s"}), "invalid duration"),
        (json!({"to": [""]}), "invalid subscriber name"),
    ] {
        let line = json!({"type": "t", "text": "x", "delivery": delivery});
        feed(&site, &["pub", "--format=jsonl"], line.to_string()).ends(1, cause);
    }
    assert!(stored(&site).is_empty() && listed(&site).is_empty());
}

#[test]
fn a_channel_shows_what_it_does_when_full() {
    let site = Site::start("1MiB");
    run(&site, &["channel", "create", "jobs", "--size=64KiB", "--when-full=wait"]).ok();
    assert_says(run(&site, &["channel", "list"]).ok().text(), &["  wait  ", "  overwrite  "]);
    assert_says(run(&site, &["stat", "--channel=jobs"]).ok().text(), &["\nwhen full       wait\n"]);
}
