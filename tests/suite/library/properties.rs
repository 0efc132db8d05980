//! Typed properties, and readers that filter by them.

use ringbus::ErrorKind::{InvalidInput, TooLarge};
use ringbus::{Batch, Event, Metadata, Selection, Start, Value, Wait};

use crate::harness::{PATIENCE, Seen, Site, assert_refused, drain};

#[test]
fn properties_arrive_with_their_types_in_the_order_set() {
    let site = Site::start("1MiB");
    let sent = [
        ("text", Value::String("é\0\n")),
        ("empty", "".into()),
        ("integer", i64::MIN.into()),
        ("float", 1.0.into()),
        ("boolean", false.into()),
    ];
    let mut metadata = Metadata::new();
    metadata.set("float", "replaced").unwrap();
    for (name, value) in sent {
        metadata.set(name, value).unwrap();
    }
    let mut publisher = site.channel().publisher().unwrap();
    publisher.send_with("t", b"with", &metadata).unwrap();
    publisher.send("t", b"without").unwrap();

    let mut reader = site.channel().reader(Selection::all(), Start::Oldest).unwrap();
    for (payload, properties) in [("with", &sent[..]), ("without", &[])] {
        let Event::Message(message) = reader.next(PATIENCE).unwrap() else { panic!("no message") };
        assert_eq!(message.payload(), payload.as_bytes());
        assert_eq!(message.properties().iter().collect::<Vec<_>>(), properties);
    }
}

#[test]
fn a_refused_property_leaves_the_others_as_they_were() {
    let mut metadata = Metadata::new();
    for number in 0..256 {
        metadata.set(&format!("p{number}"), number).unwrap();
    }
    let before = metadata.clone();
    assert_refused(metadata.set("more", 1), TooLarge, &["256"]);
    assert_refused(metadata.set("p0", &*"x".repeat(60 << 10)), TooLarge, &["61440"]);
    assert_refused(metadata.set("p0", f64::NAN), InvalidInput, &["p0", "finite"]);
    assert_refused(metadata.set("", 1), InvalidInput, &["property name"]);
    assert_eq!(metadata, before);
    metadata.set("p0", "replaced").unwrap();
}

#[test]
fn a_filter_selects_within_the_patterns_for_readers_starts_and_counts() {
    let site = Site::start("1MiB");
    let (channel, mut batch) = (site.channel(), Batch::new());
    for (type_name, mag) in [("quake", 5), ("quake", 4), ("test", 6), ("quake", 7), ("quake", 1)] {
        batch.push_with(type_name, b"", Metadata::new().set("mag", mag).unwrap()).unwrap();
    }
    batch.push("quake", b"").unwrap();
    let end = channel.publisher().unwrap().send_batch(&batch).unwrap();
    let strong = Selection::matching("quake").unwrap().filtered("mag >= 4.5").unwrap();
    assert_eq!(strong.to_string(), "quake --filter mag >= 4.5");
    let quake = |seq| Seen::Message(seq, "quake".into(), Vec::new());

    let mut reader = channel.reader(strong.clone(), Start::Oldest).unwrap();
    assert_eq!(drain(&mut reader), [quake(1), quake(4)]);
    assert_eq!(reader.bookmark(), end);

    let mut last = channel.reader(strong.clone(), Start::Last(1)).unwrap();
    assert_eq!(Seen::next(&mut last, Wait::No), Some(quake(4)));

    let counts: Vec<_> = channel.types(strong).unwrap().map(|row| row.unwrap().count).collect();
    assert_eq!(counts, [2]);
}
