//! Keeps text from users and files from acting on a terminal, in plain output and in JSON.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use super::put;

/// Whether a terminal may act on it: controls (C0, DEL and C1), line and paragraph separators, and
/// the characters that reorder text.
#[inline]
fn is_active(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}

/// Whether it is a space, or a character of ASCII that shows.
#[inline]
pub fn is_printable_ascii(byte: u8) -> bool {
    matches!(byte, b' '..=b'~')
}

/// Tests every byte with no early exit, which lets the compiler test many at once.
#[inline]
fn all(bytes: &[u8], test: impl Fn(u8) -> bool) -> bool {
    bytes.iter().fold(true, |all, &byte| all & test(byte))
}

/// Splits text into runs that are safe to show, each with the active character that ends it.
fn runs(text: &str) -> impl Iterator<Item = (&str, Option<char>)> {
    text.split_inclusive(is_active).map(|run| match run.char_indices().next_back() {
        Some((at, last)) if is_active(last) => (&run[..at], Some(last)),
        _ => (run, None),
    })
}

/// Appends any bytes as one line of text, with escapes such as `\n`, `\x1b` and `\u{202e}`.
///
/// It is for people to read, so a backslash stays single.
#[inline]
pub fn text(out: &mut Vec<u8>, bytes: &[u8]) {
    if all(bytes, is_printable_ascii) {
        return out.extend_from_slice(bytes);
    }
    for chunk in bytes.utf8_chunks() {
        for (run, active) in runs(chunk.valid()) {
            out.extend_from_slice(run.as_bytes());
            match active {
                Some(ascii) if ascii.is_ascii() => out.extend((ascii as u8).escape_ascii()),
                Some(other) => put(out, format_args!("{}", other.escape_unicode())),
                None => {}
            }
        }
        out.extend(chunk.invalid().escape_ascii());
    }
}

/// Whether these bytes can stand between quotes in JSON as they are.
#[inline]
pub(super) fn is_plain_json(bytes: &[u8]) -> bool {
    all(bytes, |byte| is_printable_ascii(byte) & (byte != b'"') & (byte != b'\\'))
}

/// Appends a value as JSON.
pub fn json(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    let written = value.serialize(&mut Serializer::with_formatter(out, Inert));
    written.expect("our values are plain data, and writing to memory cannot fail");
}

/// Compact JSON that also escapes the active characters which JSON itself allows.
struct Inert;

impl Formatter for Inert {
    fn write_string_fragment<W>(&mut self, out: &mut W, fragment: &str) -> io::Result<()>
    where
        W: Write + ?Sized,
    {
        if all(fragment.as_bytes(), is_printable_ascii) {
            return out.write_all(fragment.as_bytes());
        }
        runs(fragment).try_for_each(|(run, active)| {
            out.write_all(run.as_bytes())?;
            active.map_or(Ok(()), |active| write!(out, "\\u{:04x}", u32::from(active)))
        })
    }
}
