//! `WRITE`.

use std::time::Duration;

use ringbus::{ChannelOptions, ErrorKind, Event, Excess, Role, Start, SubscriberOptions, Value};

use super::by_hand::{Client, frame, write_frame};
use super::{config, start};
use crate::harness::{PATIENCE, Seen, Site, assert_refused, assert_says, wait_until};

#[test]
fn a_packet_is_a_message_whose_data_times_are_properties() {
    let (site, mut client) = start("1MiB");
    client.ask("ID feeder:sysop:4242:linux");
    assert_eq!(
        client.send(&frame("WRITE s/T -5 -9 A 3 77", b"\0\xff\n")).receive().header,
        "OK 1 0"
    );
    let mut reader = site.reader(Start::Oldest);
    let Event::Message(message) = reader.next(PATIENCE).unwrap() else { panic!("no message") };
    assert_eq!((message.type_name(), message.payload()), ("s/T", &b"\0\xff\n"[..]));
    let properties = Vec::from_iter(message.properties().iter());
    assert_eq!(properties, [("data_start", Value::Integer(-5)), ("data_end", Value::Integer(-9))]);
    let time = message.time().nanos() / 1000;
    assert_eq!(client.ask("READ 1").header, format!("PACKET s/T 1 {time} -5 -9 3"));

    let listed = site.channel().clients().unwrap().remove(0);
    assert_eq!(
        (listed.role, &*listed.program, listed.pid),
        (Role::Publisher, "feeder:sysop:4242:linux", 4242)
    );
}

#[test]
fn pipelined_writes_share_frames_and_are_acknowledged_in_order() {
    let (site, mut client) = start("16MiB");
    let payload = |id: u64| vec![id as u8; id as usize % 600];
    let write = |id| {
        write_frame(&format!("s{}", id % 7), if id % 3 == 0 { "A" } else { "N" }, &payload(id))
    };
    client.send(&Vec::from_iter((1..=3000).flat_map(write)));
    (3..=3000).step_by(3).for_each(|id| assert_eq!(client.receive().ok(), id));
    let expected = (1..=3000).map(|id| Seen::Message(id, format!("s{}", id % 7), payload(id)));
    assert!(site.read(Start::Oldest) == Vec::from_iter(expected));
    let mut times = Vec::from_iter(
        (2901..=3000).map(|id| client.ask(&format!("READ {id}")).field(3).to_owned()),
    );
    times.dedup();
    assert!(times.len() < 50, "{} frames", times.len());
}

#[test]
fn only_legacy_miniseed_ids_are_rewritten() {
    let (_site, mut client) = start("1MiB");
    let kept = [
        "IU_ANMO_00_BHZ/MSEED3",
        "iu_ANMO_00_BHZ/MSEED",
        "IUX_ANMO_00_BHZ/MSEED",
        "IU_ANMOXX_00_BHZ/MSEED",
        "IU_ANMO_000_BHZ/MSEED",
        "IU_ANMO_00_BH/MSEED",
        "IU_ANMO_00_BHZ_X/MSEED",
        "_ANMO_00_BHZ/MSEED",
        "FDSN:IU_ANMO_00_B_H_Z/MSEED",
    ];
    let rewritten = [
        ("IU_ANMO_00_BHZ/MSEED", "FDSN:IU_ANMO_00_B_H_Z/MSEED"),
        ("G_1__HH1/MSEED", "FDSN:G_1__H_H_1/MSEED"),
    ];
    for (written, stored) in kept.map(|id| (id, id)).into_iter().chain(rewritten) {
        let id = client.write(&[written]);
        assert_eq!(client.ask(&format!("READ {id}")).field(1), stored);
    }
}

#[test]
fn a_failed_write_is_answered_and_logged_after_those_before_it_are_stored() {
    let (site, _) = start("1MiB");
    let faults = [
        (frame("WRITE s 1 2 IA 1 99", b"x"), "flag I is not supported"),
        (frame("WRITE s 1 2 N 16385", b""), "the limit is 16384"),
        (frame("WRITE s 1 2 N", b""), "expected WRITE stream"),
        (frame("WRITE s 1.5 2 N 0", b""), "expected WRITE stream"),
        (frame("WRITE s 1700000000000000000 2 N 0", b""), "expected microseconds"),
        (write_frame(&"s".repeat(64), "N", b"x"), "up to 63"),
        (write_frame("café", "N", b"x"), "printable ASCII"),
    ];
    for ((fault, reason), id) in faults.into_iter().zip(1..) {
        let (good, mut client) = (write_frame("s", "A", b"x"), Client::connect(&site));
        assert_eq!(client.send(&[&good[..], &fault, &good].concat()).receive().ok(), id);
        client.assert_closed_for(reason);
        assert_eq!(site.summary().messages, id);
        let log = site.log();
        assert_says(log.lines().rfind(|line| line.contains("WARN")).unwrap(), &[reason]);
    }
}

#[test]
fn unacknowledged_writes_are_stored_though_the_client_leaves_at_once() {
    let (site, mut client) = start("1MiB");
    client.send(&write_frame("s", "N", b"").repeat(500));
    drop(client);
    wait_until("all to be stored", || site.summary().messages == 500);
}

#[test]
fn writers_and_readers_follow_a_resize_and_are_told_of_a_deletion() {
    let site = Site::configured(&config("1MiB", "waves"));
    Client::connect(&site).send(&frame("ID", b"")).assert_closed_for("no channel \"waves\"");
    site.realm().create_channel("waves", ChannelOptions::default().with_size(4 << 20)).unwrap();
    let (mut writer, mut reader) = (Client::connect(&site), Client::connect(&site));
    reader.stream_live();
    // So that the server's buffer grows to take the next burst in one piece.
    writer.send(&frame("MATCH 30000", &[b'a'; 30_000])).receive().ok();
    assert_eq!((writer.write(&["s"]), reader.receive().id()), (1, 1));

    site.realm().resize_channel("waves", 64 << 10, Excess::default()).unwrap();
    writer.send(&write_frame("s", "A", &[7; 500]).repeat(40));
    (2..=41).for_each(|id| assert_eq!((writer.receive().ok(), reader.receive().id()), (id, id)));

    site.realm().delete_channel("waves").unwrap();
    reader.assert_closed_for("deleted");
    writer.send(&write_frame("s", "N", b"x")).assert_closed_for("deleted");
}

#[test]
fn a_write_waits_for_a_ring_that_its_subscriber_holds_back() {
    let site = Site::configured(
        &(config("1MiB", "jobs") + "[channels.jobs]\nsize = '64KiB'\nwhen_full = 'wait'"),
    );
    let channel = site.realm().channel("jobs").unwrap();
    channel.add_subscriber("slow", &SubscriberOptions::default()).unwrap();
    let mut publisher = channel.publisher().unwrap();
    publisher.set_timeout(Duration::from_millis(100));
    let held = std::iter::from_fn(|| publisher.send("job", &[0; 1000]).ok()).count() as u64;

    let mut client = Client::connect(&site);
    client.send(&write_frame("job", "A", &[0; 4000]));
    // The ring stays full for longer than one attempt of the server's lasts.
    publisher.set_timeout(Duration::from_millis(1500));
    assert_refused(publisher.send("job", &[0; 1000]), ErrorKind::TimedOut, &["slow"]);
    channel.remove_subscriber("slow").unwrap();
    assert_eq!(client.receive().ok(), held + 1);
}
