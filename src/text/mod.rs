//! Messages, places and times as text, in the spellings that the command line and HTTP share.
//!
//! A [`Formatter`] prints a message as a line of JSON, and a [`Decoder`] reads that back.
//! Nothing here does I/O.

mod decoder;
mod delivery;
pub mod escape;
mod formatter;
mod origin;
mod properties;
mod time;

use std::fmt;
use std::io::Write;

pub use crate::message::unicode::Unicode;
pub use decoder::{Decoder, Entry, MAX_LINE_BYTES};
pub use delivery::Delivery;
pub use formatter::{Formatter, gap_json};
pub use properties::add_property;
pub use time::{duration, start, time};

/// Formats into memory.
#[inline]
pub fn put(out: &mut Vec<u8>, text: fmt::Arguments<'_>) {
    out.write_fmt(text).expect("writing to memory cannot fail");
}
