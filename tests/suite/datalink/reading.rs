//! Positions, patterns and streams.

use ringbus::Batch;

use super::by_hand::{Client, frame};
use super::{listed_reader, start};
use crate::harness::assert_says;

#[test]
fn a_stream_begins_after_the_packet_that_the_position_names() {
    let (site, mut writer) = start("1MiB");
    writer.write(&["a", "b", "a", "b"]);
    let mut readers =
        [("POSITION SET EARLIEST", 1), ("POSITION SET 2", 2), ("POSITION SET LATEST", 4)].map(
            |(command, id)| {
                let mut reader = Client::connect(&site);
                assert_eq!(reader.ask(command).ok(), id);
                (reader, id + 1)
            },
        );
    let mut unplaced = Client::connect(&site);
    unplaced.stream_live();
    writer.write(&["a"]);
    assert_eq!(unplaced.ids(), [5]);
    for (reader, first) in &mut readers {
        reader.stream();
        (*first..=5).for_each(|id| assert_eq!(reader.receive().id(), id));
    }
}

#[test]
fn read_ignores_the_patterns_and_moves_the_position() {
    let (_site, mut client) = start("1MiB");
    client.write(&["a", "b", "a", "b", "a"]);
    client.ask_with("MATCH", "a").ok();
    assert_eq!(client.ask("READ 2").id(), 2);
    ["READ 0", "READ 6", "READ 9223372036854775807"]
        .iter()
        .for_each(|read| client.ask(read).refused("not in the ring"));
    assert_eq!(client.stream().ids(), [3, 5]);
}

#[test]
fn a_bookmark_may_be_a_microsecond_off_and_a_foreign_one_leaves_an_earlier_position() {
    let (site, mut client) = start("1MiB");
    client.write(&["a", "a", "a"]);
    let time: u64 = client.ask("READ 2").field(3).parse().unwrap();
    for near in [time - 1, time, time + 1] {
        assert_eq!(client.ask(&format!("POSITION SET 2 {near}")).ok(), 2);
    }
    client.ask("POSITION SET 1").ok();
    client.ask(&format!("POSITION SET 2 {}", time + 2)).refused("another time");
    client.ask("POSITION SET 4").refused("never issued");
    assert_eq!(client.stream().ids(), [2, 3]);
    assert_says(&site.log(), &["cannot resume"]);
}

#[test]
fn a_reader_with_only_a_foreign_bookmark_streams_all_that_the_ring_holds() {
    let (site, mut writer) = start("1MiB");
    let stray = |bookmark: &str| {
        let mut reader = Client::connect(&site);
        reader.ask(&format!("POSITION SET {bookmark}")).refused("begin with the oldest");
        reader
    };
    let before_any = stray("2 1700000000000000");
    writer.write(&["a", "a", "a"]);
    let mut readers = [before_any, stray("2 1700000000000000"), stray("900")];
    writer.write(&["a"]);
    readers.iter_mut().for_each(|reader| assert_eq!(reader.stream().ids(), [1, 2, 3, 4]));
}

#[test]
fn a_position_in_an_empty_ring_misses_nothing_that_comes_later() {
    let (site, mut writer) = start("1MiB");
    let readers = ["EARLIEST", "LATEST"].map(|place| {
        let mut reader = Client::connect(&site);
        reader.ask("POSITION AFTER 0").refused("no packets");
        assert_eq!(reader.ask(&format!("POSITION SET {place}")).ok(), 0);
        reader
    });
    writer.write(&["a", "b"]);
    readers.into_iter().for_each(|mut reader| assert_eq!(reader.stream().ids(), [1, 2]));
}

#[test]
fn position_after_finds_the_first_selected_packet_whose_data_ends_later() {
    let (site, mut client) = start("64MiB");
    let mut filler = Batch::new();
    (0..50_000).for_each(|_| filler.push("native", b"").unwrap());
    (0..10).for_each(|_| _ = site.publisher().send_batch(&filler).unwrap());
    for (stream, end) in [("a", 100), ("b", 900), ("a", 500), ("a", 200), ("a", 600)] {
        client.send(&frame(&format!("WRITE {stream} 0 {end} A 0"), b"")).receive().ok();
    }
    assert_eq!(client.ask("POSITION AFTER 900").ok(), 1, "a native message's time stands in");
    client.ask_with("MATCH", "^a").ok();
    for (time, id) in [(-1, 1), (500, 5), (9999, 5), (100, 3)] {
        assert_eq!(client.ask(&format!("POSITION AFTER {time}")).ok(), 500_000 + id);
    }
    assert_eq!(client.stream().ids(), [500_004, 500_005]);
}

#[test]
fn patterns_count_streams_replace_each_other_and_are_cleared_in_two_ways() {
    let (site, mut client) = start("1MiB");
    client.write(&["IU_A", "IU_B", "CI_A"]);
    assert_eq!(client.ask_with("MATCH", "iu").ok(), 0);
    assert_eq!(client.ask_with("MATCH", "IU").ok(), 2);
    assert_eq!(client.ask_with("REJECT", "_B").ok(), 1);
    assert_eq!(client.ask("MATCH").ok(), 2);
    assert_eq!(client.ask("REJECT 0").ok(), 3);
    client.ask("ID viewer:me:7:arm");
    client.ask_with("MATCH", "^IU").ok();
    client.ask_with("REJECT", "B$").ok();
    client.stream_live();
    Client::connect(&site).write(&["IU_B", "CI_A", "IU_NEW", "IU_A"]);
    assert_eq!(client.ids(), [6, 7]);
    let listed = listed_reader(&site);
    assert_eq!((&*listed.program, &*listed.selection), ("viewer:me:7:arm", "^IU --reject B$"));
}

#[test]
fn a_long_station_list_works_and_a_pattern_for_pcre_alone_leaves_it_in_place() {
    let (site, mut client) = start("1MiB");
    let list =
        Vec::from_iter((0..560).map(|it| format!("^FDSN:XX_S{it}_.*_B_H_./MSEED$"))).join("|");
    assert!(list.len() > 16 << 10);
    client.write(&["XX_S559_00_BHZ/MSEED", "XX_S560_00_BHZ/MSEED"]);
    assert_eq!(client.ask_with("MATCH", &list).ok(), 1);
    client.ask_with("MATCH", &format!("{list}|^(?!XX)")).refused("look-around");
    client.ask_with("REJECT", r"(a)\1").refused("backreferences");
    client.stream_live();
    Client::connect(&site).write(&["XX_S0_00_LHZ/MSEED", "XX_S0__BHN/MSEED"]);
    assert_eq!(client.ids(), [4]);
}

#[test]
fn a_long_station_list_may_have_classes_in_every_entry() {
    let (_site, mut client) = start("1MiB");
    let list = Vec::from_iter((0..560).map(|it| format!(r"^FDSN:XX_S{it}_\w{{0,2}}_B_H_\w/.*")));
    client.write(&["XX_S559_00_BHZ/MSEED", "XX_S0__BHN/MSEED", "XX_S560_00_BHZ/MSEED"]);
    assert_eq!(client.ask_with("MATCH", &list.join("|")).ok(), 2);
    assert_eq!(client.ask_with("REJECT", &list[1..].join("|")).ok(), 1);
}

#[test]
fn a_stream_that_is_ended_and_begun_again_skips_and_repeats_nothing() {
    let (site, mut client) = start("64MiB");
    assert_eq!(client.ask("ENDSTREAM").header, "ENDSTREAM");
    client.ask("POSITION SET EARLIEST").ok();
    let mut batch = Batch::new();
    (0..3000).for_each(|_| batch.push("native", &[0; 500]).unwrap());
    (0..5).for_each(|_| _ = site.publisher().send_batch(&batch).unwrap());
    let mut ids = Vec::new();
    while ids.len() < 15_000 {
        ids.push(client.stream().receive().id());
        client.send(&frame("ENDSTREAM", b""));
        let frames = std::iter::repeat_with(|| client.receive());
        ids.extend(
            frames.take_while(|frame| frame.header != "ENDSTREAM").map(|packet| packet.id()),
        );
    }
    assert!(ids == Vec::from_iter(1..=15_000));
}

#[test]
fn id_info_and_write_leave_a_stream_running_and_other_commands_end_it() {
    let (site, mut client) = start("1MiB");
    client.stream_live();
    assert_eq!(client.ask("INFO STATUS").field(0), "INFO");
    assert_eq!((client.write(&["a"]), client.receive().id()), (1, 1));
    client.ask("MATCH").ok();
    site.publisher().send("native", b"").unwrap();
    assert_eq!([client.ask("ID").field(0), client.ask("ID").field(0)], ["ID", "ID"]);
    assert_eq!(client.stream().ids(), [2]);
    site.publisher().send("native", b"").unwrap();
    assert_eq!(client.ids(), [3]);
}
