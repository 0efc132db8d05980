//! Fuzzes the small parsers of text. Each gets the whole input, and what it accepts must print as
//! text that means the same.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use super::{Target, messages};
use crate::message::{Bookmark, Message, Metadata, RingId, Seq, Start, Time, check_type};
use crate::text::{self, Decoder, Delivery, Entry, Formatter};
use crate::wire::End;

pub const TARGET: Target = Target { seeds, check };

fn check(input: &[u8]) {
    check_line(input);
    let Ok(text) = str::from_utf8(input) else { return };
    round_trip::<RingId>(text);
    round_trip::<Time>(text);
    round_trip::<End>(text);
    if let Some(bookmark) = round_trip::<Bookmark>(text) {
        assert_eq!(text::start(text), Ok(Start::After(bookmark)));
    }
    if let Ok(Start::Since(time)) = text::start(text) {
        assert_eq!(text::time(&time.to_string()), Ok(time));
    }
    if let Ok(span) = text::duration(text) {
        check_printed("t", b"", Metadata::new().delay(span).unwrap());
    }
    let mut metadata = Metadata::new();
    if text::add_property(&mut metadata, text).is_ok() {
        check_printed("t", input, &metadata);
    }
}

fn round_trip<T: FromStr + Display + Debug + PartialEq>(text: &str) -> Option<T> {
    let value: T = text.parse().ok()?;
    assert_eq!(value.to_string().parse().ok().as_ref(), Some(&value));
    Some(value)
}

fn decoder() -> Decoder {
    Decoder::new(Metadata::new(), Delivery::default())
}

fn check_line(line: &[u8]) {
    match decoder().decode(line) {
        Ok(Entry::Message { type_name, payload, metadata }) if check_type(&type_name).is_ok() => {
            check_printed(&type_name, payload, metadata)
        }
        Ok(Entry::Gap(gap)) => messages::check_gap(gap),
        _ => {}
    }
}

/// What `tail` prints, `pub` reads back as the same message.
fn check_printed(type_name: &str, payload: &[u8], metadata: &Metadata) {
    let bookmark = Bookmark::unguarded(RingId(7), Seq::FIRST);
    let message = Message { bookmark, type_name, metadata: &metadata.0, payload };
    messages::check_message(message);
    let mut line = Vec::new();
    Formatter::default().json(&mut line, message);
    match decoder().decode(&line) {
        Ok(Entry::Message { type_name: name, payload: bytes, metadata: read }) => {
            assert_eq!((&*name, bytes, read), (type_name, payload, metadata))
        }
        other => panic!("{} is read as {other:?}", line.escape_ascii()),
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let seeds = [
        "5f0c9a31d2e47b68-42-1798904055000000000",
        "5f0c9a31d2e47b68",
        "oldest",
        "18446744073709551615",
        "2027-01-02T15:04:05.123456789Z",
        "2027/01/02 15:04 +01:00",
        "2027-01-02 15:04[Europe/Paris]",
        "1h 10m ago",
        "1.5h",
        "P7DT0.25S",
        "/eur/rates",
        "ringbus+tls://[::1]:7400/main",
        "nats://a:4222,10.0.0.1:4222/x.y",
        "mag=4.5e-3",
        "n:integer=-7",
        r#"{"type":"t","text":"a\n\ud83d\ude00","props":{"s":"é","n":-1,"f":1e9,"b":true}}"#,
        r#"{"type":"t","base64":"/wo=","delivery":{"delay":"1.5µs","not_before":"2027-01-02","ttl":"7d","to":["a","b"]}}"#,
        r#"{"gap":{"first":1,"last":6,"count":6,"reason":"overwritten"}}"#,
        r#"{"gap":{"first":1,"last":1,"count":2,"reason":"upstream","source":{"ring":"5f0c9a31d2e47b68","first":1,"last":2}}}"#,
    ];
    seeds.map(Vec::from).into()
}
