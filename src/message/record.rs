//! One message within a frame's body, and the limits on it.
//!
//! ```text
//! u32 head      bits 0-29 payload length, bit 30 HAS_METADATA, bit 31 HAS_TYPE
//! u8, bytes     the type, if HAS_TYPE; without it, that of the record before
//! u16, bytes    the metadata, if HAS_METADATA
//! bytes         the payload
//! ```

use super::short;
use crate::error::{Result, error};

/// The longest type, in bytes of UTF-8.
pub const MAX_TYPE_BYTES: usize = 255;
/// The largest payload. A ring below 16 MiB takes less: see [`Publisher::max_batch_bytes`].
///
/// [`Publisher::max_batch_bytes`]: crate::Publisher::max_batch_bytes
pub const MAX_PAYLOAD_BYTES: usize = 1 << 20;
/// The largest batch, as [`Batch::bytes`](crate::Batch::bytes) counts it.
pub const MAX_BATCH_BYTES: usize = 4 << 20;

pub(super) const HEAD_BYTES: usize = 4;
pub(super) const HAS_TYPE: u32 = 1 << 31;
pub(super) const HAS_METADATA: u32 = 1 << 30;

const _: () = assert!(MAX_PAYLOAD_BYTES < HAS_METADATA as usize);
const _: () = assert!(MAX_BATCH_BYTES / HEAD_BYTES < 1 << 24, "a frame counts in 24 bits");

/// Checks that a type is 1 to 255 bytes long and has no control characters.
#[inline]
pub fn check_type(type_name: &str) -> Result<()> {
    check_name("type", type_name)
}

#[inline(always)]
pub(super) fn check_name(what: &str, name: &str) -> Result<()> {
    let printable_ascii = short::all(name.as_bytes(), |byte| matches!(byte, b' '..=b'~'));
    if printable_ascii && (1..=MAX_TYPE_BYTES).contains(&name.len()) {
        return Ok(());
    }
    check_unusual_name(what, name)
}

#[cold]
fn check_unusual_name(what: &str, name: &str) -> Result<()> {
    match name.len() {
        0 => Err(error!(InvalidInput, "invalid {what}: it is empty")),
        length if length > MAX_TYPE_BYTES => Err(error!(
            InvalidInput,
            "invalid {what}: it is {length} bytes long, and the limit is {MAX_TYPE_BYTES}"
        )),
        _ if name.contains(char::is_control) => {
            Err(error!(InvalidInput, "invalid {what} {name:?}: it has a control character"))
        }
        _ => Ok(()),
    }
}

/// A decoded record.
pub(crate) struct Record<'a> {
    pub type_name: Option<&'a [u8]>,
    pub metadata: &'a [u8],
    pub payload: &'a [u8],
}

impl<'a> Record<'a> {
    /// Whether the first record names its type, as a frame's first must.
    #[inline(always)]
    pub fn has_type(bytes: &[u8]) -> bool {
        bytes.first_chunk().is_some_and(|head| u32::from_le_bytes(*head) & HAS_TYPE != 0)
    }

    /// Each record with its type, up to the first that is malformed.
    pub fn all(mut bytes: &'a [u8]) -> impl Iterator<Item = (&'a str, Self)> {
        let mut type_name = None;
        std::iter::from_fn(move || {
            let record;
            (record, bytes) = Self::split(bytes)?;
            if let Some(name) = record.type_name {
                type_name = str::from_utf8(name).ok();
            }
            Some((type_name?, record))
        })
    }

    /// Splits the first record from the rest, unless it runs past the end.
    #[inline(always)]
    pub fn split(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (head, mut rest) = bytes.split_first_chunk::<HEAD_BYTES>()?;
        let head = u32::from_le_bytes(*head);
        if head < HAS_METADATA {
            let (payload, rest) = rest.split_at_checked(head as usize)?;
            return Some((Self { type_name: None, metadata: &[], payload }, rest));
        }
        let (mut type_name, mut metadata) = (None, &[][..]);
        if head & HAS_TYPE != 0 {
            let (&length, after) = rest.split_first()?;
            let (name, after) = after.split_at_checked(length.into())?;
            (type_name, rest) = (Some(name), after);
        }
        if head & HAS_METADATA != 0 {
            let (length, after) = rest.split_first_chunk()?;
            (metadata, rest) = after.split_at_checked(u16::from_le_bytes(*length).into())?;
        }
        let (payload, rest) = rest.split_at_checked((head & (HAS_METADATA - 1)) as usize)?;
        Some((Self { type_name, metadata, payload }, rest))
    }
}
