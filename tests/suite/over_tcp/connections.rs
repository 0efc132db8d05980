//! What connections cost the server, and whose they are after a fork.

use fork::Fork;
use ringbus::{Backlog, ErrorKind, Selection, Start};
use rustix::net::sockopt::set_socket_linger;
use serde_json::json;

use super::by_hand::{FRAME, Hand};
use crate::harness::{
    PATIENCE, Site, assert_refused, drain, numbered, numbered_payload, parent_channel,
    raise_descriptor_limit, send_numbered, wait_until,
};

#[test]
fn a_thousand_readers_take_no_threads_and_their_abrupt_end_frees_all() {
    raise_descriptor_limit();
    let site = Site::start("64KiB");
    let (server, mut publisher) = (site.process(), site.mapped_channel().publisher().unwrap());
    let [descriptors, threads] = ["fd", "task"].map(|what| server.count(what));
    let memory_kib = server.memory_kib();
    let mut hands = Vec::from_iter((0..1000).map(|_| Hand::reader(&site, json!("now")).0));
    send_numbered(&mut publisher, 1..=1);
    hands.iter_mut().for_each(|hand| drop(hand.expect(FRAME)));
    assert!(server.count("task") <= threads + 66, "its pool has 64, and the channel one or two");
    assert!(server.memory_kib() < memory_kib + (30 << 10));

    hands.extend((0..100).map(|producer| Hand::publisher(&site, producer).0));
    for hand in hands {
        // Closing then resets the connection.
        set_socket_linger(&hand.0, Some(Default::default())).unwrap();
    }
    wait_until("the server to let go", || {
        site.channel().clients().unwrap().len() == 1 && server.count("fd") <= descriptors
    });
}

#[test]
fn a_forked_child_leaves_its_parents_connections_alone() {
    if let Some(channel) = parent_channel() {
        let mut publisher = channel.publisher().unwrap();
        let mut background = channel.background_publisher(Backlog::default()).unwrap();
        let mut reader = channel.reader(Selection::all(), Start::Oldest).unwrap();
        send_numbered(&mut publisher, 1..=1);
        let Fork::Parent(child) = fork::fork().unwrap() else {
            assert_refused(publisher.send("a", b""), ErrorKind::Forked, &[]);
            assert_refused(background.send("a", b""), ErrorKind::Forked, &[]);
            assert_eq!(drain(&mut reader), numbered(1..=1));
            drop((publisher, background, reader));
            send_numbered(&mut channel.publisher().unwrap(), 2..=2);
            std::process::exit(0);
        };
        assert_eq!(fork::waitpid(child).unwrap(), 0);
        send_numbered(&mut publisher, 3..=3);
        background.send("numbered", &numbered_payload(4)).unwrap();
        background.close(PATIENCE).unwrap();
        return assert_eq!(drain(&mut reader), numbered(1..=4));
    }
    let site = Site::start("64KiB");
    assert!(site.rerun(&[]).wait().success());
    assert_eq!(site.read(Start::Oldest), numbered(1..=4));
}
