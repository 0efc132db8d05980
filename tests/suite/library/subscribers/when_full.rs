//! Channels whose subscribers hold the ring back.

use std::thread;

use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use ringbus::ErrorKind::TimedOut;
use ringbus::{Backlog, ChannelOptions, Excess, Publisher, WhenFull};

use super::*;
use crate::harness::{assert_refused, assert_says};

const NAMED: &[&str] = &["subscriber \"jobs\" has not acknowledged"];

fn waiting_site() -> (Site, Channel) {
    let site = Site::start("64KiB");
    let waits = ChannelOptions::default().with_size(64 << 10).with_when_full(WhenFull::Wait);
    let channel = owner(&site).create_channel("side", waits).unwrap();
    channel.add_subscriber("jobs", &selecting("^job")).unwrap();
    let channel = site.realm().channel("side").unwrap();
    (site, channel)
}

fn mapped(site: &Site) -> Publisher {
    let mut publisher = owner(site).channel("side").unwrap().publisher().unwrap();
    publisher.set_timeout(MOMENT);
    publisher
}

/// Sends until the ring is full, which must be within 256 messages, and says how many it took.
fn fill(publisher: &mut Publisher) -> u64 {
    let (count, error) =
        (0..256).find_map(|count| Some((count, publisher.send("job", &[0; 1000]).err()?))).unwrap();
    assert_refused::<()>(Err(error), TimedOut, NAMED);
    count
}

fn finish(channel: &Channel, count: u64) {
    let mut worker = channel.subscriber("jobs").unwrap();
    while info(channel).done < count {
        let taken = worker.take(16, PATIENCE).unwrap();
        assert!(!contents(&taken).is_empty());
        worker.ack(taken.seqs()).unwrap();
    }
    assert_eq!(counts(channel), format!("{count} done"));
}

#[test]
fn a_full_ring_refuses_by_name_until_its_oldest_messages_are_acknowledged() {
    let (site, channel) = waiting_site();
    let count = fill(&mut mapped(&site));
    let (mut worker, mut publisher) =
        (channel.subscriber("jobs").unwrap(), channel.publisher().unwrap());
    assert_eq!(take(&mut worker, 256).len() as u64, count);
    worker.ack(seqs(2..=count)).unwrap();
    publisher.set_timeout(Duration::from_millis(300));
    assert_eq!(fill(&mut publisher), 0);
    worker.ack(seqs(1..=1)).unwrap();
    publisher.set_timeout(PATIENCE);
    assert_eq!(publisher.send("job", &[0; 1000]).unwrap().seq().get(), count + 1);
}

#[test]
fn a_background_publisher_waits_names_the_subscriber_and_loses_nothing() {
    let (_site, channel) = waiting_site();
    let mut publisher = channel.background_publisher(Backlog::default()).unwrap();
    (0..200).for_each(|_| _ = publisher.send("job", &[0; 1000]).unwrap());
    let error = wait_for("the cause", || {
        publisher.flush(MOMENT).err().filter(|it| it.to_string().contains("jobs"))
    });
    assert_says(&error.to_string(), NAMED);
    thread::scope(|scope| {
        scope.spawn(|| finish(&channel, 200));
        publisher.close(PATIENCE).unwrap();
    });
}

#[test]
fn nothing_holds_the_ring_but_what_a_subscriber_needs_from_it() {
    let (site, channel) = waiting_site();
    send(&channel, |it| it.delay(HOUR));
    send(&channel, |it| it.add_recipient("other"));
    let mut publisher = channel.publisher().unwrap();
    let mut laps = || (0..200).for_each(|_| _ = publisher.send("filler", &[0; 1000]).unwrap());
    laps();
    assert_eq!(counts(&channel), "1 delayed");
    fill(&mut mapped(&site));
    owner(&site).channel("side").unwrap().remove_subscriber("jobs").unwrap();
    laps();
}

#[test]
fn the_hold_stays_while_the_server_is_down_and_through_restarts_and_resizes() {
    let (mut site, channel) = waiting_site();
    let mut publisher = mapped(&site);
    site.stop(SIGKILL);
    let mut count = fill(&mut publisher);
    site.serve(&[]);
    site.stop(SIGTERM);
    site.serve(&[]);
    assert_eq!(fill(&mut publisher), 0);
    owner(&site).resize_channel("side", 128 << 10, Excess::Refuse).unwrap();
    count += fill(&mut mapped(&site));
    assert!(count > 100);
    finish(&channel, count);
    channel.publisher().unwrap().send("job", &[0; 1000]).unwrap();
}
