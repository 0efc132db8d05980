//! Prints messages and gaps, with no allocation.

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;

use super::origin::Origins;
use super::{delivery, escape, put};
use crate::message::{Gap, GapReason, Loss, Message, Properties, Time};

/// Prints the messages of one ring. It keeps the text that one message shares with the next.
#[derive(Debug, Default)]
pub struct Formatter {
    stamp: Stamp,
    origins: Origins,
}

impl Formatter {
    /// Appends the message as a JSON object, which has no line end in it.
    #[inline]
    pub fn json(&mut self, out: &mut Vec<u8>, message: Message<'_>) {
        self.open_json(out, message);
        out.push(b'}');
    }

    /// Appends the message's bookmark.
    #[inline]
    pub fn bookmark(&mut self, out: &mut Vec<u8>, message: Message<'_>) {
        let mut digits = itoa::Buffer::new();
        self.stamp.of(message).bookmark(out, digits.format(message.seq().get()).as_bytes());
    }

    /// Appends all but the payload, for people to read, and then a space.
    pub fn heading(&mut self, out: &mut Vec<u8>, message: Message<'_>) {
        out.extend_from_slice(itoa::Buffer::new().format(message.seq().get()).as_bytes());
        out.push(b' ');
        out.extend_from_slice(&self.stamp.of(message).time_text);
        out.push(b' ');
        escape::text(out, message.type_name().as_bytes());
        out.push(b' ');
        if let Some(origin) = message.origin() {
            self.origins.text(out, origin);
        }
        if !message.properties().is_empty() {
            bracketed(out, message.properties());
        }
        delivery::text(out, message.delivery());
    }

    /// As [`json`](Self::json), but leaves the object open for further keys.
    pub fn open_json(&mut self, out: &mut Vec<u8>, message: Message<'_>) {
        let (stamp, mut digits) = (self.stamp.of(message), itoa::Buffer::new());
        let seq = digits.format(message.seq().get()).as_bytes();
        out.extend_from_slice(br#"{"seq":"#);
        out.extend_from_slice(seq);
        out.extend_from_slice(br#","bookmark":""#);
        stamp.bookmark(out, seq);
        out.extend_from_slice(br#"","time":""#);
        out.extend_from_slice(&stamp.time_text);
        out.extend_from_slice(br#"","type":"#);
        match message.type_name() {
            name if escape::is_plain_json(name.as_bytes()) => quote(out, name.as_bytes()),
            name => escape::json(out, name),
        }
        if message.properties().is_empty() {
            out.extend_from_slice(br#","props":{},"#);
        } else {
            out.extend_from_slice(br#","props":"#);
            escape::json(out, &message.properties());
            out.push(b',');
        }
        if let Some(origin) = message.origin() {
            self.origins.json(out, origin);
        }
        delivery::json(out, message.delivery());
        let payload = message.payload();
        if escape::is_plain_json(payload) {
            out.extend_from_slice(br#""text":"#);
            quote(out, payload);
        } else if let Ok(text) = str::from_utf8(payload) {
            out.extend_from_slice(br#""text":"#);
            escape::json(out, text);
        } else {
            let code = Base64Display::new(payload, &BASE64_STANDARD);
            put(out, format_args!(r#""base64":"{code}""#));
        }
    }
}

/// Appends a gap as a JSON object.
pub fn gap_json(out: &mut Vec<u8>, gap: Gap) {
    let Gap { first, last, reason } = gap;
    put(out, format_args!(r#"{{"gap":{{"first":{first},"last":{last},"count":"#));
    escape::json(out, &gap.count());
    put(out, format_args!(r#","reason":"{reason}""#));
    if let GapReason::Upstream(Loss { ring, first, last, .. }) = reason {
        put(out, format_args!(r#","source":{{"ring":"{ring}","#));
        put(out, format_args!(r#""first":{first},"last":{last}}}"#));
    }
    out.extend_from_slice(b"}}");
}

/// The text that the messages of one frame share: their time, and their bookmarks but for the
/// number. A formatter serves one ring, so the time says when it is out of date.
#[derive(Debug, Default)]
struct Stamp {
    time: Option<Time>,
    time_text: Vec<u8>,
    before_seq: Vec<u8>,
    after_seq: Vec<u8>,
}

impl Stamp {
    #[inline]
    fn of(&mut self, message: Message<'_>) -> &Self {
        if self.time != Some(message.time()) {
            self.renew(message);
        }
        self
    }

    #[inline]
    fn bookmark(&self, out: &mut Vec<u8>, seq: &[u8]) {
        out.extend_from_slice(&self.before_seq);
        out.extend_from_slice(seq);
        out.extend_from_slice(&self.after_seq);
    }

    fn renew(&mut self, message: Message<'_>) {
        let time = message.time();
        if self.time.replace(time).is_none() {
            put(&mut self.before_seq, format_args!("{}-", message.bookmark().ring()));
        }
        self.time_text.clear();
        put(&mut self.time_text, format_args!("{time}"));
        self.after_seq.clear();
        self.after_seq.push(b'-');
        self.after_seq.extend_from_slice(itoa::Buffer::new().format(time.nanos()).as_bytes());
    }
}

#[inline]
fn quote(out: &mut Vec<u8>, plain: &[u8]) {
    out.push(b'"');
    out.extend_from_slice(plain);
    out.push(b'"');
}

/// As in `[net="CI" mag=4.5] `, where the quotes tell a string from a number.
fn bracketed(out: &mut Vec<u8>, properties: Properties<'_>) {
    for (index, (name, value)) in properties.iter().enumerate() {
        out.push(if index == 0 { b'[' } else { b' ' });
        escape::text(out, name.as_bytes());
        out.push(b'=');
        escape::json(out, &value);
    }
    out.extend_from_slice(b"] ");
}
