//! A subscriber's worker on a network that loses its answers.

use std::thread;
use std::time::Duration;

use ringbus::{SubscriberOptions, Wait};

use crate::harness::Flow::{Pass, Swallow};
use crate::harness::{PATIENCE, Proxy, Site, send_numbered, wait_until};

#[test]
fn a_take_whose_reply_is_lost_comes_again_and_such_an_ack_counts_once() {
    let site = Site::start("64KiB");
    let (channel, proxy) = (site.mapped_channel(), Proxy::to(&site));
    channel.add_subscriber("jobs", &SubscriberOptions::new().backoff(Duration::ZERO)).unwrap();
    send_numbered(&mut site.publisher(), 1..=3);
    let info = || channel.subscribers().unwrap().remove(0);
    let lose_reply = |has_arrived: &dyn Fn() -> bool| {
        wait_until("the request to arrive", has_arrived);
        proxy.go_down();
        proxy.mend();
    };
    let mut worker = proxy.channel().subscriber("jobs").unwrap();

    proxy.set(Pass, Swallow);
    let taken = thread::scope(|scope| {
        scope.spawn(|| lose_reply(&|| info().in_flight == 3));
        worker.take(9, PATIENCE).unwrap()
    });
    assert_eq!(taken.len(), 3);
    proxy.set(Pass, Swallow);
    thread::scope(|scope| {
        scope.spawn(|| lose_reply(&|| info().done == 3));
        worker.ack(taken.seqs()).unwrap();
    });
    assert!(worker.take(9, Wait::No).unwrap().is_empty());
    assert_eq!(info().done, 3);
}
