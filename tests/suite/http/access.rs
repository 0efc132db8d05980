//! The access rules, over HTTP.

use std::fs;
use std::process::Command;

use nix::sys::signal::Signal;
use ringbus::{JoinOptions, Start, SubscriberOptions};
use serde_json::json;

use super::web::{Answer, MAIN, MESSAGES, Web, column};
use crate::harness::{Site, assert_says};

const RULES: &str = "size = '1MiB'
[channels.side]
size = '1MiB'
[[access]]
token = 'reader-0123456789'
rights = ['read']
[[access]]
token = 'publisher-0123456789'
rights = ['publish']
[[access]]
token = 'picks-0123456789'
rights = ['read', 'publish']
channels = ['main']
types = 'pick.*'
";

fn bearer(name: &str) -> String {
    format!("Bearer {name}-0123456789")
}

fn ask(web: &Web, name: &str, method: &str, path: &str, body: &str) -> Answer {
    web.ask(method, path, &[("authorization", &bearer(name))], body.as_bytes())
}

#[test]
fn a_right_that_is_limited_shows_nothing_beyond_it() {
    let web = Web::configured(Site::new(), RULES);
    let _reader = web.reader(Start::Now);
    web.channel().add_subscriber("hidden", &SubscriberOptions::new()).unwrap();
    web.realm().add_join("side", "main", &JoinOptions::new()).unwrap();
    let lines = "{\"type\":\"pick.A\",\"text\":\"\"}\n{\"type\":\"alarm\",\"text\":\"\"}";
    ask(&web, "picks", "POST", MESSAGES, lines).refused(403, &["\"alarm\""]);
    assert_eq!(ask(&web, "publisher", "POST", MESSAGES, lines).ok()["seq"], 2);

    let get = |path: &str| ask(&web, "picks", "GET", path, "");
    assert_eq!(web.tail("?follow=false", &[("authorization", &bearer("picks"))]).seqs(), [1]);
    get(&format!("{MESSAGES}/2")).refused(403, &["no right to read"]);
    assert_eq!(column(&get(&format!("{MAIN}/types")).ok(), "type"), json!(["pick.A"]));
    assert_eq!(column(&get("/api/channels").ok(), "channel"), json!(["main"]));
    assert_eq!(get("/api/joins").ok(), json!([]));
    let (limited, full) = (get("/metrics").text, ask(&web, "reader", "GET", "/metrics", "").text);
    assert_says(&limited, &["ringbus_channel_metrics_complete{channel=\"main\"} 1"]);
    for word in ["side", "hidden", "reader_lag", "join_"] {
        assert!(full.contains(word) && !limited.contains(word), "{word}");
    }
}

#[test]
fn health_tells_a_stranger_no_more_than_its_status() {
    let web = Web::configured(Site::new(), RULES);
    assert_eq!(web.get("/health").ok(), json!({"healthy": true}));
    web.get("/metrics").refused(401, &[]);
    fs::remove_file(web.dir().join("side.ring")).unwrap();
    let answer = web.get("/health");
    assert_eq!((answer.status, answer.json()), (503, json!({"healthy": false})));
    let problems =
        |name| column(&ask(&web, name, "GET", "/health", "").json()["problems"], "channel");
    assert_eq!([problems("picks"), problems("reader")], [json!([]), json!(["side"])]);
}

#[test]
fn a_token_counts_only_as_a_bearer_and_is_never_repeated() {
    let web = Web::configured(Site::new(), RULES);
    let with = |value| web.ask("GET", MAIN, &[("authorization", value)], b"");
    with("bearer  reader-0123456789").ok();
    for answer in [
        with("reader-0123456789"),
        with("Basic reader-0123456789"),
        web.get(&format!("{MAIN}?token=reader-0123456789")),
    ] {
        answer.refused(401, &[]);
        assert!(!answer.text.contains("0123456789"));
    }
}

#[test]
fn new_rules_end_a_stream() {
    let web = Web::configured(Site::new(), RULES);
    let mut events = web.tail("", &[("authorization", &bearer("reader"))]);
    fs::write(web.path("ringbus.toml"), RULES.replace("reader-", "other-")).unwrap();
    web.process().signal(Signal::SIGHUP);
    let [event] = &Vec::from_iter(events.named())[..] else { panic!("one is expected") };
    assert_eq!(event.name, "error");
    assert_says(&event.data.to_string(), &["reloaded"]);
    ask(&web, "reader", "GET", MAIN, "").refused(401, &[]);
}

#[test]
fn curl_publishes_and_reads_over_tls() {
    let site = Site::new();
    let issued = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    fs::write(site.path("server.pem"), issued.cert.pem()).unwrap();
    fs::write(site.path("server.key"), issued.signing_key.serialize_pem()).unwrap();
    let web = Web::configured(
        site,
        "size = '1MiB'\n[tls]\ncertificate = 'server.pem'\nkey = 'server.key'",
    );
    let curl = |query: &str, more: &[&str]| {
        let mut curl = Command::new("curl");
        curl.args(["-sS", "--noproxy", "*", "--cacert"]).arg(web.path("server.pem")).args(more);
        curl.args(["--connect-to", &format!("::{}", web.address)]);
        let output = curl.arg(format!("https://localhost{MESSAGES}?{query}")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    assert_says(&curl("type=t", &["-d", "hello"]), &["\"seq\":1"]);
    assert_says(&curl("follow=false", &[]), &["\"text\":\"hello\"", "event: end"]);
}
