//! Prints messages in each format, with no allocation.

use ringbus::text::{Formatter, escape, gap_json, put};
use ringbus::{Gap, MAX_PAYLOAD_BYTES, Message};

const HEX_ROW_BYTES: usize = 16;
/// Where the parts of a row of hexadecimal begin. The offset has six digits.
const OFFSET_COLUMN: usize = 3;
const DIGITS_COLUMN: usize = OFFSET_COLUMN + 8;
const ASCII_COLUMN: usize = DIGITS_COLUMN + 3 * HEX_ROW_BYTES + 2;
const _: () = assert!(MAX_PAYLOAD_BYTES <= 1 << 24);

/// The two digits of each byte.
const HEX_DIGITS: [[u8; 2]; 256] = {
    let (digits, mut pairs, mut byte) = (b"0123456789abcdef", [[0; 2]; 256], 0);
    while byte < pairs.len() {
        pairs[byte] = [digits[byte >> 4], digits[byte & 15]];
        byte += 1;
    }
    pairs
};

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
    formatter: Formatter,
}

impl Printer {
    pub fn new(format: Format) -> Self {
        Self { format, formatter: Formatter::default() }
    }

    #[inline]
    pub fn print(&mut self, out: &mut Vec<u8>, message: Message<'_>) {
        match self.format {
            Format::Raw => out.extend_from_slice(message.payload()),
            Format::Jsonl => self.formatter.json(out, message),
            Format::Text => {
                self.formatter.heading(out, message);
                escape::text(out, message.payload());
            }
            Format::Hex => {
                self.formatter.heading(out, message);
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
        self.formatter.open_json(out, message);
        put(out, format_args!(",\"subscriber\":\"{name}\",\"tries\":{tries}}}\n"));
    }

    /// Prints a gap, if the format has a place for one. Says whether it has.
    pub fn print_gap(&self, out: &mut Vec<u8>, gap: Gap) -> bool {
        if self.format == Format::Jsonl {
            gap_json(out, gap);
            out.push(b'\n');
        }
        self.format == Format::Jsonl
    }
}

/// The length, then rows of offset, hexadecimal and ASCII.
fn hex(out: &mut Vec<u8>, payload: &[u8]) {
    let digits = |byte: &u8| &HEX_DIGITS[usize::from(*byte)];
    put(out, format_args!("({} bytes)", payload.len()));
    for (offset, bytes) in (0u32..).step_by(HEX_ROW_BYTES).zip(payload.chunks(HEX_ROW_BYTES)) {
        let start = out.len();
        out.extend_from_slice(&[b' '; ASCII_COLUMN]);
        let row = &mut out[start..][..ASCII_COLUMN];
        (row[0], row[ASCII_COLUMN - 1]) = (b'\n', b'|');
        for (index, byte) in offset.to_be_bytes()[1..].iter().enumerate() {
            row[OFFSET_COLUMN + 2 * index..][..2].copy_from_slice(digits(byte));
        }
        for (cell, byte) in row[DIGITS_COLUMN..].chunks_exact_mut(3).zip(bytes) {
            cell[..2].copy_from_slice(digits(byte));
        }
        out.extend(bytes.iter().map(|&b| if escape::is_printable_ascii(b) { b } else { b'.' }));
        out.push(b'|');
    }
}
