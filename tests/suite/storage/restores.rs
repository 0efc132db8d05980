//! Files that are deleted, or put back from old copies, under subscribers and joins.

use std::fs;

use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use ringbus::ErrorKind::ForeignBookmark;
use ringbus::{Channel, DEAD_LETTER_CHANNEL, GapReason, Seq, Wait, Work};

use super::{create, furnish, lap, owner, take, wait_for_copy};
use crate::harness::{Site, assert_refused, send_numbered, wait_until};

/// A stopped site whose subscribers and join have got to message 6, and its backup from message 3.
fn site_and_backup() -> (Site, Site, [Channel; 2]) {
    let (mut site, backup) = (Site::start("64KiB"), Site::new());
    let [main, copy] = furnish(&site);
    for last in [3, 6] {
        send_numbered(&mut site.publisher(), last - 2..=last);
        let mut worker = main.subscriber("jobs").unwrap();
        let taken = take(&mut worker);
        worker.ack(taken.into_iter().map(Seq::new)).unwrap();
        wait_for_copy(&copy, last);
        site.stop(SIGTERM);
        if last == 3 {
            site.copy_to(&backup);
            site.serve(&[]);
        }
    }
    (site, backup, [main, copy])
}

/// Writes into the files that are there.
fn restore(site: &Site, backup: &Site, names: &[&str]) {
    for name in names {
        fs::copy(backup.dir().join(name), site.dir().join(name)).unwrap();
    }
}

fn wait_for_join_to_say(site: &Site, words: &str) {
    let said = || owner(site).joins().unwrap().remove(0).last_error;
    wait_until("the join to fail", || said().is_some_and(|error| error.contains(words)));
}

#[test]
fn after_a_ring_is_restored_its_subscribers_and_joins_get_a_gap_and_all_that_is_new() {
    let (mut site, backup, [main, copy]) = site_and_backup();
    restore(&site, &backup, &["main.ring"]);
    site.serve(&[]);
    let new = site.publisher().send("new", b"").unwrap().seq();
    assert!(new.get() > 6);
    let taken = main.subscriber("jobs").unwrap().take(9, Wait::No).unwrap();
    assert!(taken.seqs().eq([new]));
    assert!(
        taken.iter().any(|it| matches!(it, Work::Gap(gap) if gap.reason == GapReason::PowerCut))
    );
    assert_eq!(wait_for_copy(&copy, new.get()), [1, 2, 3, 4, 5, 6, new.get()]);
}

#[test]
fn subscribers_stay_refused_when_a_restored_ring_gives_their_numbers_again() {
    let (mut site, backup, [main, _]) = site_and_backup();
    restore(&site, &backup, &["main.ring", "main.roster"]);
    site.serve(&[]);
    for last in [5, 7] {
        send_numbered(&mut site.publisher(), last - 1..=last);
        assert_refused(main.subscriber("jobs"), ForeignBookmark, &["later state"]);
    }
}

#[test]
fn a_join_stays_refused_when_its_restored_destination_gives_those_numbers_again() {
    let (mut site, backup, [_, copy]) = site_and_backup();
    restore(&site, &backup, &["copy.ring", "copy.roster"]);
    site.serve(&[]);
    send_numbered(&mut copy.publisher().unwrap(), 4..=9);
    site.crash();
    wait_for_join_to_say(&site, "later state");
    fs::remove_file(site.dir().join("copy.imports")).unwrap();
    assert_eq!(wait_for_copy(&copy, 6), [1, 2, 3, 4, 5, 6]);
}

#[test]
fn a_deleted_ring_stops_its_subscribers_and_joins_and_its_successor_is_not_taken_for_it() {
    let (mut site, _, [main, _]) = site_and_backup();
    site.serve(&[]);
    fs::remove_file(site.ring_path()).unwrap();
    assert!(main.subscriber("jobs").is_err());
    site.stop(SIGKILL);
    site.serve(&["--size", "64KiB"]);
    send_numbered(&mut site.publisher(), 1..=9);
    assert_refused(main.subscriber("jobs"), ForeignBookmark, &["another ring"]);
    wait_for_join_to_say(&site, "replaced");
}

#[test]
fn a_copy_that_is_written_over_the_subscribers_in_use_is_noticed_and_taken_up_whole() {
    let (mut site, backup, [main, _]) = site_and_backup();
    site.serve(&[]);
    assert_eq!(main.subscribers().unwrap()[0].done, 6);
    restore(&site, &backup, &["main.subscribers"]);
    send_numbered(&mut site.publisher(), 7..=7);
    wait_until("it to be logged", || site.log().contains("overwritten while in use"));
    assert_eq!(take(&mut main.subscriber("jobs").unwrap()), [4, 5, 6, 7]);
}

#[test]
fn restored_subscribers_lose_no_dead_letter_under_a_count_that_they_give_again() {
    let (mut site, backup, [main, _]) = site_and_backup();
    for (seq, count) in [(7, 1), (8, 2)] {
        site.serve(&[]);
        let letters = owner(&site).channel(DEAD_LETTER_CHANNEL);
        let letters = letters.unwrap_or_else(|_| create(&site, DEAD_LETTER_CHANNEL, 64));
        send_numbered(&mut site.publisher(), seq..=seq);
        let mut worker = main.subscriber("jobs").unwrap();
        take(&mut worker);
        worker.reject([Seq::new(seq)], "bad").unwrap();
        wait_until("the letter", || letters.status().unwrap().ring.unwrap().messages == count);
        site.stop(SIGTERM);
        restore(&site, &backup, &["main.subscribers"]);
    }
}

/// The old checkpoint and journal are what a power cut leaves.
#[test]
fn imports_that_only_the_ring_knows_of_are_saved_before_it_can_be_lapped() {
    let (mut site, backup, [_, copy]) = site_and_backup();
    restore(&site, &backup, &["copy.imports", "copy.journal"]);
    site.serve(&[]);
    let mut publisher = copy.publisher().unwrap();
    site.stop(SIGKILL);
    lap(&mut publisher);
    site.serve(&[]);
    send_numbered(&mut site.publisher(), 7..=7);
    assert_eq!(wait_for_copy(&copy, 7), [7]);
}
