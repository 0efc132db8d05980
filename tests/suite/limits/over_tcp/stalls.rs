//! Peers that stop answering, and what the server keeps for them meanwhile.

use std::net::TcpListener;

use ringbus::{ChannelOptions, JoinOptions, SubscriberOptions, WhenFull};
use serde_json::json;
use socket2::{SockFilter, SockRef};

use crate::harness::{own_loopback_address, wait_for, wait_until};
use crate::limits::capped;
use crate::over_tcp::by_hand::{Hand, append, record};

#[test]
fn clients_that_are_dead_or_take_no_byte_are_dropped_and_an_idle_one_is_not() {
    /// The one instruction of a socket's filter: keep so many bytes of each packet.
    const RETURN: u16 = 6;

    let site = capped("16MiB");
    let channel = site.mapped_channel();
    channel.publisher().unwrap().send("large", &vec![0; 1 << 20]).unwrap();
    let idle = Hand::publisher(&site, 1).0;
    let _never_reads = Hand::reader(&site, json!("oldest"));
    let dead = [Hand::publisher(&site, 2).0, Hand::reader(&site, json!("now")).0];
    for hand in &dead {
        // Its kernel answers nothing from now on, like a machine that has lost power.
        SockRef::from(&hand.0).attach_filter(&[SockFilter::new(RETURN, 0, 0, 0)]).unwrap();
    }
    channel.publisher().unwrap().send("unheard", b"").unwrap();
    let remote = || Vec::from_iter(channel.clients().unwrap().iter().filter_map(|it| it.address));
    assert_eq!(remote().len(), 4);
    wait_until("three to be dropped", || {
        std::thread::sleep(std::time::Duration::from_millis(250));
        remote().len() <= 1
    });
    assert_eq!(remote(), [idle.0.local_addr().unwrap()]);
}

#[test]
fn local_changes_go_on_while_all_that_may_wait_for_a_silent_peer_do() {
    let site = capped("64KiB");
    let realm = ringbus::connect(site.dir()).unwrap();
    let silent = TcpListener::bind(own_loopback_address()).unwrap();
    silent.set_nonblocking(true).unwrap();
    std::thread::scope(|scope| {
        let waiting = Vec::from_iter((0..16).map(|n| {
            let (realm, source) =
                (&realm, format!("ringbus://{}/c{n}", silent.local_addr().unwrap()));
            scope.spawn(move || realm.add_join(&source, "main", &JoinOptions::new()))
        }));
        let held = Vec::from_iter((0..16).map(|_| wait_for("a call", || silent.accept().ok())));
        realm.create_channel("copy", ChannelOptions::default().with_size(64 << 10)).unwrap();
        realm.add_join("main", "copy", &JoinOptions::new()).unwrap();
        assert!(waiting.iter().all(|change| !change.is_finished()));
        drop(held);
        waiting.into_iter().for_each(|change| drop(change.join().unwrap().unwrap_err()));
    });
}

#[test]
fn publishers_that_wait_for_a_full_ring_are_each_told_why() {
    let site = capped("64KiB");
    let mut options = ChannelOptions::default().with_size(64 << 10);
    options.when_full = WhenFull::Wait;
    let full = ringbus::connect(site.dir()).unwrap().create_channel("full", options).unwrap();
    full.add_subscriber("job", &SubscriberOptions::new()).unwrap();
    let mut publisher = full.publisher().unwrap();
    publisher.set_timeout(std::time::Duration::ZERO);
    while publisher.send("a", &[0; 1000]).is_ok() {}
    // More than the server has threads.
    let crowd = Vec::from_iter((0..100).map(|producer| {
        let request = json!({"do": "publish", "channel": "full", "producer": producer});
        let mut hand = Hand::ask(&site, request).0;
        hand.send(&append(1, 1, &record("a", &[0; 4000])));
        hand
    }));
    site.publisher().send("healthy", b"").unwrap();
    crowd.into_iter().for_each(|hand| hand.expect_refusal("timed-out", "job"));
}
