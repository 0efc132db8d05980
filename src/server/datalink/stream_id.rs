//! The type under which a written packet is stored. Nothing here does I/O.

use super::reply::is_one_word;
use crate::error::{Result, error};

/// As in ringserver.
const MAX_WRITTEN_BYTES: usize = 63;

/// The stream id as it is, or spelled out in `buffer` as an FDSN source id if it is an old one.
#[inline]
pub fn to_type<'a>(stream: &'a [u8], buffer: &'a mut String) -> Result<&'a str> {
    let is_valid = |_: &&str| stream.len() <= MAX_WRITTEN_BYTES && is_one_word(stream);
    let Some(stream) = str::from_utf8(stream).ok().filter(is_valid) else {
        return Err(error!(
            InvalidInput,
            "invalid stream id: expected up to {MAX_WRITTEN_BYTES} printable ASCII characters, not \"{}\"",
            stream.escape_ascii()
        ));
    };
    let Some((place, channel)) = split_legacy(stream) else { return Ok(stream) };
    buffer.clear();
    buffer.extend(["FDSN:", place]);
    buffer.extend(channel.chars().flat_map(|code| ['_', code]));
    buffer.push_str("/MSEED");
    Ok(buffer)
}

/// Splits `NET_STA_LOC_CHA/MSEED` into `NET_STA_LOC` and `CHA`.
#[inline]
fn split_legacy(stream: &str) -> Option<(&str, &str)> {
    let codes = stream.strip_suffix("/MSEED")?;
    let mut parts = codes.as_bytes().split(|byte| *byte == b'_');
    let is_code = |byte: &u8| byte.is_ascii_uppercase() || byte.is_ascii_digit();
    let is_legacy = codes.bytes().all(|byte| byte == b'_' || is_code(&byte))
        && [1..=2, 1..=5, 0..=2, 3..=3]
            .iter()
            .all(|lengths| parts.next().is_some_and(|part| lengths.contains(&part.len())))
        && parts.next().is_none();
    is_legacy.then(|| codes.rsplit_once('_'))?
}
