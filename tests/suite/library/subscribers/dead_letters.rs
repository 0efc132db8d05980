//! Messages that fail, and putting them back.

use ringbus::{ChannelOptions, Excess, Value};

use super::*;
use crate::harness::wait_until;

#[test]
fn a_letter_says_why_and_from_where_and_keeps_the_messages_properties() {
    let (site, channel, mut worker) = site_with(&options().max_tries(2), 0);
    (1..=3).for_each(|own| send(&channel, |it| it.set("own", own)));
    take(&mut worker, 3);
    worker.reject(seqs(1..=1), "nonsense").unwrap();
    worker.retry(seqs(2..=3), "busy").unwrap();
    assert_eq!(take(&mut worker, 9), [(2, 2), (3, 2)]);
    worker.retry(seqs(2..=2), "still busy").unwrap();
    drop(worker);
    let shown = [
        "own",
        "dead_channel",
        "dead_subscriber",
        "dead_seq",
        "dead_tries",
        "dead_reason",
        "dead_detail",
    ];
    let expected = [
        "1 main jobs 1 1 rejected nonsense",
        "2 main jobs 2 2 max-tries still busy",
        "3 main jobs 3 2 max-tries its worker disconnected",
    ];
    assert_eq!(letters(&site, 3, &shown), expected);
    assert_eq!(counts(&channel), "3 failed");
}

#[test]
fn a_letter_that_has_no_room_waits_through_a_crash_and_appears_once() {
    let mut site = Site::start("1MiB");
    let (realm, channel) = (owner(&site), site.mapped_channel());
    realm
        .create_channel(DEAD_LETTER_CHANNEL, ChannelOptions::default().with_size(64 << 10))
        .unwrap();
    channel.add_subscriber("jobs", &options()).unwrap();
    for bytes in [1, 50_000] {
        site.publisher().send("job", &vec![0; bytes]).unwrap();
    }
    let mut worker = site.channel().subscriber("jobs").unwrap();
    take(&mut worker, 2);
    worker.reject(seqs(1..=2), "nonsense").unwrap();
    wait_until("it to show", || {
        channel.status().unwrap().problem.is_some_and(|it| it.contains("dead letters wait"))
    });
    realm.resize_channel(DEAD_LETTER_CHANNEL, 1 << 20, Excess::Refuse).unwrap();
    site.crash();
    assert_eq!(letters(&site, 2, &["dead_seq"]), ["1", "2"]);
    wait_until("it to be healthy", || channel.status().unwrap().healthy);
}

#[test]
fn a_letter_goes_back_once_and_to_its_own_subscriber() {
    let (mut site, channel, mut worker) = site_with(&selecting("^job"), 0);
    channel.add_subscriber("other", &selecting("^job")).unwrap();
    assert_eq!(channel.requeue("jobs", None).unwrap(), 0);
    send(&channel, |it| it.set("own", 7));
    send(&channel, |it| it.time_to_live(Duration::ZERO));
    assert_eq!(take(&mut worker, 9), [(1, 1)]);
    worker.reject(seqs(1..=1), "nonsense").unwrap();
    letters(&site, 3, &[]);
    lap(&channel);
    assert_eq!(channel.requeue("jobs", Some(&[Seq::new(1)])).unwrap(), 1);
    site.crash();
    assert_eq!([(); 2].map(|()| channel.requeue("jobs", None).unwrap()), [1, 0]);
    assert_eq!(counts(&channel), "2 backlog");
    let taken = worker.take(9, PATIENCE).unwrap();
    assert_eq!(contents(&taken), [(1, 1), (2, 1)]);
    let Some(Work::Message { message, .. }) = taken.iter().next() else { unreachable!() };
    assert_eq!((message.type_name(), message.payload()), ("job", &b"payload"[..]));
    assert!(message.properties().iter().eq([("own", Value::Integer(7))]));
    assert_eq!(channel.subscribers().unwrap()[1].expired, 1);
}
