//! Prints messages in each format, with no allocation.

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use ringbus::{Gap, GapReason, Loss, Message, Properties, Time};

use super::origin::Origins;
use super::{delivery, escape, put};

const HEX_ROW_BYTES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Number, time, type, properties and payload on one line, with control characters escaped
    Text,
    /// One JSON object a line, gaps included, which `pub --format jsonl` reads back
    Jsonl,
    /// The payload, byte for byte, and a newline
    Raw,
    /// Number, time, type, properties and length, then the payload in hexadecimal
    Hex,
}

#[derive(Debug)]
pub struct Printer {
    format: Format,
    stamp: Stamp,
    origins: Origins,
}

impl Printer {
    pub fn new(format: Format) -> Self {
        Self { format, stamp: Stamp::default(), origins: Origins::default() }
    }

    #[inline]
    pub fn print(&mut self, out: &mut Vec<u8>, message: Message<'_>) {
        match self.format {
            Format::Raw => out.extend_from_slice(message.payload()),
            Format::Jsonl => {
                self.json(out, message);
                out.push(b'}');
            }
            Format::Text => {
                self.heading(out, message);
                escape::text(out, message.payload());
            }
            Format::Hex => {
                self.heading(out, message);
                hex(out, message.payload());
            }
        }
        out.push(b'\n');
    }

    /// As [`print`](Self::print), and in JSON, for whom it was taken and how often.
    pub fn print_taken(&mut self, out: &mut Vec<u8>, message: Message<'_>, name: &str, tries: u32) {
        if self.format != Format::Jsonl {
            return self.print(out, message);
        }
        self.json(out, message);
        put(out, format_args!(",\"subscriber\":\"{name}\",\"tries\":{tries}}}\n"));
    }

    /// Prints a gap, if the format has a place for one. Says whether it has.
    pub fn print_gap(&self, out: &mut Vec<u8>, gap: Gap) -> bool {
        let Gap { first, last, reason } = gap;
        if self.format == Format::Jsonl {
            put(out, format_args!(r#"{{"gap":{{"first":{first},"last":{last},"count":"#));
            escape::json(out, &gap.count());
            put(out, format_args!(r#","reason":"{reason}""#));
            if let GapReason::Upstream(Loss { ring, first, last, .. }) = reason {
                put(out, format_args!(r#","source":{{"ring":"{ring}","#));
                put(out, format_args!(r#""first":{first},"last":{last}}}"#));
            }
            out.extend_from_slice(b"}}\n");
        }
        self.format == Format::Jsonl
    }

    fn heading(&mut self, out: &mut Vec<u8>, message: Message<'_>) {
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

    /// Leaves the object open.
    fn json(&mut self, out: &mut Vec<u8>, message: Message<'_>) {
        let (stamp, mut digits) = (self.stamp.of(message), itoa::Buffer::new());
        let seq = digits.format(message.seq().get()).as_bytes();
        out.extend_from_slice(br#"{"seq":"#);
        out.extend_from_slice(seq);
        out.extend_from_slice(br#","bookmark":""#);
        out.extend_from_slice(&stamp.before_seq);
        out.extend_from_slice(seq);
        out.extend_from_slice(&stamp.after_seq);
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

/// The text that the messages of one frame share: their time, and their bookmarks but for the
/// number. A printer serves one ring, so the time says when it is out of date.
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

/// The length, then rows of offset, hexadecimal and ASCII.
fn hex(out: &mut Vec<u8>, payload: &[u8]) {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    put(out, format_args!("({} bytes)", payload.len()));
    for (index, row) in payload.chunks(HEX_ROW_BYTES).enumerate() {
        put(out, format_args!("\n  {:06x} ", index * HEX_ROW_BYTES));
        out.extend(row.iter().flat_map(|byte| [b' ', digit(byte >> 4), digit(byte & 15)]));
        out.resize(out.len() + 3 * (HEX_ROW_BYTES - row.len()), b' ');
        out.extend_from_slice(b"  |");
        out.extend(row.iter().map(|&b| if escape::is_printable_ascii(b) { b } else { b'.' }));
        out.push(b'|');
    }
}
