//! Recipients, delays and times to live.

use ringbus::Time;

use super::*;

#[test]
fn only_those_named_get_a_message_even_if_they_are_added_later() {
    let (site, channel, mut worker) = site_with(&options(), 1);
    send(&channel, |it| it.add_recipient("late"));
    send(&channel, |it| it.add_recipient("late")?.add_recipient("jobs"));
    send(&channel, |it| it.add_recipient("late")?.delay(HOUR));
    assert_eq!(take(&mut worker, 9), [(1, 1), (3, 1)]);
    assert_eq!(state(&channel, 2), MessageState::NotSelected);
    channel.add_subscriber("late", &options()).unwrap();
    assert_eq!(take(&mut site.channel().subscriber("late").unwrap(), 9), [(2, 1), (3, 1)]);
    assert_eq!(channel.subscribers().unwrap()[1].delayed, 1);
}

#[test]
fn others_flow_past_a_delayed_message_which_never_comes_early() {
    let (_site, channel, mut worker) = site_with(&options(), 0);
    let later = Time::now() + HOUR;
    send(&channel, |it| it.not_before(later)?.delay(MOMENT));
    send(&channel, |it| it.not_before(Time::from_nanos(1)));
    assert_eq!(take(&mut worker, 9), [(2, 1)]);
    assert_eq!(channel.message_status("jobs", Seq::new(1)).unwrap().due, Some(later));
    let due = Time::now() + MOMENT;
    send(&channel, |it| it.delay(MOMENT));
    assert_eq!(take(&mut worker, 9), [(3, 1)]);
    assert!(Time::now() >= due);
    assert_eq!(counts(&channel), "1 delayed, 2 in flight");
}

#[test]
fn a_delayed_message_that_is_done_ahead_of_the_backlog_does_not_come_again() {
    let (mut site, channel, mut worker) = site_with(&options(), 1);
    send(&channel, |it| it.delay(MOMENT));
    wait_for("it to be due", || (state(&channel, 2) == MessageState::Waiting).then_some(()));
    assert_eq!(take(&mut worker, 1), [(2, 1)]);
    worker.ack(seqs(2..=2)).unwrap();
    site.crash();
    assert_eq!(take(&mut worker, 9), [(1, 1)]);
    assert_eq!(counts(&channel), "1 in flight, 1 done");
}

#[test]
fn with_no_worker_messages_expire_from_the_end_of_their_delay() {
    let (site, channel, worker) = site_with(&options(), 1);
    drop(worker);
    send(&channel, |it| it.delay(HOUR)?.time_to_live(MOMENT));
    send(&channel, |it| it.time_to_live(MOMENT));
    send(&channel, |it| it.delay(MOMENT)?.time_to_live(MOMENT));
    send(&channel, |it| it.time_to_live(HOUR));
    let mut letters = letters(&site, 2, &["dead_seq", "dead_reason", "dead_tries"]);
    letters.sort();
    assert_eq!(letters, ["3 expired 0", "4 expired 0"]);
    assert_eq!(state(&channel, 3), MessageState::Expired);
    assert_eq!(counts(&channel), "2 backlog, 1 delayed, 2 expired");
    assert_eq!(take(&mut site.channel().subscriber("jobs").unwrap(), 9), [(1, 1), (5, 1)]);
}
