//! Adding, changing, listing and removing subscribers.

use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use ringbus::ChannelOptions;
use ringbus::ErrorKind::{AheadOfRing, AlreadyExists, InvalidInput, NotFound, TooLate};

use super::*;
use crate::harness::{assert_refused, wait_until};

#[test]
fn settings_and_progress_survive_crashes_and_clean_restarts() {
    let (mut site, channel, mut worker) = site_with(&options(), 3);
    channel.add_subscriber("gone", &options()).unwrap();
    channel.remove_subscriber("gone").unwrap();
    channel.change_subscriber("jobs", &SubscriberOptions::new().max_tries(7)).unwrap();
    for (seq, signal) in [(1, SIGKILL), (2, SIGTERM), (3, SIGKILL)] {
        assert_eq!(take(&mut worker, 1), [(seq, 1)]);
        worker.ack([Seq::new(seq)]).unwrap();
        assert_eq!(site.stop(signal).success(), signal == SIGTERM);
        site.serve(&[]);
    }
    let [jobs] = &channel.subscribers().unwrap()[..] else { panic!("one was removed") };
    assert_eq!((jobs.max_tries, jobs.ack_wait_ms), (7, 3_600_000));
    assert_eq!(counts(&channel), "3 done");
}

#[test]
fn each_subscriber_has_its_own_start_and_selection() {
    let site = Site::start("64KiB");
    let channel = site.mapped_channel();
    assert_eq!(channel.subscribers().unwrap(), []);
    send_numbered(&mut site.publisher(), 1..=3);
    channel.add_subscriber("now", &options()).unwrap();
    channel.add_subscriber("all", &options().start(Start::Oldest)).unwrap();
    channel.add_subscriber("at", &selecting("^num").start(Start::At(Seq::new(3)))).unwrap();
    send(&channel, |it| Ok(it));
    let listed = channel.subscribers().unwrap();
    let backlogs = Vec::from_iter(listed.iter().map(|info| (info.name.as_str(), info.backlog)));
    assert_eq!(backlogs, [("all", 4), ("at", 1), ("now", 1)]);
    assert!(listed.iter().all(|info| info.oldest_age_ms.is_some()));
    assert_eq!(take(&mut site.channel().subscriber("at").unwrap(), 9), [(3, 1)]);
    assert_eq!(take(&mut site.channel().subscriber("now").unwrap(), 9), [(4, 1)]);
}

#[test]
fn a_new_selection_applies_to_what_has_not_been_taken() {
    let (_site, channel, mut worker) = site_with(&selecting("^num"), 2);
    send(&channel, |it| Ok(it));
    send(&channel, |it| it.delay(HOUR));
    assert_eq!(take(&mut worker, 1), [(1, 1)]);
    channel.change_subscriber("jobs", &selecting("^job")).unwrap();
    assert_eq!(counts(&channel), "1 backlog, 1 delayed, 1 in flight");
    assert_eq!(take(&mut worker, 9), [(3, 1)]);
}

#[test]
fn a_worker_learns_of_a_new_ack_wait_with_its_next_take() {
    let (_site, channel, mut worker) = site_with(&options(), 1);
    channel.change_subscriber("jobs", &options().ack_wait(HOUR / 2)).unwrap();
    assert_eq!(take(&mut worker, 1), [(1, 1)]);
    assert_eq!(worker.ack_wait(), HOUR / 2);
}

#[test]
fn a_waiting_worker_is_told_of_removal_and_does_not_join_a_namesake() {
    let (site, channel, mut old) = site_with(&options(), 0);
    let mut worker = site.channel().subscriber("jobs").unwrap();
    let waiting = std::thread::spawn(move || worker.take(1, Wait::Forever));
    channel.remove_subscriber("jobs").unwrap();
    assert_refused(waiting.join().unwrap(), NotFound, &["\"jobs\" has been removed"]);
    channel.add_subscriber("jobs", &options()).unwrap();
    assert_refused(old.take(1, PATIENCE), NotFound, &["has been removed"]);
}

#[test]
fn deleting_a_channel_removes_its_subscribers() {
    let site = Site::start("64KiB");
    let create = || {
        owner(&site).create_channel("side", ChannelOptions::default().with_size(64 << 10)).unwrap()
    };
    let channel = create();
    channel.add_subscriber("jobs", &options()).unwrap();
    let mut worker = site.realm().channel("side").unwrap().subscriber("jobs").unwrap();
    let waiting = std::thread::spawn(move || worker.take(1, Wait::Forever));
    owner(&site).delete_channel("side").unwrap();
    assert_refused(waiting.join().unwrap(), NotFound, &[]);
    assert!(!site.dir().join("side.subscribers").exists());
    assert_eq!(create().subscribers().unwrap(), []);
}

#[test]
fn bad_requests_name_their_cause_and_change_nothing() {
    let (site, channel, _worker) = site_with(&options(), 1);

    for name in ["", "../up", "two words", &"n".repeat(65)] {
        assert_refused(
            channel.add_subscriber(name, &options()),
            InvalidInput,
            &["subscriber name"],
        );
    }
    let bad = options().max_tries(3);
    for (bad, word) in [
        (bad.clone().max_tries(0), "tries"),
        (bad.clone().ack_wait(Duration::ZERO), "lease"),
        (bad.clone().ack_wait(Duration::MAX), "lease"),
        (bad.clone().backoff(25 * HOUR), "backoff"),
    ] {
        assert_refused(channel.add_subscriber("new", &bad), InvalidInput, &[word]);
        assert_refused(channel.change_subscriber("jobs", &bad), InvalidInput, &[word]);
    }
    let ahead = bad.start(Start::At(Seq::new(9)));
    assert_refused(channel.add_subscriber("new", &ahead), AheadOfRing, &[]);
    assert_refused(channel.change_subscriber("jobs", &ahead), InvalidInput, &["start"]);
    assert_refused(channel.add_subscriber("jobs", &options()), AlreadyExists, &["jobs"]);
    assert_refused(site.channel().subscriber("new"), NotFound, &["no subscriber \"new\""]);
    assert_refused(channel.remove_subscriber("new"), NotFound, &["no subscriber"]);
    assert_refused(channel.requeue("new", None), NotFound, &["no subscriber"]);
    assert_refused(channel.message_status("jobs", Seq::new(2)), NotFound, &["the newest is 1"]);
    assert_eq!((info(&channel).max_tries, channel.subscribers().unwrap().len()), (10, 1));
}

#[test]
fn a_workers_mistake_does_not_cost_it_its_leases() {
    let (_site, channel, mut worker) = site_with(&options(), 2);
    assert_eq!(take(&mut worker, 1), [(1, 1)]);
    assert_refused(worker.take(0, Wait::No), InvalidInput, &["0 messages"]);
    assert_refused(worker.extend(seqs(1..=1), 25 * HOUR), InvalidInput, &["a day"]);
    assert_refused(worker.ack([2, u64::MAX].map(Seq::new)), TooLate, &["2 messages"]);
    worker.extend(seqs(1..=1), HOUR).unwrap();
    worker.reject(seqs(1..=1), &"é".repeat(2 << 20)).unwrap();
    assert_eq!(take(&mut worker, usize::MAX), [(2, 1)]);
    drop(worker);
    wait_until("the worker to be gone", || info(&channel).workers == 0);
}
