//! Limits on the size of what a client sends, in each protocol.

use ringbus::{Event, Start};
use serde_json::json;

use super::{MESSAGES, http, send, status};
use crate::datalink::by_hand::{Client, frame, write_frame};
use crate::harness::PATIENCE;
use crate::limits::{capped, padded};
use crate::over_tcp::by_hand::{
    APPEND, CONFIRM, Hand, POLL, REPLY, REQUEST, append, packet, record,
};

/// The head of a packet of this length, with no content.
fn head(tag: u8, bytes: usize) -> Vec<u8> {
    [&(bytes as u32).to_le_bytes()[..], &[tag]].concat()
}

#[test]
fn a_packet_at_its_limit_is_answered_and_a_longer_one_is_refused_by_its_head() {
    let site = capped("64MiB");
    let owner = site.mapped_channel();
    owner.add_subscriber("job", &ringbus::SubscriberOptions::new()).unwrap();
    let json = |text, bytes| packet(REQUEST, padded(text, bytes).as_bytes());
    let opened = || Hand(send(site.tcp_address(), b"ringbus\x01"));
    let publisher = || Hand::publisher(&site, 1).0;
    let worker =
        || Hand::ask(&site, json!({"do": "work", "channel": "main", "subscriber": "job"})).0;
    let records = record("a", &vec![0; (1 << 20) - 6]).repeat(4);
    let rows: [(&dyn Fn() -> Hand, _, _, _, _); 3] = [
        (&opened, REQUEST, 2 << 20, json(r#"{"request":{"do":"hello"}}"#, 2 << 20), REPLY),
        (&publisher, APPEND, (4 << 20) + 255, append(1, 4, &records), CONFIRM),
        (&worker, REQUEST, 2 << 20, json(r#"{"ask":"leave"}"#, 2 << 20), REPLY),
    ];
    for (connect, tag, limit, largest, answer) in rows {
        let mut hand = connect();
        hand.send(&largest);
        while hand.receive().0 != answer {}
        let mut hand = connect();
        hand.send(&head(tag, limit + 1));
        hand.expect_refusal("too-large", &format!("the limit is {limit}"));
    }
    let mut reader = Hand::reader(&site, json!("now")).0;
    reader.send(&head(POLL, 65));
    reader.expect_refusal("too-large", "the limit is 64");
    assert_eq!(site.summary().messages, 4);
}

/// A record of type `a` with no payload, and a true property of each of these names.
fn with_properties(names: impl IntoIterator<Item = u32>) -> Vec<u8> {
    let entry = |name| [&[4, 5, 0, 3], format!("{name:03}").as_bytes(), &[1]].concat();
    let entries: Vec<u8> = names.into_iter().flat_map(entry).collect();
    let length = (entries.len() as u16).to_le_bytes();
    [&(3u32 << 30).to_le_bytes()[..], b"\x01a", &length, &entries].concat()
}

#[test]
fn a_remote_publisher_may_send_256_properties_and_no_name_twice() {
    let site = capped("1MiB");
    for (producer, bad, kind, cause) in [
        (1, with_properties(0..257), "too-large", "the limit is 256"),
        (2, with_properties([7, 8, 7]), "protocol", "is given twice"),
    ] {
        let mut hand = Hand::publisher(&site, producer).0;
        hand.send(&append(1, 2, &with_properties(0..256).repeat(2)));
        while hand.receive().0 != CONFIRM {}
        hand.send(&append(2, 2, &[with_properties(0..256), bad].concat()));
        hand.expect_refusal(kind, cause);
    }
    assert_eq!(site.summary().messages, 4);
}

/// A search through the earlier names for each would take the server past its cap on time.
#[test]
fn a_line_may_repeat_its_recipients_and_name_as_many_as_fit() {
    let site = capped("1MiB");
    let post = |distinct: usize, repeats| {
        let numbers = (0..distinct).chain(std::iter::repeat_n(distinct - 1, repeats));
        let to: Vec<_> = numbers.map(|number| format!("{number:05}")).collect();
        let line = json!({"type": "a", "text": "", "delivery": {"to": to}}).to_string();
        let head = format!("POST {MESSAGES} HTTP/1.1\r\nContent-Length: {}\r\n\r\n", line.len());
        status(http(&site, &(head + &line)))
    };
    // Each takes 8 bytes of the 60 KiB.
    assert_eq!([post(7680, 400_000), post(7681, 0)], [200, 413]);
    let mut reader = site.reader(Start::Oldest);
    let Event::Message(message) = reader.next(PATIENCE).unwrap() else { panic!("no message") };
    assert!(message.delivery().recipients().eq((0..7680).map(|number| format!("{number:05}"))));
}

#[test]
fn an_http_request_at_each_limit_is_answered_and_the_next_is_not() {
    let site = capped("1MiB");
    let headers = |count| format!("GET /health HTTP/1.1\r\n{}\r\n", "A: b\r\n".repeat(count));
    let long_head = |bytes| padded("GET /health HTTP/1.1\r\nA: b", bytes - 4) + "\r\n\r\n";
    let lines = |bytes: usize| {
        let head = format!("POST {MESSAGES} HTTP/1.1\r\nContent-Length: {bytes}\r\n\r\n");
        let line = padded(r#"{"type":"a","text":""}"#, (4 << 20) - 1) + "\n";
        if bytes == 4 * line.len() { head + &line.repeat(4) } else { head }
    };
    let rows: [(&dyn Fn(usize) -> String, _, _); 3] =
        [(&headers, 100, 431), (&long_head, 64 << 10, 431), (&lines, 16 << 20, 413)];
    for (request, limit, refusal) in rows {
        let answers = [limit, limit + 1].map(|size| status(http(&site, &request(size))));
        assert_eq!(answers, [200, refusal], "{limit}");
    }
    assert_eq!(site.summary().messages, 4);
}

#[test]
fn a_datalink_frame_at_each_limit_is_answered_and_the_next_is_not() {
    let site = capped("1MiB");
    let id = |bytes| write_frame(&"s".repeat(bytes), "A", b"data");
    let payload = |bytes| write_frame("s", "A", &vec![0; bytes]);
    let pattern = |bytes| frame(&format!("MATCH {bytes}"), padded("(?x)s", bytes).as_bytes());
    let time = |micros| frame(&format!("WRITE s 1 {micros} A 1"), b"x");
    let rows: [(&dyn Fn(usize) -> Vec<u8>, _, _); 4] = [
        (&id, 63, "63"),
        (&payload, 16 << 10, "16384"),
        (&pattern, 64 << 10, "65536"),
        (&time, 253_402_300_799_999_999, "microseconds"),
    ];
    for (command, limit, cause) in rows {
        Client::connect(&site).send(&command(limit)).receive().ok();
        Client::connect(&site).send(&command(limit + 1)).receive().refused(cause);
    }
}
