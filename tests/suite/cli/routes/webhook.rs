//! The webhook route.

use serde_json::json;

use super::{Peer, ROUTE, header_names};
use crate::cli::configured::SECRET;
use crate::harness::{Site, assert_says};

fn start(settings: &str) -> (Site, Peer) {
    let mut site = Site::new();
    let peer = Peer::start(&site, &["http", "plain"]);
    let url = format!("http://user:{SECRET}@127.0.0.1:{}/{SECRET}", peer.port);
    site.serve_file(&[], &format!("{ROUTE}webhook.url = '{url}'\n{settings}"));
    (site, peer)
}

#[test]
fn no_message_can_add_or_break_a_header() {
    let (site, peer) = start("");
    let (name, trick) = (" é: 100%41+ ", "a\r\nX-Evil: 1\r\n\r\n\0");
    let payload = b"\xff\r\n\r\nPOST /again HTTP/1.1\r\n\r\n";
    site.send_with(name, payload, &[(name, trick)]);
    site.await_settled("out", 1, 0);

    assert_eq!(peer.bodies(), [payload]);
    let request = &peer.received()[0];
    assert_eq!(
        header_names(request),
        "accept authorization content-length content-type host idempotency-key ringbus-channel \
         ringbus-id ringbus-props ringbus-seq ringbus-subscriber ringbus-time ringbus-tries \
         ringbus-type user-agent"
    );
    assert_eq!(request["headers"]["ringbus-type"], name);
    assert_eq!(request["headers"]["ringbus-props"], json!({ name: trick }).to_string());
    let ring = site.reader(ringbus::Start::Now).bookmark().ring();
    assert_eq!(request["headers"]["idempotency-key"], format!("\"{ring}-1\""));
}

#[test]
fn the_status_decides_and_no_secret_is_shown() {
    let (site, peer) = start("");
    site.send_all(&["201", "307", "404", "408", "425", "429", "503"]);
    site.await_settled("out", 1, 6);
    let letters = site.letters(6);
    assert_eq!(letters[0], "307 rejected: the webhook answered 307 Temporary Redirect");
    assert_says(&letters[1], &["404 rejected"]);
    letters[2..].iter().for_each(|letter| assert_says(letter, &["max-tries"]));
    assert_eq!(peer.received().len(), 3 + 2 * 4);
    site.assert_log_has_no_token();
    assert!(!site.log().contains("Basic"), "{}", site.log());
}

#[test]
fn a_batch_is_gathered_and_goes_out_in_order_over_one_connection() {
    let (site, peer) = start("batch = 4\nbatch_wait = '1h'");
    let payloads = ["a", "404", "c", "d"];
    for (sent, payload) in (1..).zip(payloads) {
        site.send_all(&[payload]);
        crate::harness::wait_until("a take", || sent == 4 || site.route("out").in_flight == sent);
    }
    site.await_settled("out", 3, 1);
    assert_eq!(peer.bodies(), payloads.map(str::as_bytes));
    assert_eq!(peer.connections(), 1);
}

#[test]
fn hung_requests_cost_the_rest_of_their_batch_no_try() {
    let (site, peer) = start("batch = 3\nworkers = 1\ntimeout = '1s'");
    site.send_all(&["hang", "hang", "c"]);
    site.await_settled("out", 1, 2);
    let mut received = peer.received().into_iter();
    let last = received.find(|it| it["headers"]["ringbus-seq"] == "3").unwrap();
    assert_eq!(last["headers"]["ringbus-tries"], "1");
    assert_eq!(site.letters(2), ["hang max-tries: timed out after 1s"; 2]);
}

#[test]
fn https_needs_a_trusted_certificate_and_carries_the_token() {
    let mut site = Site::new();
    site.certify("localhost");
    site.write("token", format!("\u{feff}{SECRET}\r\n"));
    let peer = Peer::start(&site, &["http", "tls"]);
    let hook = format!("url = 'https://localhost:{}'\ntoken_file = 'token'\n", peer.port);
    let trusting = format!("[routes.trusting.webhook]\n{hook}trust = 'ca.pem'");
    site.serve_file(&[], &format!("{ROUTE}[routes.out.webhook]\n{hook}{trusting}"));
    site.send_all(&["a"]);
    site.await_settled("trusting", 1, 0);
    assert_says(&site.letters(1)[0], &["max-tries", "certificate"]);
    let [request] = &peer.received()[..] else { panic!("{:?}", peer.received()) };
    assert_eq!(request["headers"]["authorization"], format!("Bearer {SECRET}"));
    site.assert_log_has_no_token();
}
