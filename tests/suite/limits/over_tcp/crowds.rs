//! Many clients that each keep to the limits, and together would take all of the server's memory.

use std::net::TcpStream;

use ringbus::{Batch, ErrorKind, Selection, Start};
use serde_json::json;

use super::{MESSAGES, http, send, status};
use crate::datalink::by_hand::{Client, frame};
use crate::harness::{
    Seen, Site, assert_refused, raise_descriptor_limit, take, wait_for, wait_until,
};
use crate::limits::capped;
use crate::over_tcp::by_hand::{APPEND, CONFIRM, Hand, REQUEST, append, packet, record};

const MIB: usize = 1 << 20;
const CLOSING: &str = "closing the slowest connections";

/// Most of a packet of 1 MiB, which takes a buffer of that size.
fn most_of(tag: u8) -> Vec<u8> {
    packet(tag, &vec![b' '; MIB])[..MIB * 3 / 4].to_vec()
}

fn slow_publisher(site: &Site) -> TcpStream {
    let mut hand = Hand::publisher(site, fastrand::u64(..)).0;
    hand.send(&most_of(APPEND));
    hand.0
}

/// It has been sent something, so the server holds the rest.
fn unread(socket: TcpStream) -> TcpStream {
    socket.peek(&mut [0]).unwrap();
    socket
}

/// New clients send and read large messages, in the native protocol and in HTTP.
#[track_caller]
fn assert_serves(site: &Site) {
    let (payload, mut reader) = (vec![b'h'; MIB], site.reader(Start::Now));
    let seq = site.publisher().send("healthy", &payload).unwrap().seq().get();
    assert!(take(&mut reader, 1) == [Seen::Message(seq, "healthy".into(), payload)]);
    let post = format!("POST {MESSAGES}?type=a HTTP/1.1\r\nContent-Length: {MIB}\r\n\r\n");
    assert_eq!(status(http(site, &(post + &"h".repeat(MIB)))), 200);
}

/// Lets clients come, each of which would cost at least 1 MiB, to four times the budget.
#[track_caller]
fn withstands(site: &Site, client: impl Fn() -> TcpStream) -> Vec<TcpStream> {
    let before_kib = site.process().memory_kib();
    let crowd = Vec::from_iter((0..64).map(|_| client()));
    wait_until("the server to close some", || site.log().contains(CLOSING));
    wait_until("its memory to be bounded", || {
        site.process().memory_kib() < before_kib + (40 << 10)
    });
    assert_serves(site);
    crowd
}

#[test]
fn slow_publishers_are_closed_with_the_cause() {
    let site = capped("16MiB");
    let mut crowd = withstands(&site, || slow_publisher(&site));
    Hand(crowd.remove(0)).expect_refusal("limit-reached", "16777216");
}

#[test]
fn slow_requests_and_bodies_keep_no_large_one_waiting() {
    let site = capped("16MiB");
    let opening = [b"ringbus\x01", &most_of(REQUEST)[..]].concat();
    let mut crowd = withstands(&site, || send(site.tcp_address(), &opening));
    Hand(crowd.remove(0)).expect_refusal("limit-reached", "16777216");

    let site = capped("16MiB");
    let head = format!("POST {MESSAGES} HTTP/1.1\r\nContent-Length: {}\r\n\r\n", 2 * MIB);
    let post = head + &" ".repeat(MIB);
    assert_eq!(status(withstands(&site, || http(&site, &post)).remove(0)), 503);
}

#[test]
fn readers_that_never_read_are_closed() {
    let native = |site: &Site| unread(Hand::reader(site, json!("oldest")).0.0);
    let events =
        |site: &Site| unread(http(site, &format!("GET {MESSAGES}?from=oldest HTTP/1.1\r\n\r\n")));
    for reader in [&native as &dyn Fn(&Site) -> TcpStream, &events] {
        let site = capped("16MiB");
        site.publisher().send("large", &vec![b'x'; MIB / 2]).unwrap();
        withstands(&site, || reader(&site));
    }
}

#[test]
fn datalink_lists_that_nobody_reads_are_given_up() {
    let (site, mut batch) = (capped("16MiB"), Batch::new());
    (0..2000).for_each(|n| batch.push(&format!("{n:0250}"), b"").unwrap());
    site.publisher().send_batch(&batch).unwrap();
    let address = site.realm().server().unwrap().datalink[0];
    let mut crowd = Vec::new();
    wait_until("the server to close some", || {
        assert!(crowd.len() < 40, "each list takes over 1 MiB");
        crowd.push(unread(send(address, &frame("INFO STREAMS", b""))));
        site.log().contains(CLOSING)
    });
    let list = Client::connect(&site).ask("INFO STREAMS");
    assert_eq!(list.text().matches("<Stream ").count(), 2000);
}

#[test]
fn publishers_that_rest_give_back_their_buffers_and_stay_connected() {
    let site = capped("16MiB");
    let (before_kib, large) = (site.process().memory_kib(), record("a", &vec![0; MIB * 3 / 4]));
    let (first, second) = (append(1, 1, &large), append(2, 1, &record("a", b"")));
    let rest = |producer| {
        let mut hand = Hand::publisher(&site, producer).0;
        // With a part of the next packet there, it is never quiet.
        hand.send(&[&first, &second[..3]].concat());
        hand.expect(CONFIRM);
        hand
    };
    let mut crowd = Vec::from_iter((0..32).map(rest));
    assert!(site.process().memory_kib() < before_kib + (36 << 10), "they have had 56 MiB");
    for hand in &mut crowd {
        hand.send(&second[3..]);
        assert_eq!(hand.expect_words(CONFIRM)[0], 2);
    }
    assert!(!site.log().contains(CLOSING));
}

#[test]
fn a_healthy_client_is_served_among_5000_that_idle_trickle_or_never_read() {
    raise_descriptor_limit();
    let site = capped("16MiB");
    let (mut publisher, mut reader) = (site.publisher(), site.reader(Start::Now));
    for _ in 0..1000 {
        send_one(&mut publisher);
    }
    take(&mut reader, 1000);
    let before_kib = site.process().memory_kib();
    let client = |number| match number % 100 {
        0 => slow_publisher(&site),
        1 | 2 => Hand::reader(&site, json!("oldest")).0.0,
        _ => Hand::publisher(&site, number).0.0,
    };
    let _crowd = Vec::from_iter((0..5000).map(client));
    let seq = send_one(&mut publisher);
    assert!(take(&mut reader, 1) == [Seen::Message(seq, "a".into(), vec![0; 1000])]);
    assert_serves(&site);
    let grown_kib = site.process().memory_kib() - before_kib;
    assert!(grown_kib < (32 << 10) + 5000 * 8, "{grown_kib} KiB");
}

fn send_one(publisher: &mut ringbus::Publisher) -> u64 {
    publisher.send("a", &[0; 1000]).unwrap().seq().get()
}

#[test]
fn large_selections_are_refused_once_they_fill_their_memory_and_small_ones_are_not() {
    let site = capped("64KiB");
    let (channel, large) = (site.channel(), Selection::matching(r"\w{60}").unwrap());
    let open = || channel.reader(large.clone(), Start::Now);
    let mut readers = Vec::from_iter((0..20).map_while(|_| open().ok()));
    assert!(readers.len() > 1);
    assert_refused(open(), ErrorKind::LimitReached, &["selection", "16777216"]);
    Client::connect(&site).ask_with("MATCH", r"(\w{200}){200}").refused("16777216");
    channel.reader(Selection::matching(r"^pick\.\w+").unwrap(), Start::Now).unwrap();
    readers.pop();
    wait_for("its room to be free", || open().ok());
}
