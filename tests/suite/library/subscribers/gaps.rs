//! What a subscriber keeps, and what it is told, when the ring overwrites its messages.

use ringbus::{Excess, Gap, GapReason};

use super::*;

/// The next take's gaps, as first and last numbers, and its messages' numbers.
fn take_apart(worker: &mut Subscriber) -> (Vec<(u64, u64)>, Vec<u64>) {
    let taken = worker.take(1000, PATIENCE).unwrap();
    let gaps = taken.iter().filter_map(|work| match work {
        Work::Gap(Gap { first, last, reason: GapReason::Overwritten }) => {
            Some((first.get(), last.get()))
        }
        _ => None,
    });
    (gaps.collect(), taken.seqs().map(Seq::get).collect())
}

#[test]
fn a_gap_is_counted_and_comes_again_until_a_worker_has_had_it() {
    let (mut site, channel, mut worker) = site_with(&options(), 2000);
    let (gaps, messages) = take_apart(&mut worker);
    let lost = messages[0] - 1;
    assert_eq!((&gaps[..], messages), (&[(1, lost)][..], Vec::from_iter(lost + 1..=2000)));
    site.crash();
    assert_eq!(take_apart(&mut worker).0, gaps);
    worker.ack(seqs(lost + 1..=2000)).unwrap();
    site.crash();
    assert_has_nothing(&mut worker);
    assert_eq!(counts(&channel), format!("{} done, {lost} lost", 2000 - lost));
    assert_eq!(state(&channel, lost), MessageState::Overwritten);
}

#[test]
fn a_subscriber_that_selects_nothing_gets_no_gap_even_after_a_crash() {
    let (mut site, channel, mut worker) = site_with(&selecting("^job"), 0);
    lap(&channel);
    site.crash();
    assert_eq!(counts(&channel), "");
    assert_has_nothing(&mut worker);
}

#[test]
fn delayed_messages_and_retries_outlive_the_ring_and_are_in_no_gap() {
    let (mut site, channel, mut worker) = site_with(&selecting("^(job|num)"), 2);
    assert_eq!(take(&mut worker, 1), [(1, 1)]);
    worker.retry(seqs(1..=1), "busy").unwrap();
    drop(worker);
    send(&channel, |it| it.delay(MOMENT));
    send(&channel, |it| it.delay(HOUR));
    lap(&channel);
    site.crash();
    wait_for("it to be due", || (state(&channel, 3) == MessageState::Waiting).then_some(()));
    let (gaps, mut messages) = take_apart(&mut site.channel().subscriber("jobs").unwrap());
    messages.sort_unstable();
    assert_eq!((messages, gaps[0], gaps[1].0), (vec![1, 3], (2, 2), 5));
    assert_eq!(info(&channel).lost, gaps.iter().map(|(first, last)| last - first + 1).sum::<u64>());
    assert_eq!(state(&channel, 4), MessageState::Delayed);
}

#[test]
fn messages_overwritten_in_flight_come_back_whole_or_after_a_crash_as_a_counted_gap() {
    let (mut site, channel, mut worker) = site_with(&selecting("^num"), 4);
    take(&mut worker, 4);
    lap(&channel);
    worker.retry(seqs(4..=4), "busy").unwrap();
    site.crash();
    assert_eq!(counts(&channel), "1 backlog, 3 lost");
    assert_eq!(take_apart(&mut worker), (vec![(1, 3)], vec![4]));
}

#[test]
fn a_subscriber_keeps_its_place_through_resizes() {
    let (site, channel, mut worker) = site_with(&options(), 2);
    for (seq, size) in [(1, 1 << 20), (2, 128 << 10), (3, 64 << 10)] {
        assert_eq!(take(&mut worker, 1), [(seq, 1)]);
        owner(&site).resize_channel("main", size, Excess::Refuse).unwrap();
        send_numbered(&mut site.publisher(), seq + 2..=seq + 2);
    }
    assert_eq!(take(&mut worker, 9), [(4, 1), (5, 1)]);
    assert_eq!(counts(&channel), "5 in flight");
}
