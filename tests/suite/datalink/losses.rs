//! What a reader misses is counted and logged, since it cannot be told.

use ringbus::Batch;

use super::{listed_reader, start};
use crate::harness::{Site, assert_says, send_numbered, wait_until};

/// Waits until the counts in the log add up to this, and returns how many lines they take.
fn wait_for_logged(site: &Site, lost: u64) -> usize {
    let counts = || {
        let log = site.log();
        let fields = log.split_whitespace().filter_map(|word| word.strip_prefix("lost="));
        Vec::from_iter(fields.filter_map(|count| count.parse::<u64>().ok()))
    };
    wait_until("the losses to be logged", || counts().iter().sum::<u64>() == lost);
    counts().len()
}

#[test]
fn a_lapped_reader_goes_on_and_all_that_it_missed_is_counted() {
    let (site, mut client) = start("1MiB");
    client.stream_live();
    let (mut batch, mut publisher) = (Batch::new(), site.publisher());
    (0..4).for_each(|_| batch.push("s", &[0; 8000]).unwrap());
    // Far more than the sockets hold.
    (0..2000).for_each(|_| _ = publisher.send_batch(&batch).unwrap());
    let mut ids = vec![client.receive().id()];
    while ids.last() != Some(&8000) {
        ids.push(client.receive().id());
    }
    assert!(ids.is_sorted_by(|a, b| a < b) && ids.len() < 8000);
    let lost = 8000 - ids.len() as u64;
    assert_eq!(listed_reader(&site).lost, lost);
    drop(client);
    wait_for_logged(&site, lost);
}

#[test]
fn a_reader_whose_bookmark_is_overwritten_streams_from_the_oldest() {
    let (site, mut client) = start("64KiB");
    send_numbered(&mut site.publisher(), 1..=2000);
    let oldest = site.summary().oldest_seq.unwrap().get();
    client.ask("ID archiver:me:7:arm");
    client.ask("READ 5").refused("not in the ring");
    client.ask("POSITION SET 5 1700000000000000").refused("no longer held");
    assert_eq!(client.stream().ids(), [oldest, oldest + 1]);
    assert_eq!(listed_reader(&site).lost, oldest - 6);
    wait_for_logged(&site, oldest - 6);
    assert_says(&site.log(), &["archiver:me:7:arm", "overwritten (6 to"]);
}

#[test]
fn one_that_positions_itself_again_has_lost_nothing() {
    let (site, mut client) = start("64KiB");
    send_numbered(&mut site.publisher(), 1..=2000);
    client.ask("POSITION SET 5").refused("no longer held");
    client.ask("POSITION SET 1999").ok();
    assert_eq!(client.stream().ids(), [2000]);
    assert_eq!(listed_reader(&site).lost, 0);
}

#[test]
fn messages_that_clients_cannot_take_are_passed_over_and_counted_in_few_lines() {
    let (site, mut client) = start("16MiB");
    client.ask_with("REJECT", "unwanted").ok();
    client.stream_live();
    let mut publisher = site.publisher();
    publisher.send("large", &[0; 16385]).unwrap();
    for _ in 0..100 {
        for type_name in [&*"x".repeat(60), "two words", "café", "unwanted anyway"] {
            publisher.send(type_name, b"").unwrap();
        }
    }
    publisher.send(&"x".repeat(59), &[0; 16384]).unwrap();
    assert_eq!(client.ids(), [402]);
    assert_eq!(listed_reader(&site).lost, 301);
    client.ask("READ 2").refused("its type has 60 bytes, and the limit is 59");
    assert!(wait_for_logged(&site, 302) < 20);
    assert_says(&site.log(), &["message 1: it has 16385 bytes"]);
}
