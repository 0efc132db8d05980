//! The e-mail route.

use serde_json::json;

use super::{Peer, ROUTE, header_names};
use crate::cli::configured::SECRET;
use crate::harness::{Site, assert_says};

const TO: &str = "to = 'Duty <duty@example.org>'\n";
const LOGIN: &str = "user = 'bus'\npassword_file = 'password'\ntrust = 'ca.pem'\n";

/// `peer` is the server's security and password, and `security` the route's.
fn start(peer: &[&str], security: &str, route: &str, email: &str) -> (Site, Peer) {
    let mut site = Site::new();
    site.certify("localhost");
    site.write("password", format!("{SECRET}\n"));
    let peer = Peer::start(&site, &[&["smtp"], peer].concat());
    let server = format!("host = 'localhost'\nport = {}\nsecurity = '{security}'", peer.port);
    let table = format!("[routes.out.email]\n{server}\nfrom = 'bus@example.org'\n{email}");
    site.serve_file(&[], &format!("{ROUTE}{route}\n{table}"));
    (site, peer)
}

#[test]
fn no_message_can_add_a_header_a_recipient_or_a_mail() {
    let subject = format!("{TO}subject = '{{type}} #{{seq}} {{prop.place}}{{prop.none}}'");
    let (site, peer) = start(&["plain"], "plain", "workers = 1", &subject);
    let text = "Bcc: x@example.org\r\n.\r\nMAIL FROM:<x@example.org>\r\né\r\n";
    site.send_with("=?utf-8?q?=0A?=", text.as_bytes(), &[("place", "é\r\nBcc: x@example.org")]);
    site.send_with("binary", b"\xff\n.\n\0", &[]);
    site.await_settled("out", 2, 0);

    assert_eq!(peer.bodies(), [format!("{text}\r\n").as_bytes(), b"\xff\n.\n\0"]);
    let [first, second] = &peer.received()[..] else { panic!() };
    assert_eq!(
        header_names(first),
        "auto-submitted content-transfer-encoding content-type date from message-id mime-version \
         subject to"
    );
    assert_eq!(first["headers"]["subject"], "= ?utf-8?q?=0A?= #1 é  Bcc: x@example.org");
    assert_eq!((&first["to"], &first["file"]), (&json!(["duty@example.org"]), &json!(null)));
    assert!(second["file"].as_str().unwrap().ends_with("-2.bin"));
}

#[test]
fn a_batch_keeps_its_connection_through_refusals_and_each_code_decides() {
    let (site, peer) = start(&["plain"], "plain", "batch = 4\nworkers = 1", TO);
    site.send_all(&["a", "451", "554", "d"]);
    site.await_settled("out", 2, 2);
    let letters = site.letters(2);
    assert_says(&letters[0], &["451 max-tries", "as asked"]);
    assert_says(&letters[1], &["554 rejected", "as asked"]);
    assert_eq!((peer.received().len(), peer.connections()), (5, 2));
}

#[test]
fn a_refused_recipient_is_reported_and_the_others_get_the_mail() {
    let (site, peer) =
        start(&["plain"], "plain", "", "to = ['nobody@example.org', 'b@example.org']");
    site.send_all(&["a"]);
    assert_says(&site.letters(1)[0], &["rejected", "nobody@example.org", "550"]);
    assert_eq!(peer.received()[0]["to"], json!(["b@example.org"]));
}

#[test]
fn a_recipient_for_whom_there_is_no_room_is_tried_again() {
    let (site, _peer) = start(&["plain"], "plain", "", "to = 'surplus@example.org'");
    site.send_all(&["a"]);
    assert_says(&site.letters(1)[0], &["max-tries", "surplus@example.org", "552"]);
}

#[test]
fn only_a_final_answer_counts_as_delivery() {
    let (site, _peer) = start(&["plain"], "plain", "", TO);
    site.send_all(&["354"]);
    site.await_settled("out", 0, 1);
    assert_says(&site.letters(1)[0], &["max-tries", "354 out of turn"]);
}

#[test]
fn a_login_works_over_both_kinds_of_tls() {
    for security in ["starttls", "tls"] {
        let (site, _peer) = start(&[security, SECRET], security, "", &format!("{TO}{LOGIN}"));
        site.send_all(&["a"]);
        site.await_settled("out", 1, 0);
        site.assert_log_has_no_token();
    }
}

#[test]
fn a_failure_to_get_in_is_never_permanent_and_shows_no_password() {
    for (peer, security, keys, cause) in [
        (["starttls", "another"], "starttls", LOGIN, "refused the login: 535"),
        (["plain", SECRET], "starttls", LOGIN, "STARTTLS is not supported"),
        (["plain", SECRET], "plain", "", "530"),
        (["tls", SECRET], "tls", "", "certificate"),
    ] {
        let (site, peer) = start(&peer, security, "", &format!("{TO}{keys}"));
        site.send_all(&["a"]);
        let letter = site.letters(1).remove(0);
        assert_says(&letter, &["max-tries", cause]);
        assert!(!letter.contains(SECRET) && peer.received().is_empty());
        site.assert_log_has_no_token();
    }
}

#[test]
fn a_hung_mail_server_is_timed_out() {
    let (site, _peer) = start(&["plain"], "plain", "timeout = '200ms'", TO);
    site.send_all(&["hang"]);
    assert_eq!(site.letters(1), ["hang max-tries: timed out after 200ms"]);
}
