//! Prints messages in each format, with no allocation.

use ringbus::text::{Formatter, escape, gap_json, put};
use ringbus::{Gap, Message};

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
