//! Publishing by POST.

use ringbus::{MAX_PAYLOAD_BYTES, Start};
use serde_json::json;

use super::web::{MESSAGES, Web, column, rest};
use crate::harness::{Seen, Site, assert_says};

#[test]
fn a_body_is_stored_unaltered() {
    let web = Web::start("32MiB");
    let largest = Vec::from_iter((0..MAX_PAYLOAD_BYTES).map(|index| (index % 251) as u8));
    let bodies = [&b"\xef\xbb\xbfa=b+c%20\r\n\n\xff\0"[..], b"", &largest];
    for (body, seq) in bodies.into_iter().zip(1..) {
        let receipt = web.post("?type=caf%C3%A9+1%2B1", body).ok();
        assert_eq!((&receipt["seq"], &receipt["count"]), (&json!(seq), &json!(1)));
        assert_eq!(receipt["bookmark"], web.get(&format!("{MESSAGES}/{seq}")).ok()["bookmark"]);
        let read = web.read(Start::Last(1));
        assert!(read == [Seen::Message(seq, "café 1+1".into(), body.into())]);
    }
}

#[test]
fn properties_and_delivery_options_mean_what_they_do_for_pub() {
    let web = Web::start("1MiB");
    web.post("?type=t&prop=mag=4.6&prop=id=007&prop=n:string=1&delay=2h&ttl=30m&to=a&to=b", "x")
        .ok();
    let arguments =
        "pub t x --prop mag=4.6 --prop id=007 --prop n:string=1 --delay 2h --ttl 30m --to a --to b";
    web.printed(&Vec::from_iter(arguments.split(' ')));
    let stored = web.stored();
    assert_eq!(stored[0]["props"], json!({"mag": 4.6, "id": "007", "n": "1"}));
    assert_eq!(stored[0]["props"], stored[1]["props"]);
    assert_eq!(stored[0]["delivery"]["to"], json!(["a", "b"]));
    assert_eq!(stored[0]["delivery"], stored[1]["delivery"]);
}

#[test]
fn lines_of_json_are_stored_as_one_batch_however_they_were_saved() {
    let web = Web::start("1MiB");
    let lines = concat!(
        "\u{feff}{\"type\":\"a\",\"text\":\"one\",\"props\":{\"k\":1}}\r\n\r\n",
        "{\"gap\":{\"first\":2,\"last\":3,\"count\":2,\"reason\":\"overwritten\"}}\n",
        "{\"seq\":99,\"type\":\"b\",\"base64\":\"/wA=\"}",
    );
    let receipt = web.post("?prop=via=web", lines).ok();
    assert_eq!([&receipt["seq"], &receipt["count"], &receipt["gaps"]], [2, 2, 1]);
    let stored = json!(web.stored());
    assert_eq!(column(&stored, "props"), json!([{"k": 1, "via": "web"}, {"via": "web"}]));
    assert_eq!((&stored[0]["text"], &stored[1]["base64"]), (&json!("one"), &json!("/wA=")));
    assert_eq!(stored[0]["time"], stored[1]["time"]);
}

#[test]
fn a_refused_request_names_the_cause_and_stores_nothing() {
    let (web, good) = (Web::start("1MiB"), "{\"type\":\"a\",\"text\":\"x\"}\n");
    for (query, body, status, words) in [
        (
            "",
            format!("{good}{{\"type\":"),
            400,
            &["line 2", "invalid JSON", "nothing was stored"][..],
        ),
        ("", format!("{good}\n{}", good.replace('a', "")), 400, &["line 3", "invalid type"]),
        ("", good.repeat(50_000), 413, &["batch too large", "larger ring"]),
        ("", "hello".into(), 400, &["line 1", "?type="]),
        ("", "\n".into(), 400, &["no message"]),
        ("?type=", good.into(), 400, &["`type`", "empty"]),
        ("?type=a%0Ab", "".into(), 400, &["control character"]),
        ("?type=%FF", "".into(), 400, &["not UTF-8"]),
        ("?type=a&type=b", "".into(), 400, &["more than once"]),
        ("?type=a&synch=true", "".into(), 400, &["\"synch\"", "sync, delay"]),
        ("?type=a&sync", "".into(), 400, &["`sync`", "true or false"]),
        ("?type=a&prop=k", "".into(), 400, &["prop=k", "KEY=VALUE"]),
        ("?type=a&delay=soon", "".into(), 400, &["`delay`", "invalid duration"]),
        ("?type=a&to=", "".into(), 400, &["invalid subscriber name"]),
        ("?type=a", "x".repeat(200_000), 413, &["message too large"]),
    ] {
        web.post(query, body).refused(status, words);
    }
    web.ask("POST", MESSAGES, &[("content-encoding", "gzip")], b"")
        .refused(415, &["Content-Encoding"]);
    web.ask("POST", "/api/channels/side/messages?type=a", &[], b"").refused(404, &["no channel"]);
    assert_eq!(web.summary().messages, 0);
}

#[test]
fn a_body_that_is_cut_short_is_not_stored() {
    let web = Web::start("1MiB");
    let socket =
        web.connect(format!("POST {MESSAGES}?type=t HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf"));
    socket.shutdown(std::net::Shutdown::Write).unwrap();
    assert_says(&rest(socket), &["400", "incomplete"]);
    assert_eq!(web.post("?type=t", "whole").ok()["seq"], 1);
}

#[test]
fn sync_is_done_before_the_reply() {
    let web = Web::configured(Site::new(), "size = '1MiB'\nflush_interval = '1m'");
    for _ in 0..3 {
        let before = web.channel().status().unwrap().syncs;
        web.post("?type=t&sync=true", "x").ok();
        assert!(web.channel().status().unwrap().syncs > before);
    }
}

#[test]
fn lines_of_json_are_read_however_they_were_saved() {
    let web = Web::start("1MiB");
    let lines = "{\"type\":\"a\",\"text\":\"\u{10a}\"}\n".repeat(2);
    for form in crate::cli::saved_files::forms(&lines) {
        assert_eq!(web.post("", form).ok()["count"], 2);
    }
    assert!(web.stored().iter().all(|message| message["text"] == "\u{10a}"));
}
