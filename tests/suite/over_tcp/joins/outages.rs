//! Once and in order, whichever server or connection fails.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use nix::sys::signal::Signal::{SIGKILL, SIGTERM};

use super::*;
use crate::harness::{Flow, Proxy, assert_says, wait_until};

/// Sends numbers to each channel, under its index as their type, for as long as `trouble` lasts.
/// Returns the last number.
fn send_during(channels: &[Channel], trouble: impl FnOnce()) -> u64 {
    /// Ends the sending even if the trouble panics.
    struct Over<'a>(&'a AtomicBool);
    impl Drop for Over<'_> {
        fn drop(&mut self) {
            self.0.store(true, SeqCst);
        }
    }
    let mut publishers = Vec::from_iter(channels.iter().map(|it| it.publisher().unwrap()));
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        let sender = scope.spawn(|| {
            let mut number = 0;
            while !is_over.load(SeqCst) {
                number += 1;
                for (index, publisher) in publishers.iter_mut().enumerate() {
                    publisher.send(&index.to_string(), number.to_string().as_bytes()).unwrap();
                }
                // At this pace no ring is lapped within a test's patience.
                thread::sleep(Duration::from_millis(1));
            }
            number
        });
        let over = Over(&is_over);
        trouble();
        drop(over);
        sender.join().unwrap()
    })
}

/// Waits until the site has stored at least this many more messages.
fn let_pass(site: &Site, count: u64) {
    let enough = site.summary().messages + count;
    wait_until("more messages", || site.summary().messages >= enough);
}

#[test]
fn pushed_and_pulled_messages_arrive_once_and_in_order_through_kills_and_cuts() {
    for is_push in [true, false] {
        let (mut from, mut to) = (Site::start("16MiB"), Site::start("16MiB"));
        let proxy = Proxy::to(if is_push { &to } else { &from });
        let far = format!("ringbus://{}/main", proxy.address);
        match is_push {
            true => join(&owner(&from), "main", &far),
            false => join(&owner(&to), &far, "main"),
        }
        let mut random = fastrand::Rng::with_seed(5);
        let last = send_during(&[from.mapped_channel()], || {
            for round in 0..12 {
                let_pass(&to, random.u64(1..30));
                match round % 4 {
                    0 => from.crash(),
                    1 => to.crash(),
                    2 => proxy.cut(),
                    _ => {
                        proxy.set(Flow::Pass, Flow::Swallow);
                        let_pass(&from, 10);
                        proxy.go_down();
                        proxy.mend();
                    }
                }
            }
        });
        let runner = owner(if is_push { &from } else { &to });
        let info = listed(&runner, |info| info.counts.carried >= last);
        assert_eq!((info.counts.carried, info.counts.lost), (last, 0));
        assert!(held(&to.channel()) == sent("0", 1..=last));
    }
}

#[test]
fn an_unreachable_destination_is_tried_again_and_shows_why() {
    let (from, mut to) = (Site::start("1MiB"), Site::start("1MiB"));
    to.stop(SIGKILL);
    join(&owner(&from), "main", &url(&to));
    send(&from.channel(), "t", 1..=3);
    let info = failing(&owner(&from), "no server answers");
    assert_says(&info.last_error.unwrap(), &["destination", &url(&to)]);

    to.serve(&[]);
    assert_eq!(settle(&[&owner(&from)])[0].state, JoinState::Running);
    assert_eq!(held(&to.channel()), sent("t", 1..=3));
    assert_eq!(from.log().matches("will try again").count(), 1, "{}", from.log());
}

#[test]
fn a_destination_that_is_lapped_and_restarted_during_an_outage_gets_nothing_twice() {
    let (from, mut to) = (Site::start("1MiB"), Site::start("64KiB"));
    let (proxy, realm) = (Proxy::to(&to), owner(&from));
    join(&realm, "main", &format!("ringbus://{}/main", proxy.address));
    send(&from.channel(), "t", 1..=10);
    settle(&[&realm]);
    proxy.go_down();
    send(&from.channel(), "t", 11..=20);
    lap(&to.mapped_channel());
    to.stop(SIGTERM);
    to.serve(&[]);
    lap(&to.mapped_channel());
    to.crash();

    proxy.mend();
    assert_eq!(settle(&[&realm])[0].counts.carried, 20);
    assert_eq!(held(&to.channel()), sent("t", 11..=20));
    // Nor does it take them by another way.
    realm.add_join("main", &url(&to), &JoinOptions::new().start(Start::Oldest)).unwrap();
    settle(&[&realm]);
    assert_eq!(held(&to.channel()), sent("t", 11..=20));
}

#[test]
fn what_came_just_before_a_kill_is_not_repeated_although_the_ring_is_lapped_before_the_restart() {
    let (from, mut to) = (Site::start("1MiB"), Site::start("64KiB"));
    let (realm, mut local) = (owner(&from), to.mapped_channel().publisher().unwrap());
    join(&realm, "main", &url(&to));
    for last in [10, 20, 30] {
        send(&from.mapped_channel(), "t", last - 9..=last);
        assert_eq!(settle(&[&realm])[0].counts.carried, last);
        assert_eq!(held(&to.channel()), sent("t", last - 9..=last));
        to.stop(SIGKILL);
        (0..100).for_each(|_| _ = local.send("filler", &[b'.'; 1000]).unwrap());
        to.serve(&[]);
    }
    let again = JoinOptions::new().start(Start::Oldest);
    owner(&to).add_join(&url(&from), "main", &again).unwrap();
    listed(&owner(&to), |info| {
        info.counts.duplicates + info.counts.carried == 30 && info.run_by.is_none()
    });
    assert_eq!(held(&to.channel()), [""; 0]);
}

#[test]
fn three_realms_in_a_triangle_each_hold_every_message_once_though_killed_at_random() {
    let mut sites = [(); 3].map(|()| Site::start("32MiB"));
    let realms = sites.each_ref().map(owner);
    for (from, to) in [(0, 1), (1, 2), (2, 0), (1, 0), (2, 1), (0, 2)] {
        join(&realms[from], "main", &url(&sites[to]));
    }
    let mut random = fastrand::Rng::with_seed(2163);
    let last = send_during(&sites.each_ref().map(Site::mapped_channel), || {
        for _ in 0..30 {
            let count = random.usize(1..=2);
            let victims = random.choose_multiple(0..3, count);
            let_pass(&sites[victims[0]], random.u64(1..200));
            victims.iter().for_each(|victim| _ = sites[*victim].stop(SIGKILL));
            victims.iter().for_each(|victim| sites[*victim].serve(&[]));
        }
    });
    assert!(settle(&realms.each_ref()).iter().all(|info| info.counts.lost == 0));
    for site in &sites {
        let mut all = held(&site.channel());
        // The sort is stable, so this checks the order of each realm's messages too.
        all.sort_by_key(|message| message.as_bytes()[0]);
        assert!(all == ["0", "1", "2"].map(|name| sent(name, 1..=last)).concat());
    }
}
