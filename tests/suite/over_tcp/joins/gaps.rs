//! What a join cannot carry, and destinations that change under it.

use ringbus::{Excess, Gap, Seq, SubscriberOptions, WhenFull, Work};

use super::*;
use crate::harness::{PATIENCE, Seen, assert_says, drain, wait_until};

#[test]
fn what_the_source_overwrote_is_one_gap_for_all_who_read_downstream() {
    let (from, mut to) = (Site::start("64KiB"), Site::start("1MiB"));
    let (source, near, far) = (from.mapped_channel(), owner(&from), owner(&to));
    let [left, right, bottom] = ["left", "right", "bottom"].map(|name| create(&far, name, 1024));
    for side in ["left", "right"] {
        far.add_join("main", side, &selecting("^t")).unwrap();
        join(&far, side, "bottom");
    }
    to.mapped_channel().add_subscriber("jobs", &SubscriberOptions::new()).unwrap();
    near.add_join("main", &url(&to), &selecting("^t")).unwrap();
    send(&source, "t", 1..=1);
    settle(&[&near]);
    near.pause_join("main", &url(&to), true).unwrap();
    lap(&source);
    send(&source, "t", 2..=2);
    near.pause_join("main", &url(&to), false).unwrap();
    let lost = settle(&[&near, &far])[0].counts.lost;
    to.crash();
    assert_eq!(settle(&[&near, &far])[0].counts.lost, lost);

    assert_eq!(lost, 102 - 1 - from.summary().messages);
    assert_says(&from.log(), &[&format!("the join has missed {lost} messages overwritten")]);
    for channel in [to.mapped_channel(), to.channel(), left, right, bottom] {
        assert_eq!(held(&channel), ["t 1", &format!("lost 2 to {}", lost + 1), "t 2"]);
    }
    let Seen::Gap(gap) = to.read(Start::At(Seq::new(2)))[0] else { panic!("there is no gap") };
    assert_eq!((gap.first.get(), gap.last.get(), gap.count()), (2, 2, Some(lost)));
    assert_eq!(to.read(Start::At(Seq::new(3))), [Seen::Message(3, "t".into(), b"2".into())]);
    for channel in [to.mapped_channel(), to.channel()] {
        let mut reader = channel.reader(Selection::matching("none").unwrap(), Start::Oldest);
        assert_eq!(drain(reader.as_mut().unwrap()), [Seen::Gap(gap)]);
        assert_eq!(reader.unwrap().fetch(gap.first).unwrap().err(), Some(gap));
    }
    assert_ends(&to, &["tail", "--no-follow"], 3, &format!("{lost} messages lost upstream"));

    let (mut worker, mut gaps) = (to.channel().subscriber("jobs").unwrap(), Vec::<Gap>::new());
    wait_until("the worker to have both messages", || {
        let taken = worker.take(10, PATIENCE).unwrap();
        gaps.extend(taken.iter().filter_map(|work| match work {
            Work::Gap(gap) => Some(gap),
            Work::Message { .. } => None,
        }));
        worker.ack(taken.seqs()).unwrap();
        to.channel().subscribers().unwrap()[0].done == 2
    });
    assert_eq!((gaps, to.channel().subscribers().unwrap()[0].lost), (vec![gap], lost));
}

#[test]
fn a_message_too_large_for_the_destination_is_one_gap_until_that_has_grown() {
    let site = Site::start("1MiB");
    let (realm, main) = (owner(&site), site.mapped_channel());
    let (small, large) = (create(&realm, "small", 64), [b'x'; 20_000]);
    create(&realm, "detour", 1024);
    for (source, destination) in [("main", "small"), ("main", "detour"), ("detour", "small")] {
        join(&realm, source, destination);
    }
    send(&main, "t", 1..=1);
    main.publisher().unwrap().send("large", &large).unwrap();
    send(&main, "t", 3..=3);
    assert_eq!(settle(&[&realm]).iter().map(|info| info.counts.lost).sum::<u64>(), 1);
    assert_eq!(held(&small), ["t 1", "lost 2 to 2", "t 3"]);
    assert_says(&site.log(), &["is not carried", "the destination's limit"]);

    realm.resize_channel("small", 1 << 20, Excess::Refuse).unwrap();
    main.publisher().unwrap().send("large", &large).unwrap();
    settle(&[&realm]);
    assert_eq!(held(&small), ["t 1", "lost 2 to 2", "t 3", &format!("large {:x<20}", "")]);
}

#[test]
fn a_join_goes_on_when_its_ends_are_resized() {
    let site = Site::start("1MiB");
    let (realm, main) = (owner(&site), site.mapped_channel());
    let copy = create(&realm, "copy", 4096);
    join(&realm, "main", "copy");
    for (round, (name, kib)) in (0..).zip([("copy", 256), ("main", 2048), ("copy", 512)]) {
        realm.resize_channel(name, kib << 10, Excess::Refuse).unwrap();
        send(&main, "t", round * 1000 + 1..=round * 1000 + 1000);
        settle(&[&realm]);
    }
    assert!(held(&copy) == sent("t", 1..=3000));
}

#[test]
fn a_destination_that_waits_when_full_holds_the_join_back_and_loses_nothing() {
    let site = Site::start("1MiB");
    let (realm, main) = (owner(&site), site.mapped_channel());
    let options = ChannelOptions::default().with_size(64 << 10).with_when_full(WhenFull::Wait);
    let queue = realm.create_channel("queue", options).unwrap();
    queue.add_subscriber("jobs", &SubscriberOptions::new()).unwrap();
    join(&realm, "main", "queue");
    send(&main, "t", 1..=5000);
    failing(&realm, "jobs");

    let (mut worker, mut next) = (queue.subscriber("jobs").unwrap(), 1);
    while next <= 5000 {
        let taken = worker.take(5000, PATIENCE).unwrap();
        for work in taken.iter() {
            let Work::Message { message, .. } = work else { panic!("got {work:?}") };
            assert_eq!(message.payload(), next.to_string().as_bytes());
            next += 1;
        }
        worker.ack(taken.seqs()).unwrap();
    }
    assert_eq!(settle(&[&realm])[0].counts.carried, 5000);
}

#[test]
fn a_destination_that_is_made_again_gets_all_anew_and_such_a_source_is_refused() {
    let site = Site::start("64KiB");
    let realm = owner(&site);
    let [source, copy] = ["source", "copy"].map(|name| create(&realm, name, 64));
    join(&realm, "source", "copy");
    send(&source, "t", 1..=2);
    settle(&[&realm]);
    realm.delete_channel("copy").unwrap();
    send(&source, "t", 3..=3);
    failing(&realm, "destination copy");
    assert!(!["copy.imports", "copy.journal"].iter().any(|name| site.dir().join(name).exists()));
    create(&realm, "copy", 64);
    settle(&[&realm]);
    assert_eq!(held(&copy), sent("t", 1..=3));

    realm.delete_channel("source").unwrap();
    send(&create(&realm, "source", 64), "new", 1..=5);
    failing(&realm, "remove the join and add it again");
    assert_eq!(held(&copy), sent("t", 1..=3));
}
