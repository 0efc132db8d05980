//! Copies of one realm, which share their ring's id and give the same numbers to other messages.

use nix::sys::signal::Signal::SIGTERM;

use super::*;

fn from_oldest() -> JoinOptions {
    JoinOptions::new().start(Start::Oldest)
}

fn copy_of(site: &Site) -> Site {
    let copy = Site::new();
    site.copy_to(&copy);
    copy
}

/// Waits until the site holds this last message, and returns all.
#[track_caller]
fn held_through(site: &Site, last: &str) -> Vec<String> {
    wait_for(last, || Some(held(&site.channel())).filter(|all| all.iter().any(|it| it == last)))
}

#[test]
fn clones_bring_a_hub_their_own_messages_and_their_history_once() {
    for is_joined_before in [false, true] {
        let (mut first, hub) = (Site::start("1MiB"), Site::start("1MiB"));
        let add = |site: &Site| owner(site).add_join("main", &url(&hub), &from_oldest()).unwrap();
        send(&first.channel(), "shared", 1..=10);
        if is_joined_before {
            add(&first);
            settle(&[&owner(&first)]);
        }
        first.stop(SIGTERM);
        let mut second = copy_of(&first);
        for (site, name) in [(&mut first, "first"), (&mut second, "second")] {
            site.serve(&[]);
            send(&site.channel(), name, 1..=10);
            if !is_joined_before {
                add(site);
            }
            held_through(&hub, &format!("{name} 10"));
        }
        send(&first.channel(), "first", 11..=11);
        let all = ["shared", "first", "second"].map(|name| sent(name, 1..=10)).concat();
        assert_eq!(held_through(&hub, "first 11"), [all, sent("first", 11..=11)].concat());
        let joins = settle(&[&owner(&first), &owner(&second)]);
        assert!(joins.iter().all(|join| join.last_error.is_none()), "{joins:?}");
        assert_eq!(joins[1].counts.duplicates, if is_joined_before { 0 } else { 10 });
    }
}

#[test]
fn a_copy_of_a_running_realm_and_its_original_take_each_others_messages_but_not_their_own() {
    let original = Site::start("1MiB");
    send(&original.channel(), "shared", 1..=5);
    let mut copy = copy_of(&original);
    copy.serve(&[]);
    send(&original.channel(), "original", 1..=5);
    owner(&copy).add_join(&url(&original), "main", &from_oldest()).unwrap();
    let counts = listed(&owner(&copy), |info| info.lag == Some(0)).counts;
    assert_eq!((counts.carried, counts.duplicates), (5, 5));

    send(&copy.channel(), "copy", 1..=5);
    owner(&original).add_join(&url(&copy), "main", &from_oldest()).unwrap();
    let counts =
        listed(&owner(&original), |info| info.run_by.is_none() && info.lag == Some(0)).counts;
    assert_eq!((counts.carried, counts.duplicates), (5, 10));
}

#[test]
fn a_source_that_is_restored_from_a_backup_loses_nothing_under_the_numbers_that_it_gives_again() {
    for is_joined_before in [false, true] {
        let (mut station, hub) = (Site::start("1MiB"), Site::start("1MiB"));
        send(&station.channel(), "old", 1..=5);
        if is_joined_before {
            join(&owner(&hub), &url(&station), "main");
        }
        station.stop(SIGTERM);
        let backup = copy_of(&station);
        station.serve(&[]);
        send(&station.channel(), "undone", 1..=5);
        if !is_joined_before {
            join(&owner(&hub), &url(&station), "main");
        }
        send(&station.channel(), "undone", 6..=10);
        let before = held_through(&hub, "undone 10");

        station.stop(SIGTERM);
        backup.copy_to(&station);
        station.serve(&[]);
        send(&station.channel(), "new", 1..=20);
        let after = held_through(&hub, "new 20");
        // Where a join began is forgotten with the epoch, so one that began there takes all.
        let history = if is_joined_before { vec![] } else { sent("old", 1..=5) };
        assert_eq!(after, [before, history, sent("new", 1..=20)].concat());
    }
}

#[test]
fn a_ring_knows_its_own_messages_after_restarts_a_resize_and_a_lap() {
    let (mut home, away) = (Site::start("128KiB"), Site::start("1MiB"));
    owner(&home).add_join("main", &url(&away), &selecting("own")).unwrap();
    for number in 1..=3 {
        send(&home.channel(), "own", number..=number);
        home.crash();
    }
    held_through(&away, "own 3");
    owner(&home).pause_join("main", &url(&away), true).unwrap();
    owner(&home).resize_channel("main", 64 << 10, ringbus::Excess::Refuse).unwrap();
    lap(&home.channel());
    home.crash();
    send(&away.channel(), "news", 1..=1);
    owner(&away).add_join("main", &url(&home), &from_oldest()).unwrap();
    assert_eq!(held_through(&home, "news 1"), ["news 1"]);
}
