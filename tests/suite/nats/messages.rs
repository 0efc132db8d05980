//! What becomes of each kind of message, and where a join starts.

use std::io::Write;
use std::net::TcpStream;

use nix::sys::signal::Signal;
use std::time::Duration;

use ringbus::{ErrorKind, JoinOptions, Message, Metadata, Selection, Seq, Start, Time};
use serde_json::{Value, json};

use super::{Nats, arrivals, inspect, join, join_once, numbers, send, through};
use crate::harness::{Site, assert_refused, assert_says, wait_until};

fn content(message: Message<'_>) -> String {
    let options = message.delivery();
    format!(
        "{:?} {:?} {:?} {:?}",
        (message.type_name(), message.payload()),
        Vec::from_iter(message.properties().iter()),
        (options.delay(), options.not_before(), options.time_to_live()),
        Vec::from_iter(options.recipients()),
    )
}

fn reason(letter: Message<'_>) -> String {
    let [reason, detail] = ["dead_reason", "dead_detail"].map(|name| letter.properties().get(name));
    format!("{} {} {reason:?} {detail:?}", letter.type_name(), letter.payload().len())
}

#[test]
fn awkward_types_and_properties_survive_the_round_trip() {
    let nats = Nats::start("");
    let [near, far] = through(&nats.end("quakes"));
    let longest = "\u{2003}".repeat(85);
    let types = [".", "..", ".a..b.", "a b", "*", "a.>", "%2E", "100%", "ringbus.loss", &longest];
    let mut metadata = Metadata::new();
    metadata.set("z: \"é\"", " x\r\nNats-Rollup: all\r\n\r\n\0\u{85} ").unwrap();
    metadata.set("Nats-Expected-Stream", "Nats-Msg-Id: same").unwrap().set("empty", "").unwrap();
    metadata.set("text", "7").unwrap().set("min", i64::MIN).unwrap().set("yes", true).unwrap();
    for (name, number) in [("a", 7.0), ("b", -0.0), ("c", 1e300), ("d", 0.1 + 0.2), ("e", 5e-324)] {
        metadata.set(name, number).unwrap();
    }
    metadata.delay(Duration::from_nanos(1)).unwrap().time_to_live(Duration::MAX).unwrap();
    metadata.not_before(Time::now()).unwrap().add_recipient("Nats-Rollup").unwrap();
    for type_name in types {
        near.publisher().send_with(type_name, b"\xff\0\r\nMSG", &metadata).unwrap();
    }
    near.publisher().send("bare", b"").unwrap();

    assert_eq!(inspect(&far, "main", 11, content), inspect(&near, "main", 11, content));
    let origins = inspect(&far, "main", 11, |it| it.origin().map(|it| (it.ring, it.seq, it.time)));
    assert_eq!(
        origins,
        inspect(&near, "main", 11, |it| Some((it.bookmark().ring(), it.seq(), it.time())))
    );
}

#[test]
fn plain_clients_read_the_type_in_the_subject_and_the_payload_as_it_is() {
    let (nats, site) = (Nats::start(""), Site::start("1MiB"));
    site.realm().add_join("main", &nats.end("quakes"), &JoinOptions::new().hops(3)).unwrap();
    let mut metadata = Metadata::new();
    let sent = site.publisher().send_with("pick.CI.PAS", b"P", metadata.set("mag", 4.5).unwrap());

    let (client, sent) = (nats.client(), sent.unwrap());
    let raw = client.get(1);
    assert_eq!((&*raw.subject, &*raw.payload), ("quakes.pick.CI.PAS", &b"P"[..]));
    let (id, origin) = (format!("Nats-Msg-Id: {}-1-", sent.ring()), format!("Origin: {sent} "));
    assert_says(&raw.headers, &[&id, &origin, " 2\r", r#"Ringbus-Properties: {"mag":4.5}"#]);
    let config = &client.info()["config"];
    assert_eq!((&config["storage"], &config["max_bytes"]), (&json!("file"), &json!(1 << 30)));
}

#[test]
fn plain_messages_come_in_as_selected_and_do_not_go_back() {
    let (nats, site) = (Nats::start(""), Site::start("1MiB"));
    let (client, end) = (nats.client(), nats.end("quakes"));
    client.configure("CREATE", json!({ "subjects": ["quakes", "quakes.>", "quakesque"] }));
    let selection = Selection::all().rejecting("noise").unwrap().filtered("Net = 'CI'").unwrap();
    site.realm().add_join(&end, "main", &JoinOptions::new().selection(&selection)).unwrap();
    join(&site, "main", &end);
    for (subject, network) in [("quakesque", "CI"), ("quakes.noise", "CI"), ("quakes.pick", "NC")] {
        client.publish(subject, &[("Net", network)], b"left out");
    }
    client.publish("quakes.pick.5%", &[("Net", "CI"), ("N", "1"), ("N", "2")], b"");
    client.publish("quakes", &[("Net", "CI")], b"");

    let got = inspect(&site, "main", 2, |it| {
        format!("{} {} {}", it.origin().unwrap().seq, it.type_name(), json!(it.properties()))
    });
    assert_eq!(got, [r#"4 pick.5% {"N":"1, 2","Net":"CI"}"#, r#"5 quakes {"Net":"CI"}"#]);
    site.publisher().send("own", b"").unwrap();
    assert_eq!(client.get(6).subject, "quakes.own");
}

#[test]
fn a_message_that_comes_back_does_not_loop() {
    let nats = Nats::start("");
    let end = nats.end("quakes");
    let [near, far] = through(&end);
    join(&near, &end, "main");
    join(&far, "main", &end);
    send(&near, "n", 0..10);
    wait_until("each realm to have read all that both sent", || {
        [&near, &far].iter().all(|site| {
            let mut counts = site.realm().joins().unwrap().into_iter().map(|join| join.counts);
            counts.any(|counts| counts.carried + counts.duplicates == 20)
        })
    });
    assert_eq!([near.summary().messages, far.summary().messages], [10, 10]);
    assert_eq!(nats.client().state("messages"), 20);
}

#[test]
fn what_nats_cannot_take_is_a_dead_letter_and_a_gap() {
    for (max_msg_size, size, setting) in
        [(-1, 1 << 20, "max_payload"), (90_000, 89_950, "max_msg_size")]
    {
        let nats = Nats::start("");
        nats.client().configure("CREATE", json!({ "max_msg_size": max_msg_size }));
        let [near, far] = through(&nats.end("quakes"));
        let (mut publisher, mut metadata) = (near.publisher(), Metadata::new());
        publisher.send("n", b"before").unwrap();
        publisher.send("large", &vec![0; size]).unwrap();
        metadata.set("escaped", "\n".repeat(61_400).as_str()).unwrap();
        publisher.send_with("wordy", b"", &metadata).unwrap();
        publisher.send("n", b"after").unwrap();

        assert_eq!(arrivals(&far, 4), ["before", "gap of 1", "gap of 1", "after"]);
        let letters = inspect(&near, "dead-letters", 2, reason);
        assert_says(&letters[0], &[&format!("large {size}"), "too-large", setting]);
        assert_says(&letters[1], &["wordy", "headers take", "65535"]);
        assert_eq!(join_once(&near, |join| join.counts.carried == 2).counts.lost, 2);
    }
}

#[test]
fn a_dead_letter_that_joins_bring_back_makes_no_further_one() {
    let nats = Nats::start("");
    let [near, far] = through(&nats.end("quakes"));
    near.publisher().send("large", &vec![0; 1 << 20]).unwrap();
    assert_eq!(arrivals(&far, 1), ["gap of 1"]);

    join(&near, "dead-letters", "main");
    assert_eq!(arrivals(&far, 2), ["gap of 1", "gap of 1"]);
    let letters = near.realm().channel("dead-letters").unwrap().status().unwrap().ring.unwrap();
    assert_eq!(letters.messages, 1);
}

#[test]
fn what_a_ring_cannot_hold_is_a_dead_letter_and_a_gap() {
    let (nats, site) = (Nats::start("max_payload: 2MB"), Site::start("16MiB"));
    join(&site, &nats.end("quakes"), "main");
    let client = nats.client();
    client.publish("quakes.large", &[], &vec![0; (1 << 20) + 1]);
    client.publish(&format!("quakes.{}", "x".repeat(256)), &[], b"abc");
    client.publish("quakes.forged", &[("Ringbus-Origin", "nowhere")], b"");
    client.publish("quakes.fine", &[], b"fine");

    assert_eq!(arrivals(&site, 4), ["gap of 1", "gap of 1", "gap of 1", "fine"]);
    let letters = inspect(&site, "dead-letters", 3, reason);
    assert_says(&letters[0], &["large 0", "too-large", "1048577 bytes"]);
    assert_says(&letters[1], &["ringbus.nats 3", "malformed", "256 bytes"]);
    assert_says(&letters[2], &["forged", "Ringbus-Origin"]);
}

#[test]
fn a_message_with_unreadable_headers_is_a_dead_letter_and_a_gap() {
    let (nats, site) = (Nats::start(""), Site::start("16MiB"));
    let (client, end) = (nats.client(), nats.end("quakes"));
    client.configure("CREATE", json!({}));
    client.publish("quakes.fine", &[], b"before");
    let mut socket = TcpStream::connect(end.split('/').nth(2).unwrap()).unwrap();
    socket.write_all(b"CONNECT {\"headers\":true}\r\n").unwrap();
    for line in [&b"Place: Z\xfcrich"[..], b"no colon"] {
        let headers = [b"NATS/1.0\r\n", line, b"\r\n\r\n"].concat();
        let head = format!("HPUB quakes.odd {} {}\r\n", headers.len(), headers.len() + 3);
        socket.write_all(&[head.as_bytes(), &headers, b"abc\r\n"].concat()).unwrap();
    }
    client.get(3);
    client.publish("quakes.fine", &[], b"after");

    site.realm().add_join(&end, "main", &JoinOptions::new().start(Start::Last(10))).unwrap();
    assert_eq!(arrivals(&site, 4), ["before", "gap of 1", "gap of 1", "after"]);
    let letters = inspect(&site, "dead-letters", 2, reason);
    assert_says(&letters[0], &["odd 3", "malformed", "not UTF-8"]);
    assert_says(&letters[1], &["odd 3", "headers are malformed"]);
}

#[test]
fn clones_of_a_joined_realm_both_get_through_the_stream() {
    let nats = Nats::start("");
    let [mut near, far] = through(&nats.end("quakes"));
    send(&near, "n", 0..10);
    join_once(&near, |info| info.counts.carried == 10);
    near.stop(Signal::SIGTERM);
    let mut clone = Site::new();
    near.copy_to(&clone);
    for (site, numbers) in [(&mut near, 10..20), (&mut clone, 20..30)] {
        site.serve(&[]);
        send(site, "n", numbers);
        join_once(site, |info| info.counts.carried == 20);
    }
    assert_eq!(arrivals(&far, 30), numbers(0..30));
    assert_eq!(nats.client().state("messages"), 30);
}

#[test]
fn every_start_works_and_no_consumer_stays_behind() {
    let nats = Nats::start("");
    let (client, end, mut between) = (nats.client(), nats.end("quakes"), Time::now());
    client.configure("CREATE", json!({}));
    for number in 1..=6 {
        between = if number == 4 { Time::now() } else { between };
        client.publish("quakes.n", &[], number.to_string().as_bytes());
        client.publish("quakes.other", &[], b"other");
    }
    let starts = [
        (Start::Oldest, 1),
        (Start::At(Seq::new(3)), 2),
        (Start::Since(between), 4),
        (Start::Since(Time::now() + Duration::from_secs(3600)), 7),
        (Start::Last(2), 5),
        (Start::Last(u64::MAX), 1),
        (Start::Now, 7),
    ];
    let options = JoinOptions::new().selection(&Selection::matching("^n$").unwrap());
    let sites = starts.map(|(start, first)| {
        let site = Site::start("1MiB");
        site.realm().add_join(&end, "main", &options.clone().start(start)).unwrap();
        (site, first)
    });
    client.publish("quakes.n", &[], b"7");
    for (site, first) in sites {
        assert_eq!(arrivals(&site, 8 - first as usize), numbers(first..8));
        site.realm().remove_join(&end, "main").unwrap();
    }
    assert_eq!(client.state("consumer_count"), 0);

    let ahead = options.start(Start::At(Seq::new(99)));
    let refused = Site::start("1MiB").realm().add_join(&end, "main", &ahead);
    assert_refused(refused, ErrorKind::AheadOfRing, &["ends at 13"]);
}

#[test]
fn a_stream_that_cannot_serve_is_refused_at_once() {
    let (nats, site) = (Nats::start(""), Site::start("1MiB"));
    let (client, end, options) = (nats.client(), nats.end("quakes"), JoinOptions::new());
    client.configure("CREATE", json!({ "subjects": ["quakes.*"], "retention": "workqueue" }));
    let refused = site.realm().add_join("main", &end, &options);
    assert_refused(refused, ErrorKind::InvalidInput, &["quakes.*", "quakes.>"]);
    let refused = site.realm().add_join(&end, "main", &options);
    assert_refused(refused, ErrorKind::Unsupported, &["workqueue"]);
    assert_eq!(client.api("STREAM.NAMES", Value::Null)["total"], 1);
}
