//! `INFO`.

use super::by_hand::{Client, Frame, frame};
use super::{address, start};
use crate::harness::assert_says;

/// The values of an attribute, in the order of the document.
pub fn values<'a>(reply: &'a Frame, attribute: &str) -> Vec<&'a str> {
    assert_eq!(reply.field(0), "INFO", "{}", reply.text());
    let start = format!(" {attribute}=\"");
    reply.text().split(&start).skip(1).map(|rest| rest.split('"').next().unwrap()).collect()
}

#[test]
fn status_describes_the_ring_from_empty_on() {
    let (site, mut client) = start("1MiB");
    let empty = client.ask("INFO STATUS ");
    assert_eq!(empty.field(1), "STATUS");
    assert!(
        empty.text().starts_with("<DataLink Version=") && empty.text().ends_with("</DataLink>")
    );
    assert_eq!(values(&empty, "EarliestPacketID"), ["0"]);
    assert_eq!(values(&empty, "LatestPacketDataEndTime"), ["-"]);

    client.send(&frame("WRITE b -1 1700000000999000 A 0", b"")).receive().ok();
    client.write(&["a", "a"]);
    let status = client.ask("INFO STATUS");
    for (attribute, value) in [
        ("RingSize", "1048576"),
        ("PacketSize", "16384"),
        ("MaximumPacketID", "9223372036854775807"),
        ("TotalConnections", "1"),
        ("TotalStreams", "2"),
        ("EarliestPacketID", "1"),
        ("EarliestPacketDataStartTime", "1969-12-31T23:59:59.999999Z"),
        ("EarliestPacketDataEndTime", "2023-11-14T22:13:20.999000Z"),
        ("LatestPacketID", "3"),
        ("TXPacketRate", "0.0"),
        ("Port", &address(&site).port().to_string()),
    ] {
        assert_eq!(values(&status, attribute), [value], "{attribute}");
    }
}

#[test]
fn streams_are_sorted_escaped_and_selected_by_a_pattern_or_else_the_connections() {
    let (_site, mut client) = start("1MiB");
    client.write(&["b", "a<&\">", "c", "b"]);
    let all = client.ask("INFO STREAMS");
    assert_eq!(values(&all, "Name"), ["a&lt;&amp;&quot;&gt;", "b", "c"]);
    assert_eq!(values(&all, "EarliestPacketID")[1..], ["2", "1", "3"]);
    assert_eq!(values(&all, "LatestPacketID")[1..], ["2", "4", "3"]);
    assert_eq!(values(&all, "LatestPacketDataStartTime")[1], "1970-01-01T00:00:00.000010Z");

    client.ask_with("MATCH", "b").ok();
    let matched = client.ask("INFO STREAMS");
    assert_eq!(
        (values(&matched, "Name"), values(&matched, "TotalStreams")),
        (vec!["b"], vec!["3", "3"])
    );
    assert_eq!(values(&client.ask_with("INFO STREAMS", "c"), "Name"), ["c"]);
    client.ask_with("INFO STREAMS", "(").refused("unclosed group");
}

#[test]
fn connections_show_their_traffic_and_take_a_pattern_in_either_place() {
    let (site, mut client) = start("1MiB");
    let mut other = Client::connect(&site);
    other.ask("ID <other>\x01:me");
    other.write(&["a", "b", "a"]);
    other.ask_with("MATCH", "a").ok();
    other.ask("READ 3");
    assert_eq!(values(&client.ask("INFO CONNECTIONS"), "Host"), ["127.0.0.1"; 2]);
    for reply in
        [client.ask("INFO CONNECTIONS other"), client.ask_with("INFO CONNECTIONS", "other")]
    {
        let expected = [
            "SelectedConnections=\"1\"",
            "ClientID=\"&lt;other&gt;\u{fffd}:me\"",
            "Match=\"a\" Reject=\"-\" StreamCount=\"1\" PacketID=\"3\"",
            "TXPacketCount=\"1\"",
            "RXPacketCount=\"3\"",
            "RXByteCount=\"12\"",
            "PercentLag=\"0\"",
        ];
        assert_says(reply.text(), &expected);
    }
}
