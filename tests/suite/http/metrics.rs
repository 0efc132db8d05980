//! The metrics, as Prometheus reads them.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use ringbus::{
    ChannelOptions, Excess, JoinOptions, RingFile, Selection, Seq, Start, SubscriberOptions,
};

use super::web::Web;
use crate::datalink::by_hand::Client;
use crate::harness::{PATIENCE, Site, drain, send_numbered, wait_until};

/// Each series, without the prefix and with `'` for `"`.
fn scrape(web: &Web) -> BTreeMap<String, f64> {
    let text = web.get("/metrics").text;
    let samples = text.lines().filter(|line| !line.starts_with('#')).map(|line| {
        let (series, value) = line.strip_prefix("ringbus_").unwrap().rsplit_once(' ').unwrap();
        (series.replace('"', "'"), value.parse().unwrap())
    });
    samples.collect()
}

fn of_main(web: &Web, name: &str, labels: &str) -> f64 {
    scrape(web)[&format!("{name}{{channel='main'{labels}}}")]
}

#[test]
fn every_metric_passes_promtool_with_hostile_names_and_is_in_the_manual() {
    let web = Web::start("1MiB");
    web.realm().create_channel("side", ChannelOptions::default().with_size(1 << 20)).unwrap();
    web.realm().add_join("main", "side", &JoinOptions::new()).unwrap();
    web.channel().add_subscriber("pager", &SubscriberOptions::new()).unwrap();
    let hostile = Selection::matching("x\"} 1\nringbus_forged 1\r\x1b\\[2J\0\u{202e}\\\\").unwrap();
    let _readers = [(); 2].map(|()| web.channel().reader(hostile.clone(), Start::Now).unwrap());
    let _events = web.tail("", &[("user-agent", "\"\\n\\")]);
    send_numbered(&mut web.publisher(), 1..=5);
    let series = "join_carried_total{source='main',destination='side',run_by='local'}";
    wait_until("the join", || scrape(&web)[series] == 5.0);

    let text = web.get("/metrics").text;
    assert!(!text.contains("\nringbus_forged") && !text.contains(['\x1b', '\r', '\0', '\u{202e}']));
    let mut promtool = assert_cmd::Command::new("promtool");
    promtool.args(["check", "metrics"]).write_stdin(&*text).timeout(PATIENCE).assert().success();
    let manual = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/http.md")).unwrap();
    for help in text.lines().filter_map(|line| line.strip_prefix("# HELP ringbus_")) {
        assert!(manual.contains(&format!("`{}`", help.split(' ').next().unwrap())), "{help}");
    }
}

#[test]
fn the_figures_are_those_of_the_ring_and_its_subscribers() {
    let web = Web::start("1MiB");
    web.channel().add_subscriber("pager", &SubscriberOptions::new()).unwrap();
    send_numbered(&mut web.publisher(), 1..=100);
    let mut worker = web.channel().subscriber("pager").unwrap();
    assert_eq!(worker.take(10, PATIENCE).unwrap().len(), 10);
    worker.ack((1..=7).map(Seq::new)).unwrap();
    let ring = web.summary();
    for (name, labels, value) in [
        ("messages_total", "", 100.0),
        ("written_bytes_total", "", ring.used as f64),
        ("size_bytes", "", ring.size as f64),
        (
            "held_span_seconds",
            "",
            (ring.newest_time.unwrap() - ring.oldest_time.unwrap()).as_secs_f64(),
        ),
        ("subscriber_messages", ",subscriber='pager',state='backlog'", 90.0),
        ("subscriber_messages", ",subscriber='pager',state='in-flight'", 3.0),
        ("subscriber_done_total", ",subscriber='pager'", 7.0),
    ] {
        assert_eq!(of_main(&web, name, labels), value, "{name}");
    }
}

#[test]
fn counters_keep_what_departed_readers_missed_and_what_a_resize_dropped() {
    let web = Web::start("256KiB");
    let mut reader = web.reader(Start::Now);
    send_numbered(&mut web.publisher(), 1..=5000);
    let missed = web.summary().oldest_seq.unwrap().get() - 1;
    drain(&mut reader);
    drop(reader);
    web.tail("?from=1&count=1", &[]).seqs();
    assert_eq!(of_main(&web, "lost_messages_total", ""), 2.0 * missed as f64);
    assert_eq!(of_main(&web, "gaps_total", ",reason='overwritten'"), 2.0);

    let before = scrape(&web);
    web.realm().resize_channel("main", 64 << 10, Excess::DropOldest).unwrap();
    let after = scrape(&web);
    for (series, value) in before.iter().filter(|(series, _)| series.contains("_total")) {
        assert!(after[series] == *value || series.starts_with("syncs") && after[series] > *value);
    }
    send_numbered(&mut web.publisher(), 5001..=5001);
    assert!(
        of_main(&web, "written_bytes_total", "") > before["written_bytes_total{channel='main'}"]
    );
}

#[test]
fn a_gap_is_counted_once_whichever_way_its_reader_is_connected() {
    let datalink = "[[datalink]]\naddress = '127.0.0.1:0'\nchannel = 'main'";
    let settings = format!("size = '64KiB'\nlisten = ['127.0.0.1:0']\n{datalink}");
    let web = Web::configured(Site::new(), &settings);
    send_numbered(&mut web.publisher(), 1..=2000);
    let gaps = || of_main(&web, "gaps_total", ",reason='overwritten'");

    let remote = ringbus::connect(web.realm().server().unwrap().listening[0].to_string()).unwrap();
    let reader = remote.channel("main").unwrap().reader(Selection::all(), Start::At(Seq::FIRST));
    drain(&mut reader.unwrap());
    assert_eq!(gaps(), 1.0);
    let mut client = Client::connect(&web);
    client.ask("POSITION SET 1").refused("no longer held");
    client.stream().receive().id();
    assert_eq!(gaps(), 2.0);
}

#[test]
fn damage_is_counted_when_a_reader_meets_it() {
    let web = Web::start("64KiB");
    send_numbered(&mut web.publisher(), 1..=3);
    let ring = RingFile::open(web.ring_path()).unwrap();
    let frame = ring.frames(Start::At(Seq::new(2))).unwrap().next().unwrap();
    let file = File::options().write(true).open(web.ring_path()).unwrap();
    file.write_all_at(b"rot", frame.offset + 70).unwrap();
    assert_eq!(web.read(Start::Oldest).len(), 3);
    assert_eq!(web.tail("?follow=false", &[]).seqs(), [1, 3]);
    assert_eq!(of_main(&web, "gaps_total", ",reason='damaged'"), 2.0);
}

#[test]
fn a_loss_before_a_join_counts_against_mapped_and_http_readers_alike() {
    let (web, options) = (Web::start("1MiB"), ChannelOptions::default().with_size(64 << 10));
    let (realm, mut reader) = (web.realm(), web.reader(Start::Now));
    let small = realm.create_channel("small", options).unwrap();
    realm.add_join("small", "main", &JoinOptions::new()).unwrap();
    realm.pause_join("small", "main", true).unwrap();
    send_numbered(&mut small.publisher().unwrap(), 1..=2000);
    let held = small.status().unwrap().ring.unwrap().messages;
    realm.pause_join("small", "main", false).unwrap();
    wait_until("the join", || realm.joins().unwrap()[0].counts.carried == held);

    drain(&mut reader);
    let clients = web.channel().clients().unwrap();
    assert_eq!(clients.iter().map(|client| client.lost).sum::<u64>(), 2000 - held);
    web.tail("?follow=false", &[]).seqs();
    assert_eq!(of_main(&web, "lost_messages_total", ""), 2.0 * (2000 - held) as f64);
    assert_eq!(of_main(&web, "gaps_total", ",reason='upstream'"), 2.0);
}

#[test]
fn only_the_readers_that_lag_most_have_series() {
    let web = Web::start("1MiB");
    send_numbered(&mut web.publisher(), 1..=200);
    let channel = web.channel();
    let _readers = Vec::from_iter((1..=120).map(|seq| {
        // The first ten look alike.
        let selection = Selection::matching(&seq.max(10).to_string()).unwrap();
        channel.reader(selection, Start::At(Seq::new(seq))).unwrap()
    }));
    let lags = scrape(&web).into_iter().filter(|(series, _)| series.starts_with("reader_lag"));
    let mut lags = Vec::from_iter(lags.map(|(_, lag)| lag as u64));
    lags.sort();
    assert_eq!(lags, Vec::from_iter((92..=190).chain([200])));
}
