//! Each limit, from just below and just past. A refusal stores nothing.

use ringbus::ErrorKind::{InvalidInput, TooLarge};
use ringbus::{Batch, MAX_BATCH_BYTES, MAX_PAYLOAD_BYTES, Selection, Start};

use crate::harness::{Seen, Site, assert_refused, drain};

#[test]
fn a_type_has_1_to_255_bytes_and_no_control_character() {
    let site = Site::start("1MiB");
    let mut publisher = site.publisher();
    for (type_name, cause) in [
        ("", "empty"),
        (&"x".repeat(256), "255"),
        (&"é".repeat(128), "256 bytes"),
        ("a\nb", r#""a\nb""#),
        ("\0", "control"),
        ("\u{7f}", "control"),
        ("\u{9b}", "control"),
    ] {
        assert_refused(publisher.send(type_name, b""), InvalidInput, &[cause]);
    }
    publisher.send(&"x".repeat(255), b"").unwrap();
    assert_eq!(site.read(Start::Oldest), [Seen::Message(1, "x".repeat(255), vec![])]);
}

#[test]
fn the_default_ring_takes_a_payload_of_1_mib() {
    let mut site = Site::new();
    site.serve(&[]);
    let (mut publisher, type_name) = (site.publisher(), "x".repeat(255));
    let payload: Vec<u8> = (0..=MAX_PAYLOAD_BYTES).map(|n| (n % 251) as u8).collect();
    assert_refused(publisher.send("a", &payload), TooLarge, &["1048577", "1048576"]);
    assert_refused(publisher.send_in_place("a", usize::MAX, |_| ()), TooLarge, &["1048576"]);
    publisher.send(&type_name, &payload[1..]).unwrap();
    assert!(site.read(Start::Oldest) == [Seen::Message(1, type_name, payload[1..].into())]);
    assert_eq!(site.summary().size, 256 << 20);
}

#[test]
fn a_batch_takes_4_mib_and_is_unchanged_by_a_refusal() {
    let site = Site::start("64MiB");
    let (mut batch, payload) = (Batch::new(), vec![7; MAX_PAYLOAD_BYTES]);
    (0..3).for_each(|_| batch.push("a", &payload).unwrap());
    let room = MAX_BATCH_BYTES - batch.bytes() - 4;
    assert_refused(batch.push("a", &payload[..room + 1]), TooLarge, &["4194305", "4194304"]);
    assert_refused(batch.push("", b""), InvalidInput, &["empty"]);
    batch.push("a", &payload[..room]).unwrap();
    assert_eq!((batch.len(), batch.bytes()), (4, site.publisher().max_batch_bytes()));
    let last = site.publisher().send_batch(&batch).unwrap().seq();
    assert!(site.read(Start::At(last)) == [Seen::Message(4, "a".into(), payload[..room].into())]);
}

#[test]
fn a_small_ring_takes_what_it_says_lap_after_lap() {
    let site = Site::start("64KiB");
    let (mut publisher, mut reader) = (site.publisher(), site.reader(Start::Now));
    let limit = publisher.max_batch_bytes();
    assert_eq!(limit as u64, site.summary().max_batch_bytes);
    let mut batch = Batch::new();
    batch.push("a", b"").unwrap();
    let room = limit - batch.bytes();
    let words = [&limit.to_string(), "use a larger ring", "use a larger ring"];
    assert_refused(publisher.send("a", &vec![0; room + 1]), TooLarge, &words);
    batch.push("a", &vec![0; room]).unwrap();
    assert_refused(publisher.send_batch(&batch), TooLarge, &words);
    for seq in 1..=40 {
        let payload = vec![seq as u8; room];
        publisher.send("a", &payload).unwrap();
        assert!(drain(&mut reader) == [Seen::Message(seq, "a".into(), payload)]);
    }
}

#[test]
fn a_pattern_takes_64_kib() {
    let site = Site::start("1MiB");
    let list = |prefix| {
        let mut names: String = (0..5000).map(|n| format!("{prefix}.CI.{n:04}|")).collect();
        names.extend(std::iter::repeat_n('x', (64 << 10) - names.len()));
        names
    };
    assert_refused(Selection::matching(&(list("pick") + "x")), InvalidInput, &["65537", "65536"]);
    assert_refused(Selection::matching(r"(\w{500}){500}"), InvalidInput, &["size limit"]);
    let selection = Selection::matching(&list("pick")).unwrap().rejecting(&list("wave")).unwrap();
    site.publisher().send("pick.CI.4999", b"").unwrap();
    site.publisher().send("pick.CI.5000", b"").unwrap();
    let mut reader = site.channel().reader(selection.clone(), Start::Oldest).unwrap();
    assert_eq!(drain(&mut reader), [Seen::Message(1, "pick.CI.4999".into(), vec![])]);
    assert_eq!(site.channel().types(selection).unwrap().map(Result::unwrap).count(), 1);
}

#[test]
fn a_pattern_within_the_limit_travels_whatever_its_characters() {
    let site = Site::start("1MiB");
    site.publisher().send("a", b"").unwrap();
    // JSON spells each of these characters with six.
    let comment = "\u{1}".repeat((64 << 10) - 6);
    let selection = Selection::matching(&format!("(?x)a#{comment}")).unwrap();
    let selection = selection.rejecting(&format!("(?x)b#{comment}")).unwrap();
    assert_eq!(site.channel().types(selection).unwrap().map(Result::unwrap).count(), 1);
}
