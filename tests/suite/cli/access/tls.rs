//! TLS between real clients and a real server.

use std::fs;

use ringbus::{Backlog, Connector, ErrorKind, Selection, Start};

use crate::cli::configured::{LOOPBACK, TLS};
use crate::cli::{Ran, feed, numbered_lines, run};
use crate::harness::{PATIENCE, Seen, Site, assert_refused, wait_for};

fn secured(size: &str) -> (Site, String) {
    let mut site = Site::new();
    site.certify("localhost");
    site.serve_file(&[], &format!("{}{TLS}", LOOPBACK.replace("4MiB", size)));
    let url = format!("ringbus+tls://localhost:{}", site.port());
    (site, url)
}

#[test]
fn lines_go_in_and_come_out_in_bulk() {
    let (site, url) = secured("16MiB");
    let lines = numbered_lines(1..=50_000);
    feed(&site, &["pub", "t", "--server", &url, "--tls-ca=ca.pem"], &lines).ok();
    // Without `--tls-ca` the system's authorities count.
    let mut tail = site.command(&["tail", "--no-follow", "--format=raw", "--server", &url]);
    tail.env("SSL_CERT_FILE", "ca.pem");
    assert!(Ran::new(tail, b"").ok().text() == lines);
}

#[test]
fn a_live_reader_gets_large_and_small_messages_of_a_background_publisher() {
    let (site, url) = secured("32MiB");
    let channel =
        Connector::new().trust(site.path("ca.pem")).connect(url).unwrap().channel("main").unwrap();
    let mut reader = channel.reader(Selection::all(), Start::Now).unwrap();
    let mut publisher = channel.background_publisher(Backlog::default()).unwrap();
    let payload =
        |seq: u64| vec![seq as u8; if seq.is_multiple_of(20) { 1 << 20 } else { seq as usize }];
    for seq in 1..=300 {
        publisher.send("t", &payload(seq)).unwrap();
    }
    for seq in 1..=300 {
        assert!(
            Seen::next(&mut reader, PATIENCE) == Some(Seen::Message(seq, "t".into(), payload(seq)))
        );
    }
}

#[test]
fn a_wrong_authority_or_name_is_refused_and_so_is_a_server_without_tls() {
    let ((site, url), other) = (secured("1MiB"), Site::configured(LOOPBACK));
    other.certify("localhost");
    let stat = |site, server: &str| run(site, &["stat", "--tls-ca=ca.pem", "--server", server]);
    stat(&site, &url).ok();
    stat(&other, &url).ends(1, "not from an authority that this client trusts");
    stat(&site, &site.address()).ends(1, "not valid for name");
    stat(&other, &other.address()).ends(1, "does not offer TLS");
    run(&site, &["stat", "--tls-ca=server.key", "--server", &url]).ends(2, "no certificate");
}

#[test]
fn a_reload_takes_up_a_new_certificate() {
    let (site, url) = secured("1MiB");
    let connect = || Connector::new().trust(site.path("ca.pem")).connect(&url);
    let channel = connect().unwrap().channel("main").unwrap();
    let mut reader = channel.reader(Selection::all(), Start::Now).unwrap();
    let text = fs::read_to_string(site.path("ringbus.toml")).unwrap();
    assert!(!site.reload(&text).contains("checked again"));

    site.certify("localhost");
    assert_refused(connect(), ErrorKind::Denied, &["authority"]);
    site.reload(&text);
    connect().unwrap();
    let refusal = wait_for("the reader to be refused", || reader.next(PATIENCE).err());
    assert_eq!(refusal.kind(), ErrorKind::Denied);
}
