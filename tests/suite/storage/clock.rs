//! A server whose system clock is stepped under its subscribers.

use std::fs;
use std::process::Command;
use std::time::Duration;

use ringbus::{Channel, MessageState, Metadata, Seq, Wait};

use super::{HOUR, create, options, take};
use crate::harness::{Site, send_numbered, wait_until};

fn site_with_clock() -> Site {
    let mut site = Site::new();
    let asked =
        Command::new("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]).output();
    let library = String::from_utf8(asked.unwrap().stdout).unwrap();
    site.variables = vec![
        ("LD_PRELOAD", library.trim().into()),
        ("FAKETIME_TIMESTAMP_FILE", site.path("clock")),
        ("FAKETIME_NO_CACHE", "1".into()),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
    ];
    step(&site, "+0");
    site.serve(&["--size", "64KiB"]);
    site.channel().add_subscriber("jobs", &options()).unwrap();
    site
}

fn step(site: &Site, offset: &str) {
    fs::write(site.path("clock.new"), offset).unwrap();
    fs::rename(site.path("clock.new"), site.path("clock")).unwrap();
}

fn state(channel: &Channel, seq: u64) -> MessageState {
    channel.message_status("jobs", Seq::new(seq)).unwrap().state
}

#[test]
fn a_step_forward_ends_delays_and_times_to_live_but_no_lease() {
    let site = site_with_clock();
    create(&site, ringbus::DEAD_LETTER_CHANNEL, 64);
    let (channel, mut publisher) = (site.channel(), site.publisher());
    let mut worker = channel.subscriber("jobs").unwrap();
    send_numbered(&mut publisher, 1..=1);
    assert_eq!(take(&mut worker), [1]);
    publisher.send_with("t", b"", Metadata::new().delay(HOUR).unwrap()).unwrap();
    publisher.send_with("t", b"", Metadata::new().time_to_live(HOUR).unwrap()).unwrap();
    publisher.send_with("t", b"", Metadata::new().delay(72 * HOUR).unwrap()).unwrap();
    assert_eq!(state(&channel, 2), MessageState::Delayed);

    step(&site, "+2d");
    wait_until("it to expire", || state(&channel, 3) == MessageState::Expired);
    assert_eq!(take(&mut worker), [2]);
    assert_eq!(
        [1, 4].map(|seq| state(&channel, seq)),
        [MessageState::InFlight, MessageState::Delayed]
    );
}

#[test]
fn a_step_back_holds_up_no_retry_and_no_end_of_a_lease_and_ends_no_delay() {
    let mut site = site_with_clock();
    let (channel, mut publisher) = (site.channel(), site.publisher());
    let mut worker = channel.subscriber("jobs").unwrap();
    send_numbered(&mut publisher, 1..=3);
    publisher.send_with("t", b"", Metadata::new().delay(HOUR).unwrap()).unwrap();
    assert_eq!(take(&mut worker), [1, 2, 3]);
    worker.retry([Seq::new(1)], "busy").unwrap();
    worker.release([Seq::new(2)]).unwrap();
    worker.extend([Seq::new(3)], Duration::from_millis(200)).unwrap();

    step(&site, "-2d");
    wait_until("the lease to end", || state(&channel, 3) == MessageState::Waiting);
    assert_eq!(take(&mut worker), [1, 2, 3]);

    worker.retry([1, 2, 3].map(Seq::new), "busy").unwrap();
    site.stop(nix::sys::signal::Signal::SIGTERM);
    step(&site, "-4d");
    site.serve(&[]);
    assert_eq!(take(&mut worker), [1, 2, 3]);
    assert!(worker.take(9, Wait::No).unwrap().is_empty());
}
