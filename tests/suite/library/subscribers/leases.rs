//! Browsing, taking and settling.

use std::ops::ControlFlow::{Break, Continue};
use std::thread;
use std::time::Instant;

use nix::sys::signal::Signal::SIGTERM;
use ringbus::ErrorKind::TooLate;
use ringbus::{Batch, MAX_IN_FLIGHT, Outcome, SubscriberGroup, Time};

use super::*;
use crate::harness::{assert_refused, wait_until};

#[test]
fn browsing_goes_on_in_order_and_leaves_everything() {
    let (site, channel, mut worker) = site_with(&options(), 4);
    take(&mut worker, 2);
    worker.retry(seqs(2..=2), "busy").unwrap();
    let mut browse = |most| contents(&worker.browse(most, PATIENCE).unwrap());
    assert_eq!(browse(2), [(2, 1), (3, 0)]);
    assert_eq!(browse(9), [(4, 0)]);
    thread::scope(|scope| {
        scope.spawn(|| send_numbered(&mut site.publisher(), 5..=5));
        assert_eq!(browse(9), [(5, 0)]);
    });
    assert_eq!(counts(&channel), "4 backlog, 1 in flight");
}

#[test]
fn a_take_waits_not_at_all_for_a_time_or_until_a_message_comes() {
    let (site, _channel, mut worker) = site_with(&options(), 0);
    assert_has_nothing(&mut worker);
    let started = Instant::now();
    assert!(worker.take(1, MOMENT).unwrap().is_empty() && started.elapsed() >= MOMENT);
    let waiting = thread::spawn(move || worker.take(9, Wait::Forever).unwrap());
    site.mapped_channel().publisher().unwrap().send("job", b"").unwrap();
    assert_eq!(contents(&waiting.join().unwrap()), [(1, 1)]);
}

#[test]
fn each_verdict_has_its_effect() {
    let (_site, channel, mut worker) = site_with(&options(), 5);
    assert_eq!(take(&mut worker, 4).len(), 4);
    assert_eq!(
        (state(&channel, 1), state(&channel, 5)),
        (MessageState::InFlight, MessageState::Waiting)
    );
    worker.ack(seqs(1..=1)).unwrap();
    worker.retry(seqs(2..=2), "busy").unwrap();
    worker.release(seqs(3..=3)).unwrap();
    worker.reject(seqs(4..=4), "nonsense").unwrap();
    assert_eq!(
        (state(&channel, 1), state(&channel, 4)),
        (MessageState::Done, MessageState::Failed)
    );
    assert_eq!(take(&mut worker, 9), [(2, 2), (3, 1), (5, 1)]);
    worker.ack(seqs(1..=1)).unwrap();
    assert_refused(worker.ack(seqs(4..=5)), TooLate, &["message 4"]);
    assert_eq!(counts(&channel), "2 in flight, 2 done, 1 failed");
}

#[test]
fn workers_share_the_messages_and_each_gets_done_once() {
    let (site, channel, _idle) = site_with(&options(), 0);
    let work = || {
        let (mut worker, mut got) = (site.channel().subscriber("jobs").unwrap(), Vec::new());
        wait_until("all to be done", || {
            let taken = worker.take(7, MOMENT).unwrap();
            got.extend(contents(&taken));
            worker.ack(taken.seqs()).unwrap();
            info(&channel).done == 200
        });
        got
    };
    let mut got = thread::scope(|scope| {
        let workers = [(); 3].map(|()| scope.spawn(work));
        send_numbered(&mut site.publisher(), 1..=200);
        workers.map(|worker| worker.join().unwrap()).concat()
    });
    got.sort_unstable();
    assert_eq!(got, Vec::from_iter((1..=200).map(|seq| (seq, 1))));
}

#[test]
fn a_lease_that_runs_out_passes_to_another_worker() {
    let (site, channel, mut slow) = site_with(&options(), 2);
    take(&mut slow, 2);
    slow.extend(seqs(1..=1), MOMENT).unwrap();
    let mut other = site.channel().subscriber("jobs").unwrap();
    assert_eq!(take(&mut other, 9), [(1, 2)]);
    assert_refused(slow.retry(seqs(1..=1), "slow"), TooLate, &["message 1"]);
    slow.ack(seqs(1..=2)).unwrap();
    other.ack(seqs(1..=1)).unwrap();
    assert_eq!(counts(&channel), "2 done");
}

#[test]
fn what_a_lost_worker_or_server_had_in_flight_comes_again_with_its_tries() {
    let (mut site, _channel, mut first) = site_with(&options(), 3);
    take(&mut first, 3);
    first.ack(seqs(2..=2)).unwrap();
    drop(first);
    let mut worker = site.channel().subscriber("jobs").unwrap();
    assert_eq!(take(&mut worker, 9), [(1, 2), (3, 2)]);
    site.crash();
    assert_eq!(take(&mut worker, 9), [(1, 3), (3, 3)]);
    site.stop(SIGTERM);
    site.serve(&[]);
    worker.ack(seqs(1..=1)).unwrap();
    assert_eq!(take(&mut worker, 9), [(3, 4)]);
}

#[test]
fn the_backoff_doubles_with_each_try() {
    let (_site, channel, mut worker) = site_with(&options(), 3);
    for seq in 1..=3 {
        channel.change_subscriber("jobs", &options()).unwrap();
        for _ in 1..seq {
            take(&mut worker, 1);
            worker.retry(seqs(seq..=seq), "busy").unwrap();
        }
        let first = Duration::from_secs(100);
        channel.change_subscriber("jobs", &options().backoff(first)).unwrap();
        assert_eq!(take(&mut worker, 1), [(seq, seq as u32)]);
        let (before, pause) = (Time::now(), first * (1 << (seq - 1)));
        worker.retry(seqs(seq..=seq), "busy").unwrap();
        let status = channel.message_status("jobs", Seq::new(seq)).unwrap();
        assert_eq!((status.state, status.tries), (MessageState::Delayed, Some(seq as u32)));
        assert!((before + pause..=Time::now() + pause).contains(&status.due.unwrap()));
    }
}

#[test]
fn a_callback_settles_each_message_and_a_break_releases_the_rest() {
    let (_site, channel, mut worker) = site_with(&options(), 5);
    let mut outcomes = [
        Continue(Outcome::Ack),
        Continue(Outcome::Reject("no".into())),
        Break(Outcome::Retry("later".into())),
    ]
    .into_iter();
    worker.for_each(9, Wait::Forever, |_| outcomes.next().unwrap()).unwrap();
    assert_eq!(contents(&worker.browse(9, Wait::No).unwrap()), [(3, 1), (4, 0), (5, 0)]);
    worker.for_each(2, Wait::No, |_| Continue(Outcome::Ack)).unwrap();
    assert_eq!(counts(&channel), "4 done, 1 failed");
}

#[test]
fn a_group_waits_on_all_and_takes_from_each_in_turn() {
    let (site, channel, jobs) = site_with(&selecting("^num"), 0);
    channel.add_subscriber("all", &options()).unwrap();
    let mut group = SubscriberGroup::new([jobs, site.channel().subscriber("all").unwrap()]);
    assert!(group.take(1, MOMENT).unwrap().is_none());
    let mut next =
        || group.take(1, PATIENCE).unwrap().map(|(index, it)| (index, contents(&it)[0].0)).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| send(&channel, |it| Ok(it)));
        assert_eq!(next(), (1, 1));
    });
    send_numbered(&mut site.publisher(), 2..=3);
    assert_eq!([(); 4].map(|()| next()), [(0, 2), (1, 2), (0, 3), (1, 3)]);
}

#[test]
fn at_the_limit_on_messages_in_flight_a_take_waits_for_a_verdict() {
    let (site, mut batch) = (Site::start("8MiB"), Batch::new());
    site.mapped_channel().add_subscriber("jobs", &options()).unwrap();
    (0..=MAX_IN_FLIGHT).for_each(|_| batch.push("job", b"").unwrap());
    site.publisher().send_batch(&batch).unwrap();
    let [mut first, mut second] = [(); 2].map(|()| site.channel().subscriber("jobs").unwrap());
    assert_eq!(take(&mut first, usize::MAX).len(), MAX_IN_FLIGHT);
    assert_has_nothing(&mut second);
    first.ack(seqs(1..=5)).unwrap();
    assert_eq!(take(&mut second, 9), [(MAX_IN_FLIGHT as u64 + 1, 1)]);
}
