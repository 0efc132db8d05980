//! Adding, listing, pausing and removing joins, and what travels with a message.

use std::fs;
use std::time::Duration;

use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use ringbus::ErrorKind::{AlreadyExists, InvalidInput, NoServer, NotFound};
use ringbus::{Direction, MessageState, Metadata, SubscriberOptions, Value};

use super::*;
use crate::harness::{PATIENCE, assert_refused, assert_says, wait_until};
use crate::over_tcp::by_hand::{Hand, append};

#[test]
fn a_join_starts_where_it_was_added_and_keeps_its_state_through_restarts() {
    let mut site = Site::start("1MiB");
    let (realm, main) = (owner(&site), site.mapped_channel());
    let (copy, all) = (create(&realm, "copy", 64), create(&realm, "all", 64));
    send(&main, "t", 1..=2);
    realm.add_join("main", "all", &JoinOptions::new().start(Start::Oldest)).unwrap();
    join(&realm, "main", "copy");
    send(&main, "t", 3..=4);
    site.crash();
    settle(&[&realm]);
    assert_eq!((held(&all), held(&copy)), (sent("t", 1..=4), sent("t", 3..=4)));

    realm.remove_join("main", "all").unwrap();
    realm.pause_join("main", "copy", true).unwrap();
    send(&main, "t", 5..=7);
    site.stop(SIGTERM);
    site.serve(&[]);
    let info = listed(&realm, |info| info.lag.is_some());
    assert_eq!((info.state, info.lag, info.counts.carried), (JoinState::Paused, Some(3), 2));
    assert_eq!((info.direction, realm.joins().unwrap().len()), (Direction::Internal, 1));

    realm.pause_join("main", "copy", false).unwrap();
    assert_eq!(settle(&[&realm])[0].counts.carried, 5);
    assert_eq!((held(&all), held(&copy)), (sent("t", 1..=4), sent("t", 3..=7)));

    // Another join between the same ends repeats nothing.
    realm.add_join("main", "all", &JoinOptions::new().start(Start::Oldest)).unwrap();
    assert_eq!(settle(&[&realm])[0].counts.duplicates, 4);
    assert_eq!(held(&all), sent("t", 1..=7));
}

#[test]
fn a_bad_join_is_refused_and_nothing_is_stored() {
    let (site, mut gone) = (Site::start("64KiB"), Site::start("64KiB"));
    gone.stop(SIGKILL);
    let (realm, here) = (owner(&site), url(&site));
    create(&realm, "copy", 64);
    for (source, destination, kind, cause) in [
        ("main", "main", InvalidInput, "to itself"),
        ("main", &*here, InvalidInput, "the same channel"),
        ("none", "copy", NotFound, "none"),
        ("main", "none", NotFound, "none"),
        ("main", &here.replace("main", "none"), NotFound, "none"),
        ("main", "/eur/rates", NotFound, "no mount \"eur\""),
        ("main", "ringbus://127.0.0.1/main", InvalidInput, "HOST:PORT"),
        ("main", "ringbus://127.0.0.1:99999/main", InvalidInput, "HOST:PORT"),
        ("main", "../copy", InvalidInput, "../copy"),
        (&url(&gone), "copy", NoServer, "no server answers"),
    ] {
        assert_refused(realm.add_join(source, destination, &JoinOptions::new()), kind, &[cause]);
    }
    let no_hops = JoinOptions::new().hops(0);
    assert_refused(realm.add_join("main", "copy", &no_hops), InvalidInput, &["hops"]);
    let unchecked = serde_json::from_str(r#"{"selection": {"filter": "depth >"}}"#).unwrap();
    assert_refused(realm.add_join("main", "copy", &unchecked), InvalidInput, &["filter"]);
    assert_refused(realm.pause_join("main", "copy", true), NotFound, &["no join"]);
    assert_refused(realm.remove_join("main", "copy"), NotFound, &["no join"]);
    assert_eq!((realm.joins().unwrap(), site.dir().join("joins.json").exists()), (vec![], false));

    join(&realm, "main", "copy");
    assert_refused(realm.add_join("main", "copy", &selecting("x")), AlreadyExists, &["main"]);
}

#[test]
fn a_message_travels_whole_and_its_delay_does_not_start_again() {
    const HOUR: Duration = Duration::from_secs(3600);
    let (from, to) = (Site::start("1MiB"), Site::start("1MiB"));
    let (mut metadata, payload) = (Metadata::new(), Vec::from_iter(0..=255));
    metadata.set("DESTINATION", "eur").unwrap().set("depth", 7.5).unwrap();
    metadata.delay(HOUR).unwrap().time_to_live(2 * HOUR).unwrap().add_recipient("jobs").unwrap();
    let mut publisher = from.publisher();
    publisher.send("rate.CHF", b"not for eur").unwrap();
    publisher.send_with("other", b"not a rate", &metadata).unwrap();
    let first = publisher.send_with("rate.CHF", &payload, &metadata).unwrap();

    to.mapped_channel().add_subscriber("jobs", &SubscriberOptions::new()).unwrap();
    let mut reader = to.reader(Start::Now);
    let selection = Selection::matching("^rate").unwrap().filtered("DESTINATION = 'eur'").unwrap();
    let options = JoinOptions::new().selection(&selection).start(Start::Oldest);
    owner(&from).add_join("main", &url(&to), &options).unwrap();
    let Event::Message(copy) = reader.next(PATIENCE).unwrap() else { panic!("nothing came") };
    assert_eq!((copy.type_name(), copy.payload()), ("rate.CHF", &*payload));
    assert_eq!(
        Vec::from_iter(copy.properties().iter()),
        [("DESTINATION", Value::from("eur")), ("depth", 7.5.into())]
    );
    let (delivery, origin) = (copy.delivery(), copy.origin().unwrap());
    assert_eq!((delivery.delay(), delivery.time_to_live()), (Some(HOUR), Some(2 * HOUR)));
    assert_eq!(Vec::from_iter(delivery.recipients()), ["jobs"]);
    assert_eq!((origin.ring, origin.seq), (first.ring(), first.seq()));
    assert_eq!(Some(origin.time), first.time());
    let status = to.channel().message_status("jobs", copy.seq()).unwrap();
    assert_eq!((status.state, status.due), (MessageState::Delayed, Some(origin.time + HOUR)));
    assert_eq!(settle(&[&owner(&from)])[0].counts.carried, 1);
}

#[test]
fn both_ends_list_a_push_a_pull_and_a_join_that_a_third_realm_runs() {
    let sites = [(); 3].map(|()| Site::start("1MiB"));
    let [from, to, third] = sites.each_ref().map(owner);
    let (source, destination) = (url(&sites[0]), url(&sites[1]));
    let ways = [
        (&from, "main", &*destination, "^push", Direction::Outgoing),
        (&to, &source, "main", "^pull", Direction::Incoming),
        (&third, &source, &destination, "^third", Direction::Through),
    ];
    for (realm, source, destination, pattern, _) in ways {
        realm.add_join(source, destination, &selecting(pattern).hops(4)).unwrap();
        send(&sites[0].channel(), &pattern[1..], 1..=3);
    }
    for (runner, _, _, pattern, direction) in ways {
        let seen_at = |realm| {
            listed(realm, |info| {
                let is_done = info.counts.carried == 3 && info.lag == Some(0);
                is_done && info.state == JoinState::Running && info.selection.contains(pattern)
            })
        };
        let (own, outgoing, incoming) = (seen_at(runner), seen_at(&from), seen_at(&to));
        assert_eq!((own.direction, own.run_by, own.last_error), (direction, None, None));
        assert_eq!((outgoing.direction, outgoing.hops), (Direction::Outgoing, Some(4)));
        assert_eq!((incoming.direction, incoming.hops), (Direction::Incoming, Some(4)));
        assert_eq!(incoming.run_by.is_some(), direction != Direction::Incoming);
    }
    assert_eq!(held(&sites[1].channel()).len(), 9);

    from.pause_join("main", &destination, true).unwrap();
    send(&sites[0].channel(), "push", 4..=5);
    listed(&to, |info| info.state == JoinState::Paused && info.lag == Some(2));
    for (realm, source, destination, ..) in ways {
        realm.remove_join(source, destination).unwrap();
    }
    assert_eq!([from, to, third].map(|realm| realm.joins().unwrap().len()), [0; 3]);
}

#[test]
fn an_ordinary_publisher_cannot_give_a_message_an_origin() {
    let site = Site::start("64KiB");
    let head = (3u32 << 30).to_le_bytes();
    let record = [&head[..], b"\x01t", &[36, 0], &[9, 33, 0], &[1; 33]].concat();
    let (mut hand, _) = Hand::publisher(&site, 7);
    hand.send(&append(1, 1, &record));
    hand.expect_refusal("protocol", "only a join");
    assert_eq!(site.read(Start::Oldest), []);
}

#[test]
fn a_damaged_list_of_joins_stops_the_start_and_is_left_as_it_is() {
    let mut site = Site::start("64KiB");
    create(&owner(&site), "copy", 64);
    join(&owner(&site), "main", "copy");
    site.stop(SIGTERM);
    let path = site.dir().join("joins.json");
    let whole = fs::read(&path).unwrap();
    for length in [0, whole.len() / 2] {
        fs::write(&path, &whole[..length]).unwrap();
        assert_ends(&site, &["serve"], 1, "joins.json\": the file is damaged");
        assert_eq!(fs::read(&path).unwrap(), whole[..length]);
    }
}

#[test]
fn a_damaged_record_of_imports_stops_only_joins_until_it_is_removed() {
    let mut site = Site::start("64KiB");
    let (realm, main) = (owner(&site), site.mapped_channel());
    let (copy, path) = (create(&realm, "copy", 64), site.dir().join("copy.imports"));
    join(&realm, "main", "copy");
    let damages: [fn(&mut Vec<u8>); 3] =
        [Vec::clear, |bytes| bytes.truncate(5000), |bytes| bytes[4096..].fill(0x55)];
    for (number, damage) in (1..).zip(damages) {
        site.stop(SIGTERM);
        let mut bytes = fs::read(&path).unwrap();
        damage(&mut bytes);
        fs::write(path.with_extension("journal"), &bytes).unwrap();
        fs::write(&path, bytes).unwrap();
        site.serve(&[]);
        send(&main, "t", number..=number);
        assert_says(&failing(&realm, "copy.imports").last_error.unwrap(), &["remove it"]);
        fs::remove_file(&path).unwrap();
        wait_until("the message", || held(&copy).len() >= number as usize);
        assert_eq!(held(&copy), sent("t", 1..=number));
    }
}
