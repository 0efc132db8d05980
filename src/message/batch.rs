//! Encodes messages as the body of one frame. A refused message leaves the batch as it was.

use std::ops::Range;

use super::record::{HAS_TYPE, HEAD_BYTES};
use super::{Body, MAX_BATCH_BYTES, MAX_PAYLOAD_BYTES, Shape, check_type};
use crate::error::{Result, error};

/// Messages to be stored together: all of them, under consecutive numbers, or none.
///
/// Reuse a batch with [`Batch::clear`], and filling it allocates nothing.
///
/// ```
/// let mut batch = ringbus::Batch::new();
/// batch.push("pick.CI.PAS", b"P 12:00:03.120")?;
/// batch.push_in_place("count", 8, |payload| payload.copy_from_slice(&7u64.to_le_bytes()))?;
/// assert_eq!(batch.len(), 2);
/// # Ok::<(), ringbus::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// Only grows; the records are its first `used` bytes.
    buffer: Vec<u8>,
    used: usize,
    count: u32,
    /// Where the last record's type stands in the buffer; empty if there is no record.
    last_type: Range<usize>,
}

impl Batch {
    /// An empty batch.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a message.
    #[inline]
    pub fn push(&mut self, type_name: &str, payload: &[u8]) -> Result<()> {
        self.add(type_name, payload.len(), |room| room.copy_from_slice(payload))
    }

    /// Adds a message whose payload `build` writes straight into the frame, over `length` zeros.
    #[inline]
    pub fn push_in_place(
        &mut self,
        type_name: &str,
        length: usize,
        build: impl FnOnce(&mut [u8]),
    ) -> Result<()> {
        self.add(type_name, length, |room| {
            room.fill(0);
            build(room);
        })
    }

    /// How many messages it holds.
    #[inline]
    pub fn len(&self) -> usize {
        self.count as usize
    }

    /// Whether it holds none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Its encoded size: each payload and 4 bytes, and wherever the type changes, that and 1 byte.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.used
    }

    /// Empties it, and keeps its memory.
    #[inline]
    pub fn clear(&mut self) {
        (self.used, self.count, self.last_type) = (0, 0, 0..0);
    }

    #[inline]
    pub(crate) fn body(&self) -> Body<'_> {
        let bytes = &self.buffer[..self.used];
        let shape = Shape { body_bytes: self.used as u32, count: self.count, trailer_bytes: 0 };
        Body { bytes, shape, crc: crc32fast::hash(bytes) }
    }

    #[inline(always)]
    fn add(&mut self, type_name: &str, length: usize, fill: impl FnOnce(&mut [u8])) -> Result<()> {
        if length > MAX_PAYLOAD_BYTES {
            return Err(payload_too_large(length));
        }
        let repeats =
            self.count > 0 && self.buffer.get(self.last_type.clone()) == Some(type_name.as_bytes());
        if !repeats {
            check_type(type_name)?;
        }
        let start = self.used;
        let prefix = HEAD_BYTES + if repeats { 0 } else { 1 + type_name.len() };
        let end = start + prefix + length;
        if end > self.buffer.len() {
            self.grow(end)?;
        }
        let (record, payload) = self.buffer[start..end].split_at_mut(prefix);
        fill(payload);
        let head = length as u32 | if repeats { 0 } else { HAS_TYPE };
        record[..HEAD_BYTES].copy_from_slice(&head.to_le_bytes());
        if !repeats {
            record[HEAD_BYTES] = type_name.len() as u8;
            record[HEAD_BYTES + 1..].copy_from_slice(type_name.as_bytes());
            self.last_type = start + HEAD_BYTES + 1..start + prefix;
        }
        self.used = end;
        self.count += 1;
        Ok(())
    }

    #[cold]
    fn grow(&mut self, needed: usize) -> Result<()> {
        if needed > MAX_BATCH_BYTES {
            return Err(error!(
                TooLarge,
                "batch too large: it would be {needed} bytes, and the limit is {MAX_BATCH_BYTES}"
            ));
        }
        self.buffer.resize(needed.next_power_of_two().min(MAX_BATCH_BYTES), 0);
        Ok(())
    }
}

#[cold]
fn payload_too_large(length: usize) -> crate::Error {
    error!(
        TooLarge,
        "message too large: its payload is {length} bytes, and the limit is {MAX_PAYLOAD_BYTES} (1 MiB)"
    )
}
