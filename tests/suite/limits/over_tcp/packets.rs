//! Limits on the size of what a client sends, in each protocol.

use serde_json::json;

use super::{MESSAGES, http, send, status};
use crate::datalink::by_hand::{Client, frame, write_frame};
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
