//! Encodes the server's frames. Nothing here does I/O.

use super::command::{MAGIC, Topic, number};
use crate::error::{Error, Result, error};
use crate::message::{Message, Time};
use crate::server::span::Span;

/// The largest payload. libdali's programs stop at a larger one.
pub const MAX_PACKET_BYTES: usize = 16 << 10;
/// libdali overflows a buffer with a longer stream id.
const MAX_STREAM_BYTES: usize = 59;
/// And it takes no longer text.
const MAX_TEXT_BYTES: usize = 254;

pub const SERVER_NAME: &str = concat!("ringbus/", env!("CARGO_PKG_VERSION"));

pub fn id(out: &mut Vec<u8>, capabilities: &str) {
    put(out, &["ID DataLink", SERVER_NAME, "::", capabilities], &[]);
}

#[inline]
pub fn ok(out: &mut Vec<u8>, value: u64) {
    put(out, &["OK", itoa::Buffer::new().format(value), "0"], &[]);
}

pub fn error(out: &mut Vec<u8>, error: &Error) {
    let plain = |it: char| if matches!(it, ' '..='~') { it } else { '?' };
    let text: String = error.message().chars().map(plain).take(MAX_TEXT_BYTES).collect();
    put(out, &["ERROR 0", &text.len().to_string()], text.as_bytes());
}

pub fn end_stream(out: &mut Vec<u8>) {
    put(out, &["ENDSTREAM"], &[]);
}

pub fn info(out: &mut Vec<u8>, topic: Topic, xml: &[u8]) {
    put(out, &["INFO", topic.name(), &xml.len().to_string()], xml);
}

/// Puts a message as a packet and returns its span, unless clients cannot take it.
#[inline]
pub fn packet(out: &mut Vec<u8>, message: Message<'_>) -> Result<Span> {
    let (stream, payload, span) = (message.type_name(), message.payload(), Span::of(message));
    if payload.len() > MAX_PACKET_BYTES
        || stream.len() > MAX_STREAM_BYTES
        || !is_one_word(stream.as_bytes())
    {
        return Err(unfit(message));
    }
    let [id, time, start, end, size] = &mut [itoa::Buffer::new(); 5];
    let header = [
        "PACKET",
        stream,
        id.format(message.seq().get()),
        time.format(micros(message.time())),
        start.format(span.start),
        end.format(span.end),
        size.format(payload.len()),
    ];
    put(out, &header, payload);
    Ok(span)
}

#[cold]
fn unfit(message: Message<'_>) -> Error {
    let (seq, stream, bytes) = (message.seq(), message.type_name(), message.payload().len());
    let reason = match stream.len() {
        _ if bytes > MAX_PACKET_BYTES => {
            format!("it has {bytes} bytes, and the limit is {MAX_PACKET_BYTES}")
        }
        0..=MAX_STREAM_BYTES => "its type has a blank, or is not ASCII".to_owned(),
        bytes => format!("its type has {bytes} bytes, and the limit is {MAX_STREAM_BYTES}"),
    };
    error!(TooLarge, "DataLink cannot carry message {seq}: {reason} ({stream:?})")
}

/// Whether it can stand as a field of a header.
#[inline]
pub fn is_one_word(text: &[u8]) -> bool {
    text.iter().fold(true, |all, byte| all & byte.is_ascii_graphic())
}

pub fn micros(time: Time) -> u64 {
    time.nanos() / 1000
}

/// The length of the first of some frames that were encoded here.
pub fn first_frame_bytes(frames: &[u8]) -> Option<usize> {
    let ([.., length], rest) = frames.split_first_chunk::<3>()?;
    let header = rest.get(..usize::from(*length))?;
    let size = match header.rsplit(|byte| *byte == b' ').next().and_then(number) {
        Some(size) if !header.starts_with(b"ID ") => size as usize,
        _ => 0,
    };
    Some(3 + header.len() + size).filter(|bytes| *bytes <= frames.len())
}

/// No header that we make reaches 200 bytes.
#[inline(always)]
fn put(out: &mut Vec<u8>, header: &[&str], payload: &[u8]) {
    let length = header.iter().map(|field| field.len() + 1).sum::<usize>() - 1;
    out.reserve(3 + length + payload.len());
    out.extend_from_slice(MAGIC);
    let mut lead = length as u8;
    for field in header {
        out.push(std::mem::replace(&mut lead, b' '));
        out.extend_from_slice(field.as_bytes());
    }
    out.extend_from_slice(payload);
}
