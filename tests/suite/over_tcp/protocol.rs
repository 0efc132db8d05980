//! The protocol as docs/protocol.md gives it, and packets that break it.

use std::net::TcpStream;

use ringbus::{Batch, Event, MAX_PAYLOAD_BYTES, Metadata, Start, Wait};
use serde_json::{Value, json};

use super::by_hand::*;
use crate::harness::{Seen, Site, numbered, send_numbered};

#[test]
fn the_documented_example_is_stored_and_confirmed() {
    let manual = include_str!("../../../docs/protocol.md");
    let example = manual.split("```hex\n").nth(1).unwrap().split("```").next().unwrap();
    let digits = example.lines().flat_map(|line| line.split("  ").next().unwrap().split(' '));
    let bytes = Vec::from_iter(digits.map(|pair| u8::from_str_radix(pair, 16).unwrap()));
    let site = Site::start("64KiB");
    let (mut hand, _) = Hand::publisher(&site, 7);
    hand.send(&bytes);
    assert_eq!(hand.expect_words(CONFIRM)[..2], [1, 2]);
    let message = |seq, payload: &str| Seen::Message(seq, "pick".into(), payload.into());
    assert_eq!(site.read(Start::Oldest), [message(1, "P"), message(2, "S")]);
}

#[test]
fn a_publisher_by_hand_is_confirmed_synced_and_remembered() {
    let mut site = Site::start("64KiB");
    let (mut first, reply) = Hand::publisher(&site, 7);
    let (ring, empty) = (site.summary().ring_id.to_string(), &reply["end"]);
    assert_eq!((empty, &reply["stored"]), (&json!(format!("{ring}-0-0")), &Value::Null));
    assert_eq!(reply["max_batch_bytes"], site.summary().max_batch_bytes);

    // One string property, `k` = `v`, and no payload.
    let described = [0, 0, 0, 0xc0, 1, b'a', 6, 0, 1, 3, 0, 1, b'k', b'v'];
    first.send(&append(1, 1, &described).repeat(2));
    let [number, seq, time] = first.expect_words(CONFIRM);
    assert_eq!(([number, seq], first.expect_words(CONFIRM)), ([1, 1], [1, 1, time]));
    first.send(&packet(SYNC, &words(&[5, u64::from_str_radix(&ring, 16).unwrap(), 1])));
    assert_eq!(first.expect_words(PROGRESS), [5, 1, time]);
    let mut reader = site.reader(Start::Oldest);
    let Event::Message(message) = reader.next(Wait::No).unwrap() else { panic!("no message") };
    assert_eq!(message.properties().get("k"), Some("v".into()));

    let stored = json!({"number": 1, "end": format!("{ring}-1-{time}")});
    assert_eq!(Hand::publisher(&site, 7).1["stored"], stored);
    first.send(&append(2, 1, &record("late", b"")));
    first.expect_refusal("no-server", "newer connection");
    site.crash();
    let again = json!({"do": "publish", "channel": "main", "producer": 7, "in_doubt_after": empty});
    assert_eq!(Hand::ask(&site, again).1["stored"], stored);
    assert_eq!(site.summary().messages, 1);
}

#[test]
fn a_reader_by_hand_gets_gaps_frames_and_answers_to_its_polls() {
    let site = Site::start("64KiB");
    let mut publisher = site.publisher();
    send_numbered(&mut publisher, 1..=1000);
    let [pick, wave] = ["pick", "wave"].map(|name| publisher.send(name, b"P").unwrap());
    let request = |start, limit: Value| {
        let selection = json!({"match": "^(pick|wave)", "reject": "wave"});
        json!({"do": "read", "channel": "main", "selection": selection, "start": start, "limit": limit})
    };
    let frame =
        [words(&[1001, pick.time().unwrap().nanos()]), body(1, &record("pick", b"P"))].concat();

    let (mut hand, start) = Hand::ask(&site, request(json!({"at": 1}), Value::Null));
    assert_eq!(start, format!("{}-0-0", pick.ring()));
    assert_eq!(hand.expect_words(GAP), [1, site.summary().oldest_seq.unwrap().get() - 1, 0]);
    assert_eq!(hand.expect(FRAME), frame);
    hand.send(&packet(POLL, &words(&[9])));
    let answer =
        std::iter::repeat_with(|| hand.expect_words(PROGRESS)).find(|[poll, ..]| *poll > 0);
    assert_eq!(answer, Some([9, 1002, wave.time().unwrap().nanos()]));

    for start in [json!("oldest"), json!({"last": 1}), json!({"since": pick.time()})] {
        let (mut hand, _) = Hand::ask(&site, request(start, json!(1)));
        assert_eq!(hand.expect(FRAME), frame);
        hand.expect_end();
    }
}

#[test]
fn a_bad_packet_is_refused_after_the_good_ones_are_confirmed() {
    let site = Site::start("16MiB");
    let good = record("a", b"");
    let mut flipped = append(2, 1, &record("a", b"x"));
    *flipped.last_mut().unwrap() ^= 1;
    let wordy = [&[0, 0, 0, 0xc0, 1, b'a', 1, 0xf0][..], &[0; 0xf001]].concat();
    let cases = [
        (append(2, 1, &wordy), "too-large", "metadata is 61441 bytes"),
        (flipped, "protocol", "malformed"),
        (packet(APPEND, b"short"), "protocol", "malformed"),
        (append(2, 0, &good), "protocol", "malformed"),
        (append(2, 2, &good), "protocol", "1 records, and says 2"),
        (append(2, 1, &[1, 0, 0, 0, b'x']), "protocol", "0 records"),
        (append(2, 1, &record("a", b"cut")[..7]), "protocol", "0 records"),
        (append(2, 1, &record("a\n", b"")), "invalid-input", "control"),
        (append(2, 1, &record("a", &vec![0; MAX_PAYLOAD_BYTES + 1])), "too-large", "1048576"),
        (packet(GAP, &words(&[1, 1, 0])), "protocol", "may not send"),
        (packet(REQUEST, b"{}"), "protocol", "unexpected"),
        (packet(99, b""), "protocol", "99 is no known tag"),
        (vec![0xff, 0xff, 0xff, 0xff, APPEND], "too-large", "4294967295"),
    ];
    for ((bad, kind, cause), seq) in cases.into_iter().zip(1..) {
        let (mut hand, _) = Hand::publisher(&site, seq);
        hand.send(&[append(1, 1, &good), bad, append(3, 1, &good)].concat());
        assert_eq!(hand.expect_words(CONFIRM)[..2], [1, seq]);
        hand.expect_refusal(kind, cause);
        assert_eq!(site.summary().messages, seq);
    }
    for (bad, kind, cause) in [
        (append(1, 1, &good), "protocol", "nothing but polls"),
        (packet(POLL, &[0; 65]), "too-large", "64"),
    ] {
        let (mut hand, _) = Hand::reader(&site, json!("now"));
        hand.send(&bad);
        hand.expect_refusal(kind, cause);
    }
}

#[test]
fn half_sent_packets_store_nothing_time_out_and_cost_others_nothing() {
    let site = Site::start("64KiB");
    let whole = append(1, 1, &record("a", b"half"));
    let begin = |length: usize| {
        let (mut hand, _) = Hand::publisher(&site, length as u64);
        hand.send(&whole[..length]);
        hand
    };
    (1..whole.len()).for_each(|length| drop(begin(length)));
    let mut stalled = Vec::from_iter((1..whole.len()).map(begin));
    send_numbered(&mut site.publisher(), 1..=100);
    assert_eq!(site.read(Start::Oldest), numbered(1..=100));
    // A reader's heartbeats must not put its deadline off.
    let request = json!({"do": "read", "channel": "main", "selection": {}, "start": "now"});
    stalled.push(Hand::ask(&site, request).0);
    stalled.last_mut().unwrap().send(&[8, 0]);
    stalled.into_iter().for_each(|hand| hand.expect_refusal("timed-out", "stalled"));
}

#[test]
fn a_token_that_is_no_string_is_refused_and_not_repeated() {
    let site = Site::start("64KiB");
    let mut hand = Hand(TcpStream::connect(site.tcp_address()).unwrap());
    let opening = br#"{"token": 4711471147114711, "request": {"do": "hello"}}"#;
    hand.send(&[b"ringbus\x01", &packet(REQUEST, opening)[..]].concat());
    let refusal = String::from_utf8(hand.expect(REFUSAL)).unwrap();
    assert!(refusal.contains("must be a string") && !refusal.contains("4711"), "{refusal}");
}

#[test]
fn a_costly_filter_is_interrupted_within_a_frame_and_holds_up_nobody() {
    let mut site = Site::new();
    site.serve(&["--size", "32MiB", "--workers", "1"]);
    let (mut batch, mut metadata) = (Batch::new(), Metadata::new());
    metadata.set("s", "x".repeat(1000).as_str()).unwrap();
    (0..3000).for_each(|_| batch.push_with("a", b"", &metadata).unwrap());
    site.publisher().send_batch(&batch).unwrap();
    let selection = json!({"filter": vec!["s LIKE '%x_y%'"; 2000].join(" OR ")});

    let read = json!({
        "do": "read", "channel": "main", "selection": selection, "start": "oldest", "heartbeat_ms": 100
    });
    let (mut reader, _) = Hand::ask(&site, read);
    assert!(reader.expect_words(PROGRESS)[1] < 3000);
    let types = json!({"do": "types", "channel": "main", "selection": selection});
    assert_eq!(Hand::ask(&site, types).1, json!({"items": [], "last": false}));
    send_numbered(&mut site.publisher(), 3001..=3100);
    assert!(reader.expect_words(PROGRESS)[1] < 3000);
}
