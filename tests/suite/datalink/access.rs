//! The access rules, as DataLink clients meet them.

use super::by_hand::{Client, frame, write_frame};
use super::config;
use super::info::values;
use crate::cli::configured::{rule, token};
use crate::harness::Site;

const BY_ADDRESS: &str = "[[access]]\naddress = '127.0.0.1'\nrights = ['read']\n";

fn guarded(rules: &str) -> Site {
    Site::configured(&(config("1MiB", "main") + rules))
}

fn logged_in(site: &Site, name: &str) -> Client {
    let mut client = Client::connect(site);
    assert_eq!(client.ask_with("AUTH JWT", &token(name)).ok(), 0);
    client
}

#[test]
fn a_stranger_learns_nothing_until_it_logs_in() {
    let site = guarded(&rule("all", "rights = ['read', 'publish']"));
    site.publisher().send("s", b"").unwrap();
    let mut client = Client::connect(&site);
    assert!(client.ask("ID").header.ends_with("PACKETSIZE:16384 AUTH"));
    for header in [
        "READ 1",
        "POSITION SET LATEST",
        "MATCH",
        "INFO STATUS",
        "INFO STREAMS",
        "INFO CONNECTIONS",
    ] {
        client.ask(header).refused("access denied");
    }
    client.ask_with("AUTH JWT", &token("wrong")).refused("does not know this token");
    client.ask(&format!("AUTH JWT {}", token("all"))).refused("malformed");
    assert_eq!(client.ask_with("AUTH USERPASS", &format!("anyone\r{}", token("all"))).ok(), 0);
    assert!(client.ask("ID").header.ends_with(" WRITE AUTH"));
    assert_eq!((client.write(&["s"]), client.ask("READ 1").id()), (2, 1));

    Client::connect(&site).stream().assert_closed_for("access denied");
    Client::connect(&site).send(&write_frame("s", "N", b"")).assert_closed_for("access denied");
    let mut forgetful = Client::connect(&site);
    (0..20).for_each(|_| forgetful.ask_with("AUTH JWT", &token("wrong")).refused("access denied"));
    forgetful.assert_closed();
    site.assert_log_has_no_token();
}

#[test]
fn an_address_has_its_rights_without_a_login_and_keeps_them_after_a_failed_one() {
    let site = guarded(BY_ADDRESS);
    let mut client = Client::connect(&site);
    client.ask_with("AUTH JWT", &token("wrong")).refused("access denied");
    assert_eq!(values(&client.ask("INFO CONNECTIONS"), "SelectedConnections"), ["1"]);
    client.send(&write_frame("s", "N", b"")).assert_closed_for("no right to publish");
    Client::connect(&guarded("")).ask_with("AUTH JWT", &token("any")).refused("no logins");
}

#[test]
fn a_limit_by_type_holds_for_every_command() {
    let site = guarded(&rule("iu", "rights = ['read', 'publish']\ntypes = 'FDSN:IU_.*'"));
    let mut client = logged_in(&site, "iu");
    for _ in 0..2 {
        site.publisher().send("secret", b"").unwrap();
        client.write(&["IU_ANMO_00_BHZ/MSEED"]);
    }
    site.publisher().send("secret", b"").unwrap();

    client.ask("READ 3").refused("not in the ring");
    assert_eq!(client.ask("MATCH").ok(), 1);
    assert_eq!(client.ask_with("MATCH", "secret|IU").ok(), 1);
    let streams = client.ask_with("INFO STREAMS", ".");
    assert_eq!(values(&streams, "Name"), ["FDSN:IU_ANMO_00_B_H_Z/MSEED"]);
    let status = client.ask("INFO STATUS");
    let figures =
        ["TotalStreams", "EarliestPacketID", "LatestPacketID"].map(|it| values(&status, it)[0]);
    assert_eq!(figures, ["1", "2", "4"]);
    assert!(!status.text().contains("ServerThreads"));
    client.ask("INFO CONNECTIONS").refused("the right to read all types");
    let places = ["SET LATEST", "AFTER 20", "SET EARLIEST"]
        .map(|it| client.ask(&format!("POSITION {it}")).ok());
    assert_eq!(places, [4, 4, 2]);
    assert_eq!(client.stream().ids(), [4]);
    client.send(&write_frame("secret", "N", b"")).assert_closed_for("no right to publish type");
}

#[test]
fn a_reload_applies_to_open_connections_and_closes_only_those_that_lose_their_rights() {
    let (writer, reader) =
        (rule("writer", "rights = ['publish']"), rule("reader", "rights = ['read']"));
    let site = guarded(&[&*writer, &reader, &rule("revoked", "rights = ['read']")].concat());
    let [mut feeder, mut kept, mut revoked] =
        ["writer", "reader", "revoked"].map(|name| logged_in(&site, name));
    assert_eq!(values(&feeder.ask("INFO STATUS"), "PacketSize"), ["16384"]);
    kept.stream_live();
    revoked.stream_live();

    site.reload(&[&*config("1MiB", "main"), &writer, &reader, "types = 'b'"].concat());
    revoked.assert_closed_for("does not know this token");
    kept.send(&frame("ID", b"")).receive();
    feeder.write(&["a", "b"]);
    assert_eq!(kept.ids(), [2]);
}
