//! Frames, whole and broken, and the commands that need no packets.

use super::by_hand::{Client, frame, write_frame};
use super::{config, start};
use crate::harness::{Site, assert_says};

#[test]
fn id_names_the_protocol_and_the_largest_packet_that_the_ring_takes() {
    let (_site, mut client) = start("1MiB");
    let reply = client.ask("ID prog:user:1:linux").header;
    assert!(reply.starts_with("ID DataLink "), "{reply}");
    assert!(reply.ends_with(" :: DLPROTO:1.1 PACKETSIZE:16384 WRITE"), "{reply}");

    let (_site, mut client) = start("64KiB");
    let size = client.ask("ID").field(5).strip_prefix("PACKETSIZE:").unwrap().parse().unwrap();
    assert!((4096..16384).contains(&size));
    assert_eq!(client.send(&write_frame(&"s".repeat(63), "A", &vec![0; size])).receive().ok(), 1);
}

#[test]
fn frames_may_be_split_or_pipelined_in_any_case_and_spacing() {
    let (_site, mut client) = start("1MiB");
    let bytes = [
        frame("write  s/T  1 2  A 2 ", b"hi"),
        frame("Position Set earliest ", b""),
        frame("read 1", b""),
    ]
    .concat();
    for (piece, id) in [(1, 1), (bytes.len(), 2)] {
        bytes.chunks(piece).for_each(|chunk| _ = client.send(chunk));
        assert_eq!([client.receive().ok(), client.receive().ok()], [id, 1]);
        assert_eq!(client.receive().payload, b"hi");
    }
    client.send(&frame("BYE", b"")).assert_closed();
}

#[test]
fn a_malformed_question_is_refused_and_the_connection_goes_on() {
    let (_site, mut client) = start("1MiB");
    let headers = [
        "READ",
        "READ x",
        "READ 99999999999999999999",
        "POSITION",
        "POSITION SET",
        "POSITION SET 1 x",
        "POSITION AFTER",
        "POSITION SIDEWAYS 1",
        "MATCH x",
        "REJECT -1",
        "AUTH",
        "INFO",
        "INFO NOTHING",
    ];
    for header in headers {
        client.ask(header).refused("malformed command: expected");
    }
    client.ask_with("AUTH MAGIC", "words").refused("expected AUTH JWT");
    assert_eq!(client.write(&["s"]), 1);
}

#[test]
fn twenty_unknown_commands_in_a_row_close_the_connection() {
    let (_site, mut client) = start("1MiB");
    (0..19).for_each(|_| client.ask("HELLO there").refused("unknown command \"HELLO\""));
    client.ask("ID");
    (0..20).for_each(|_| client.ask("").refused("unknown command"));
    client.assert_closed();
}

#[test]
fn another_protocol_and_an_oversized_pattern_are_refused_at_once() {
    let (site, mut client) = start("1MiB");
    client.send(b"HELLO\r\n").assert_closed_for("speaks DataLink");
    Client::connect(&site).send(&frame("MATCH 65537", b"")).assert_closed_for("the limit is 65536");
}

#[test]
fn a_stalled_frame_and_a_client_that_never_logs_in_are_dropped() {
    let (site, mut stalled) = start("1MiB");
    let guarded = Site::configured(
        &(config("1MiB", "main") + "[[access]]\naddress = '192.0.2.1'\nrights = ['read']"),
    );
    let mut stranger = Client::connect(&guarded);
    stranger.ask("ID");
    let (pong, half) = ([0x8a, 0x80, 0, 0, 0, 0], [0x82, 0x85, 0, 0]);
    let sockets = [half.to_vec(), [&pong[..], &half].concat()].map(|bytes| {
        let mut socket =
            super::transports::upgrade(&site, "/datalink", &[]).unwrap().0.into_inner();
        std::io::Write::write_all(&mut socket, &bytes).unwrap();
        socket
    });

    stalled.send(&frame("WRITE s 1 2 N 10", b"half")).assert_closed_for("stalled");
    assert_says(&site.log(), &["WARN", "closed a DataLink writer"]);
    stranger.assert_closed_for("no rights without a token");
    for mut socket in sockets {
        let mut last_words = Vec::new();
        std::io::Read::read_to_end(&mut socket, &mut last_words).unwrap();
        assert_says(&String::from_utf8_lossy(&last_words), &["ERROR", "timed out"]);
    }
}

#[test]
fn no_mangled_conversation_harms_the_server() {
    let (site, mut witness) = start("1MiB");
    witness.ask("ID");
    let sound = [
        write_frame("IU_ANMO_00_BHZ/MSEED", "A", b"data"),
        frame("MATCH 4", b"^F.*"),
        frame("POSITION SET 1 17", b""),
        frame("POSITION AFTER -5", b""),
        frame("INFO STREAMS 1", b"."),
        frame("STREAM", b""),
        frame("READ 1", b""),
    ];
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..200 {
        let mut bytes = sound.concat();
        let at = random.usize(1..bytes.len());
        bytes[at] = random.choice([b' ', b'-', b'9', 0, 0xff, random.clone().u8(..)]).unwrap();
        let mut client = Client::connect(&site);
        client.send(&bytes).socket().shutdown(std::net::Shutdown::Write).unwrap();
        std::io::copy(&mut client.socket(), &mut std::io::sink()).unwrap();
    }
    assert!(witness.write(&["s"]) > 100);
    assert!(!site.log().contains("panicked"), "{}", site.log());
}
