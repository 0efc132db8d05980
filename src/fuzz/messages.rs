//! What must hold of messages and gaps, whatever bytes they were read from.

use std::time::Duration;

use crate::message::{
    Batch, Event, Gap, Message, Metadata, Origin, Record, RingId, Seq, Time, Unpacker, check_type,
};
use crate::text::{Formatter, gap_json};

/// Messages that use every field of a record.
pub fn sample() -> Batch {
    let (mut plain, mut joined, mut batch) = (Metadata::new(), Metadata::new(), Batch::new());
    plain.set("net", "CI").unwrap().set("n", 7).unwrap();
    plain.set("mag", 4.5).unwrap().set("ok", true).unwrap();
    plain.delay(Duration::from_millis(5)).unwrap().not_before(Time::from_nanos(9)).unwrap();
    plain.time_to_live(Duration::from_secs(60)).unwrap().add_recipient("pager").unwrap();
    let (time, epoch) = Default::default();
    Origin { ring: RingId(3), seq: Seq::FIRST, time, hops_left: Some(2), epoch }
        .stamp(&plain.0, &mut joined.0);
    batch.push("pick", b"text").unwrap();
    batch.push("pick", b"").unwrap();
    batch.push_with("é", b"\xff\n", &joined).unwrap();
    batch
}

/// A message can be printed for people and as JSON, and be copied.
pub fn check_message(message: Message<'_>) {
    check_type(message.type_name()).unwrap();
    assert!(message.delivery().window(message.time()).due >= message.time());

    let (mut formatter, mut heading, mut json) = (Formatter::default(), Vec::new(), Vec::new());
    formatter.heading(&mut heading, message);
    assert!(!str::from_utf8(&heading).unwrap().contains(char::is_control));
    formatter.json(&mut json, message);
    assert_eq!(object(&json)["type"], message.type_name());

    let mut batch = Batch::new();
    batch.push_copy(message).unwrap();
    let (type_name, copy) = Record::all(batch.records()).next().unwrap();
    assert_eq!(
        (type_name, copy.metadata, copy.payload),
        (message.type_name, message.metadata, message.payload)
    );
}

pub fn check_gap(gap: Gap) {
    let mut json = Vec::new();
    gap_json(&mut json, gap);
    assert_eq!(object(&json)["gap"]["last"], gap.last.get(), "{gap}");
}

fn object(line: &[u8]) -> serde_json::Value {
    assert!(!line.contains(&b'\n'));
    serde_json::from_slice(line).unwrap()
}

/// Hands out the rest of the frame of an unpacker that selects all. No number may be left out.
pub fn unpack(unpacker: &mut Unpacker, mut handle: impl FnMut(Event<'_>)) {
    let mut next = unpacker.bookmark().seq + 1;
    while unpacker.advance() {
        assert_eq!(unpacker.message().seq(), next);
        handle(Event::Message(unpacker.message()));
        next = next + 1;
    }
    if let Some(gap) = unpacker.take_unreadable() {
        assert!(gap.first == next && gap.last >= next, "{gap} at {next}");
        handle(Event::Gap(gap));
        next = gap.last + 1;
    }
    assert_eq!(next, unpacker.frame_mut().end());
}

pub fn check_event(event: Event<'_>) {
    match event {
        Event::Message(message) => check_message(message),
        Event::Gap(gap) => check_gap(gap),
        Event::Idle => {}
    }
}
