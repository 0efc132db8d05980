//! Health, and the reports as JSON.

use std::fs;

use ringbus::{Batch, ChannelOptions, JoinOptions, Start, SubscriberOptions, WhenFull};
use serde_json::json;

use super::web::{MAIN, MESSAGES, Web, column};
use crate::harness::{PATIENCE, Site, drain, send_numbered, wait_until};

#[test]
fn each_report_is_what_the_command_line_prints() {
    let web = Web::configured(Site::new(), "size = '1MiB'\nlisten = ['127.0.0.1:0']");
    let realm = web.realm();
    let own_address = realm.server().unwrap().listening[0].to_string();
    realm.create_channel("side", ChannelOptions::default().with_size(1 << 20)).unwrap();
    realm.add_join("side", "main", &JoinOptions::new()).unwrap();
    realm.mount("self", &own_address, &Default::default()).unwrap();
    let mut publisher = web.publisher();
    send_numbered(&mut publisher, 1..=3);
    web.channel().add_subscriber("pager", &SubscriberOptions::new()).unwrap();
    for (path, command) in [
        ("/api/channels", "channel list"),
        ("/api/channels/main/types", "types"),
        ("/api/channels/main/clients", "clients"),
        ("/api/channels/main/subscribers", "subscriber list"),
        ("/api/joins", "join list"),
        ("/api/mounts", "mount list"),
    ] {
        let arguments = Vec::from_iter(command.split(' ').chain(["--json"]));
        // The join may still be starting, and a flush may come between the two.
        wait_until(path, || {
            let printed = web.printed(&arguments);
            !printed.is_empty() && web.get(path).ok() == json!(printed)
        });
    }
    wait_until("stat", || web.get(MAIN).ok() == web.printed(&["stat", "--json"])[0]);
}

#[test]
fn types_are_selected_and_limited_across_pages() {
    let (web, mut batch) = (Web::start("4MiB"), Batch::new());
    assert_eq!(web.get(&format!("{MAIN}/types")).ok(), json!([]));
    let names = Vec::from_iter((0..5000).map(|index| format!("t{index:04}")));
    names.iter().for_each(|name| batch.push(name, b"").unwrap());
    web.publisher().send_batch(&batch).unwrap();
    let types = |query: &str| column(&web.get(&format!("{MAIN}/types?{query}")).ok(), "type");
    assert_eq!(types("match=&reject=&limit="), json!(names));
    assert_eq!(types("limit=2500"), json!(names[..2500]));
    assert_eq!(types("limit=0"), json!([]));
    assert_eq!(types("match=t499&reject=%5B0-7%5D$"), json!(["t4998", "t4999"]));
}

#[test]
fn a_reader_shows_its_headroom_until_it_is_lapped() {
    let web = Web::start("1MiB");
    let (mut publisher, mut reader) = (web.publisher(), web.reader(Start::Now));
    let place = || {
        let readers = web.get(&format!("{MAIN}/readers")).ok();
        assert_eq!(column(&readers, "role"), json!(["reader"]));
        (readers[0]["headroom"].as_f64().unwrap(), readers[0]["time"].clone())
    };
    assert_eq!(place(), (1.0, json!(null)));
    let time = json!(send_numbered(&mut publisher, 1..=10).time());
    drain(&mut reader);
    assert_eq!(place(), (1.0, time.clone()));
    // Each takes 128 bytes.
    send_numbered(&mut publisher, 11..=10 + 2048);
    assert_eq!(place(), (0.75, time));
    send_numbered(&mut publisher, 11 + 2048..=9000);
    assert_eq!(place(), (0.0, json!(null)));
}

#[test]
fn a_subscriber_stands_before_the_oldest_message_that_it_needs() {
    let web = Web::start("64KiB");
    for (name, when_full, headroom) in
        [("laps", WhenFull::Overwrite, 0.875), ("waits", WhenFull::Wait, 0.75)]
    {
        let options = ChannelOptions::default().with_size(1 << 20).with_when_full(when_full);
        let channel = web.realm().create_channel(name, options).unwrap();
        channel.add_subscriber("pager", &SubscriberOptions::new()).unwrap();
        let place = || web.get(&format!("/api/channels/{name}/readers")).ok()[0].take();
        assert_eq!((&place()["subscriber"], &place()["headroom"]), (&json!("pager"), &json!(1.0)));
        // Each takes 128 bytes.
        send_numbered(&mut channel.publisher().unwrap(), 1..=2048);
        let mut worker = channel.subscriber("pager").unwrap();
        for _ in 0..2 {
            assert_eq!(worker.take(512, PATIENCE).unwrap().len(), 512);
        }
        assert_eq!(place()["headroom"], headroom);
        assert_eq!(place()["holds_ring"], when_full == WhenFull::Wait);
        let labels = format!("channel=\"{name}\",subscriber=\"pager\"");
        let series = format!("ringbus_subscriber_headroom_ratio{{{labels}}} {headroom}\n");
        assert!(web.get("/metrics").text.contains(&series));
    }
}

#[test]
fn the_reader_of_a_join_is_listed_as_one() {
    let web = Web::start("64KiB");
    web.realm().create_channel("side", ChannelOptions::default().with_size(1 << 20)).unwrap();
    web.realm().add_join("main", "side", &JoinOptions::new()).unwrap();
    wait_until("the join's reader", || {
        column(&web.get(&format!("{MAIN}/readers")).ok(), "program") == json!(["ringbus join"])
    });
}

#[test]
fn a_message_is_fetched_by_its_number_or_said_to_be_gone() {
    let web = Web::start("64KiB");
    send_numbered(&mut web.publisher(), 1..=2000);
    let fetch = |seq: &str| web.get(&format!("{MESSAGES}/{seq}"));
    let (stored, oldest) = (web.stored(), web.summary().oldest_seq.unwrap());
    assert_eq!(fetch(&oldest.to_string()).ok(), stored[0]);
    assert_eq!(fetch("2000").ok(), stored[stored.len() - 1]);
    fetch("1").refused(410, &["overwritten"]);
    for missing in ["0", "2001", "9999", "18446744073709551615"] {
        fetch(missing).refused(404, &["no message", missing]);
    }
    fetch("last").refused(400, &["whole number"]);
}

#[test]
fn a_wrong_request_is_refused_in_json() {
    let web = Web::start("64KiB");
    web.get("/api").refused(404, &["no such path"]);
    web.get("/api/channels/side").refused(404, &["no channel \"side\""]);
    web.get("/api/channels/..%2Fmain").refused(400, &["invalid channel name"]);
    web.get("/api/channels/%FF").refused(400, &["UTF-8"]);
    web.get("/api/channels/main/types?match=(").refused(400, &["invalid regex"]);
    web.get("/api/channels/main/types?limit=-1").refused(400, &["`limit`"]);
    for path in ["/health", "/metrics", "/api/channels", MAIN, "/api/joins", MESSAGES] {
        web.get(&format!("{path}?colour=red")).refused(400, &["unknown query key \"colour\""]);
    }
    let answer = web.ask("DELETE", MAIN, &[], b"");
    answer.refused(405, &["DELETE"]);
    assert_eq!(answer.headers["allow"], "GET,HEAD");
}

#[test]
fn health_fails_once_a_ring_is_gone() {
    let web = Web::start("64KiB");
    assert_eq!(web.get("/health").ok(), json!({"healthy": true, "problems": []}));
    fs::remove_file(web.ring_path()).unwrap();
    let answer = web.get("/health");
    assert_eq!((answer.status, &answer.json()["problems"][0]["channel"]), (503, &json!("main")));
    assert!(web.get("/metrics").text.contains("ringbus_channel_healthy{channel=\"main\"} 0"));
}
