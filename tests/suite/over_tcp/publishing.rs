//! A send that is retried is stored once, and each failure says what became of the message.

use std::fs;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use nix::sys::signal::Signal::SIGKILL;
use ringbus::ErrorKind::{OutcomeUnknown, SyncFailed, TimedOut};
use ringbus::{Bookmark, Publisher, Start, Wait};

use crate::harness::Flow::{self, Pass, Swallow};
use crate::harness::{
    PATIENCE, Proxy, Site, assert_refused, numbered, numbered_payload, send_numbered, wait_until,
};

/// The send of message 2, which the network has failed, and which is retrying.
struct InDoubt {
    site: Site,
    proxy: Proxy,
    sending: JoinHandle<(ringbus::Result<Bookmark>, Publisher)>,
}

impl InDoubt {
    /// The message reaches the server unless `requests` are swallowed. No confirmation returns.
    fn new(requests: Flow, timeout: Duration) -> Self {
        let site = Site::start("64KiB");
        let proxy = Proxy::to(&site);
        let mut publisher = proxy.channel().publisher().unwrap();
        send_numbered(&mut publisher, 1..=1);
        publisher.set_timeout(timeout);
        let [sent, _] = proxy.bytes();
        proxy.set(requests, Swallow);
        let sending =
            thread::spawn(move || (publisher.send("numbered", &numbered_payload(2)), publisher));
        wait_until("the message to get as far as it can", || match requests {
            Pass => site.summary().messages == 2,
            _ => proxy.bytes()[0] > sent,
        });
        proxy.go_down();
        Self { site, proxy, sending }
    }

    fn mend(self) -> (Site, Proxy, ringbus::Result<Bookmark>, Publisher) {
        self.proxy.mend();
        let (outcome, publisher) = self.sending.join().unwrap();
        (self.site, self.proxy, outcome, publisher)
    }

    /// Overwrites all that the ring holds.
    fn lap(&self) {
        let mut other = self.site.publisher();
        (0..20).for_each(|_| assert!(other.send("other", &[0; 4000]).is_ok()));
    }
}

#[test]
fn a_retried_send_is_stored_once_whichever_way_failed_and_even_if_the_server_was_killed() {
    for (requests, kills) in [(Pass, 0), (Pass, 1), (Pass, 2), (Swallow, 0), (Swallow, 1)] {
        let mut doubt = InDoubt::new(requests, PATIENCE);
        (0..kills).for_each(|_| doubt.site.crash());
        let (site, _proxy, outcome, mut publisher) = doubt.mend();
        assert_eq!(site.read(Start::After(outcome.unwrap())), []);
        send_numbered(&mut publisher, 3..=3);
        assert_eq!(site.read(Start::Oldest), numbered(1..=3), "{requests:?}, {kills} kills");
    }
}

#[test]
fn a_server_that_lives_knows_the_outcome_even_after_a_lap() {
    for (requests, seq) in [(Pass, 2), (Swallow, 22)] {
        let doubt = InDoubt::new(requests, PATIENCE);
        doubt.lap();
        let (site, _proxy, outcome, _) = doubt.mend();
        assert_eq!((outcome.unwrap().seq().get(), site.summary().next_seq.get()), (seq, 23));
    }
}

#[test]
fn the_outcome_is_unknown_after_both_a_kill_and_a_lap_and_the_publisher_goes_on() {
    let mut doubt = InDoubt::new(Pass, PATIENCE);
    doubt.site.crash();
    doubt.lap();
    let (_site, _proxy, outcome, mut publisher) = doubt.mend();
    assert_refused(outcome, OutcomeUnknown, &["not known", "overwritten"]);
    send_numbered(&mut publisher, 23..=23);
}

#[test]
fn the_outcome_is_unknown_if_the_ring_was_replaced() {
    let mut doubt = InDoubt::new(Pass, PATIENCE);
    doubt.site.stop(SIGKILL);
    fs::remove_file(doubt.site.ring_path()).unwrap();
    doubt.site.serve(&["--size", "64KiB"]);
    let (site, _proxy, outcome, _) = doubt.mend();
    assert_refused(outcome, OutcomeUnknown, &["replaced"]);
    assert_eq!(site.read(Start::Oldest), []);
}

#[test]
fn a_timeout_leaves_the_outcome_unknown_only_if_the_message_had_left() {
    let doubt = InDoubt::new(Pass, Duration::from_millis(50));
    let (outcome, mut publisher) = doubt.sending.join().unwrap();
    assert_refused(outcome, OutcomeUnknown, &["not known"]);
    assert_refused(publisher.send("never", b""), TimedOut, &["stored nothing"]);
    doubt.proxy.mend();
    send_numbered(&mut publisher, 3..=3);
    assert_eq!(doubt.site.read(Start::Oldest), numbered(1..=3));
}

#[test]
fn a_send_to_a_server_that_died_while_the_publisher_was_idle_stores_nothing() {
    let mut site = Site::start("64KiB");
    let mut publisher = site.publisher();
    publisher.set_timeout(Wait::No);
    site.stop(SIGKILL);
    assert_refused(publisher.send("never", b""), TimedOut, &["stored nothing", "no server"]);
    site.serve(&[]);
    send_numbered(&mut publisher, 1..=1);
    // However short its timeout, it finds a server that is back.
    site.crash();
    send_numbered(&mut publisher, 2..=2);
    site.crash();
    publisher.sync().unwrap();
}

#[test]
fn a_publisher_leaves_a_connection_that_has_gone_silent() {
    let site = Site::start("64KiB");
    let proxy = Proxy::to(&site);
    let mut publisher = proxy.impatient_channel().publisher().unwrap();
    publisher.set_timeout(PATIENCE);
    let [_, heard] = proxy.bytes();
    proxy.set(Pass, Swallow);
    let sending = thread::spawn(move || send_numbered(&mut publisher, 1..=2));
    wait_until("a new connection to be answered", || proxy.bytes()[1] > heard + 100);
    proxy.mend();
    sending.join().unwrap();
    assert_eq!(site.read(Start::Oldest), numbered(1..=2));
}

#[test]
fn a_sync_outlasts_a_kill_and_fails_while_there_is_no_server() {
    let mut site = Site::start("64KiB");
    let mut publisher = site.publisher();
    send_numbered(&mut publisher, 1..=1);
    site.stop(SIGKILL);
    publisher.set_timeout(Wait::No);
    assert_refused(publisher.sync(), SyncFailed, &["before the sync was confirmed"]);
    site.serve(&[]);
    publisher.set_timeout(PATIENCE);
    publisher.sync().unwrap();
}

#[test]
fn a_sync_does_not_vouch_for_messages_that_the_server_has_lost() {
    let mut site = Site::start("64KiB");
    let mut publisher = site.publisher();
    fs::copy(site.ring_path(), site.path("backup")).unwrap();
    send_numbered(&mut publisher, 1..=1);
    site.stop(SIGKILL);
    fs::copy(site.path("backup"), site.ring_path()).unwrap();
    site.serve(&[]);
    publisher.send("later", b"").unwrap();
    assert_refused(publisher.sync(), OutcomeUnknown, &["lost writes since message 1"]);
    publisher.send_synced("later", b"").unwrap();
}
