//! Workers, leases, reloads and shutdown.

use std::time::Duration;

use nix::sys::signal::Signal;
use ringbus::{MessageState, Seq, Wait};

use super::ROUTE;
use crate::cli::configured::rule;
use crate::harness::{Site, assert_says, send_numbered, wait_until};

/// Notes that it has begun, and ends when the file `go` appears, or the site is gone.
const HELD: &str =
    "command = 'echo $$ >> begun; while [ ! -e go ] && [ -e begun ]; do sleep 0.02; done'\n";

fn await_begun(site: &Site, count: usize) {
    wait_until("commands to begin", || site.text("begun").lines().count() == count);
}

#[test]
fn routes_that_hang_fill_only_their_share_and_starve_no_other() {
    let others = format!("[routes.own]\nworkers = 2\n{HELD}[routes.quick]\ncommand = 'exit 0'");
    let site = Site::configured(&format!("route_workers = 4\n{ROUTE}{HELD}{others}"));
    site.send_all(&["a"; 10]);
    site.await_settled("quick", 10, 0);
    await_begun(&site, 3 + 2);
    site.send_all(&["b"]);
    site.await_settled("quick", 11, 0);
    assert_eq!(["out", "own"].map(|name| site.route(name).in_flight), [3, 2]);
    site.write("go", "");
    ["out", "own"].into_iter().for_each(|name| site.await_settled(name, 11, 0));
}

#[test]
fn leases_are_renewed_while_a_batch_is_gathered_and_delivered() {
    let batch = "ack_wait = '2s'\nbatch = 2\nbatch_wait = '2500ms'";
    let site = Site::configured(&format!("{ROUTE}{batch}\n{HELD}"));
    site.send_all(&["a"]);
    await_begun(&site, 1);
    let mut rival = site.channel().subscriber("out").unwrap();
    assert!(rival.take(1, Duration::from_millis(2500)).unwrap().is_empty());
    assert_eq!(site.channel().message_status("out", Seq::new(1)).unwrap().tries, Some(1));
    site.write("go", "");
    site.await_settled("out", 1, 0);
}

#[test]
fn a_stop_lets_a_delivery_finish_then_kills_and_releases_the_rest() {
    let stuck = "[routes.stuck]\nworkers = 1\ncommand = 'sleep 99 & echo $! > pid; wait'\n";
    let gathering = "[routes.gathering]\nbatch = 9\nbatch_wait = '1h'\ncommand = 'exit 0'";
    let mut site = Site::configured(&format!("{ROUTE}batch = 2\n{HELD}{stuck}{gathering}"));
    site.send_all(&["a", "b"]);
    await_begun(&site, 1);
    let gathered = || site.route("gathering").in_flight;
    wait_until("all to be busy", || site.text("pid").ends_with('\n') && gathered() == 2);
    site.process().signal(Signal::SIGTERM);
    wait_until("the stop to begin", || gathered() == 0);
    site.write("go", "");
    assert_eq!(site.server.take().unwrap().wait().code(), Some(0));
    site.await_death("pid");

    site.serve(&[]);
    let status = |name, seq| site.channel().message_status(name, Seq::new(seq)).unwrap();
    assert_eq!(status("out", 1).state, MessageState::Done);
    for status in [status("out", 2), status("stuck", 1), status("gathering", 1)] {
        assert_eq!((status.state, status.tries), (MessageState::Waiting, Some(0)));
    }
}

#[test]
fn a_reload_replaces_changed_routes_leaves_the_others_running_and_removes_no_subscriber() {
    let file = |other: &str| format!("{ROUTE}workers = 1\n{HELD}{other}");
    let site = Site::configured(&file("[routes.other]\nmax_tries = 3\ncommand = 'cat >> first'"));
    site.send_all(&["a"]);
    site.await_settled("other", 1, 0);
    await_begun(&site, 1);

    site.reload(&file("[routes.other]\ncommand = 'cat >> second'"));
    site.send_all(&["b"]);
    site.await_settled("other", 2, 0);
    assert_eq!((site.text("first"), site.text("second")), ("a".into(), "b".into()));
    assert_eq!(site.route("other").max_tries, 10);

    site.reload(&file(""));
    site.send_all(&["c"]);
    assert_eq!(
        site.channel().subscriber("other").unwrap().take(9, Wait::Forever).unwrap().len(),
        1
    );
    site.write("go", "");
    site.await_settled("out", 3, 0);
    await_begun(&site, 3);
}

#[test]
fn new_access_rules_have_nothing_delivered_twice() {
    let file = format!("{ROUTE}command = 'echo >> begun; sleep 1'\n");
    let site = Site::configured(&file);
    site.send_all(&["a"]);
    await_begun(&site, 1);
    site.reload(&format!("{file}{}", rule("a", "rights = ['read']")));
    site.send_all(&["b"]);
    site.await_settled("out", 2, 0);
    assert_eq!(site.text("begun"), "\n\n");
}

#[test]
fn a_gap_is_logged_as_a_warning() {
    let site = Site::configured("size = '64KiB'\n[subscribers.out]\nmatch = 'alarm'");
    site.send_with("alarm", b"", &[]);
    send_numbered(&mut site.publisher(), 2..=2000);
    site.reload("[routes.out]\nmatch = 'alarm'\ncommand = 'exit 0'");
    wait_until("the warning", || site.log().contains("missed"));
    let log = site.log();
    assert_says(log.lines().find(|line| line.contains("missed")).unwrap(), &["WARN", "\"out\""]);
}

#[test]
fn the_subscriber_of_a_route_cannot_be_removed() {
    let site = Site::configured(&format!("{ROUTE}command = 'exit 0'"));
    site.send_all(&["a"]);
    site.await_settled("out", 1, 0);
    let refusal = site.channel().remove_subscriber("out").unwrap_err();
    assert_says(&refusal.to_string(), &["belongs to a route"]);
    site.send_all(&["b"]);
    site.await_settled("out", 2, 0);
}
