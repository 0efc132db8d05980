//! The tail as server-sent events.

use nix::sys::signal::Signal;
use ringbus::{Batch, ChannelOptions, Excess, Metadata, Role};
use serde_json::json;

use super::web::{MESSAGES, Web, rest};
use crate::harness::{assert_says, send_numbered, wait_until};

#[test]
fn each_event_is_a_line_of_jsonl_under_its_bookmark() {
    let web = Web::start("1MiB");
    let (mut events, mut publisher) = (web.tail("", &[]), web.publisher());
    for payload in
        [&b"plain"[..], b"\n\nevent: gap\r\ndata: {}\n\n", b"\xff\0", "\u{2028}".as_bytes()]
    {
        let bookmark = publisher.send("id: \"x\"", payload).unwrap();
        let event = events.named().next().unwrap();
        assert_eq!((&*event.name, event.id), ("message", bookmark.to_string()));
        assert_eq!(Some(event.data), web.stored().pop());
    }
}

#[test]
fn the_query_selects_and_bounds_the_stream() {
    let web = Web::start("1MiB");
    let mut publisher = web.publisher();
    let bookmarks = Vec::from_iter((1..=6).map(|seq| {
        let type_name = ["even", "odd"][seq as usize % 2];
        publisher.send_with(type_name, b"", Metadata::new().set("n", seq).unwrap()).unwrap()
    }));
    for (query, seqs) in [
        ("match=&reject=&filter=&from=&last=&count=", &[1, 2, 3, 4, 5, 6][..]),
        ("match=odd", &[1, 3, 5]),
        ("reject=odd&filter=n+%3E+2", &[4, 6]),
        ("from=5", &[5, 6]),
        ("from=now", &[]),
        ("from=1h+ago&count=2", &[1, 2]),
        (&format!("from={}", bookmarks[2]), &[4, 5, 6]),
        ("match=odd&last=2", &[3, 5]),
        ("count=0", &[]),
    ] {
        assert_eq!(web.tail(&format!("?follow=false&{query}"), &[]).seqs(), seqs, "{query}");
    }
    let end = web.tail("?from=oldest&count=4", &[]).last().unwrap();
    assert_eq!((&*end.name, end.data), ("end", json!({"bookmark": bookmarks[3]})));
}

#[test]
fn a_client_resumes_exactly_across_a_crash_even_before_its_first_message() {
    let mut web = Web::start("1MiB");
    send_numbered(&mut web.publisher(), 1..=2);
    let opening = web.tail("", &[]).next().unwrap();
    assert_eq!(opening.name, "");
    send_numbered(&mut web.publisher(), 3..=4);
    web.stop(Signal::SIGKILL);
    let listener = format!("--http={}", web.address);
    web.serve(&[&listener]);
    assert_eq!(web.tail("?from=oldest&count=2", &[("last-event-id", &opening.id)]).seqs(), [3, 4]);
}

#[test]
fn progress_is_told_while_nothing_is_selected() {
    let web = Web::start("1MiB");
    let mut events = web.tail("?match=rare", &[]);
    let passed = send_numbered(&mut web.publisher(), 1..=100).to_string();
    assert_eq!(events.find(|event| event.id == passed).unwrap().name, "");
}

#[test]
fn a_place_that_cannot_be_resumed_is_refused() {
    let web = Web::start("64KiB");
    let resume = |id| web.ask("GET", MESSAGES, &[("last-event-id", id)], b"");
    resume("17").refused(400, &["Last-Event-ID", "invalid bookmark"]);
    resume("5f0c9a31d2e47b68-42-1").refused(409, &["another ring"]);
    web.get(&format!("{MESSAGES}?from=9")).refused(409, &["ahead"]);
    web.get(&format!("{MESSAGES}?from=1&last=1")).refused(400, &["not both"]);
    web.get(&format!("{MESSAGES}?from=02/03/2027")).refused(400, &["ambiguous"]);
}

#[test]
fn a_slow_client_costs_little_memory_and_gets_a_gap_for_exactly_what_it_missed() {
    const ROUNDS: u64 = 1000;

    let (web, mut batch) = (Web::start("1MiB"), Batch::new());
    let (mut events, mut publisher) = (web.tail("", &[]), web.publisher());
    (0..8).for_each(|_| batch.push("t", &[b'x'; 8000]).unwrap());
    let before = web.process().memory_kib();
    for _ in 0..ROUNDS {
        publisher.send_batch(&batch).unwrap();
    }
    assert!(web.process().memory_kib() < before + 16_000);
    let (mut next, mut lost) = (1, 0);
    while next <= 8 * ROUNDS {
        let event = events.named().next().unwrap();
        let (first, count) = match &event.data["gap"] {
            gap if event.name == "gap" => (&gap["first"], gap["count"].as_u64().unwrap()),
            _ => (&event.data["seq"], 1),
        };
        assert_eq!(first, next);
        lost += if event.name == "gap" { count } else { 0 };
        next += count;
        assert_eq!(event.id.parse::<ringbus::Bookmark>().unwrap().seq().get(), next - 1);
    }
    assert!(lost > 0);
    assert_eq!(web.channel().clients().unwrap()[1].lost, lost);
}

#[test]
fn a_client_is_listed_until_it_hangs_up() {
    let web = Web::start("64KiB");
    let events = web.tail("?match=pick", &[("user-agent", "watcher/1")]);
    let [client] = &web.channel().clients().unwrap()[..] else { panic!("one is expected") };
    assert_eq!(
        (client.role, &*client.program, &*client.selection),
        (Role::Reader, "HTTP watcher/1", "pick")
    );
    drop(events);
    wait_until("the reader to go", || web.channel().clients().unwrap().is_empty());
}

#[test]
fn a_stream_goes_on_through_a_resize() {
    let web = Web::start("64KiB");
    let events = web.tail("?count=20", &[]);
    send_numbered(&mut web.publisher(), 1..=10);
    web.realm().resize_channel("main", 1 << 20, Excess::Refuse).unwrap();
    send_numbered(&mut web.publisher(), 11..=20);
    assert_eq!(events.seqs(), Vec::from_iter(1..=20));
}

#[test]
fn the_deletion_of_its_channel_ends_a_stream_with_an_error() {
    let web = Web::start("64KiB");
    web.realm().create_channel("side", ChannelOptions::default().with_size(64 << 10)).unwrap();
    let socket = web.connect("GET /api/channels/side/messages HTTP/1.0\r\n\r\n");
    socket.peek(&mut [0]).unwrap();
    web.realm().delete_channel("side").unwrap();
    assert_says(&rest(socket), &["event: error\ndata: {\"error\":", "deleted"]);
}
