//! Encodes messages as the body of one frame. A refused message leaves the batch as it was.

use super::record::{HAS_TYPE, HEAD_BYTES};
use super::{Body, MAX_BATCH_BYTES, MAX_PAYLOAD_BYTES, MAX_TYPE_BYTES, Shape, check_type, short};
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
#[derive(Clone, Debug)]
pub struct Batch {
    /// Only grows; the records are its first `used` bytes.
    buffer: Vec<u8>,
    used: usize,
    count: u32,
    /// The last type that was added, even before a `clear`. It has been checked.
    last_type: [u8; MAX_TYPE_BYTES],
    last_type_bytes: u8,
    /// The length of the type that the next record may leave out; `NO_REPEAT` in an empty batch.
    repeat_bytes: usize,
}

const NO_REPEAT: usize = usize::MAX;
/// Payloads up to this length have a path of their own, with a single check for room.
const SHORT_PAYLOAD_BYTES: usize = 64;

impl Default for Batch {
    fn default() -> Self {
        Self::new()
    }
}

impl Batch {
    /// An empty batch.
    pub fn new() -> Self {
        Self {
            buffer: Vec::new(),
            used: 0,
            count: 0,
            last_type: [0; MAX_TYPE_BYTES],
            last_type_bytes: 0,
            repeat_bytes: NO_REPEAT,
        }
    }

    /// Adds a message.
    #[inline(always)]
    pub fn push(&mut self, type_name: &str, payload: &[u8]) -> Result<()> {
        if payload.len() <= SHORT_PAYLOAD_BYTES
            && type_name.len() == self.repeat_bytes
            && self.is_last_type(type_name)
            && let Some(room) =
                self.buffer.get_mut(self.used..self.used + HEAD_BYTES + SHORT_PAYLOAD_BYTES)
        {
            room[..HEAD_BYTES].copy_from_slice(&(payload.len() as u32).to_le_bytes());
            short::copy(&mut room[HEAD_BYTES..HEAD_BYTES + payload.len()], payload);
            self.used += HEAD_BYTES + payload.len();
            self.count += 1;
            return Ok(());
        }
        self.push_any(type_name, payload)
    }

    /// Adds a message whose payload `build` writes straight into the frame, over `length` zeros.
    #[inline]
    pub fn push_in_place(
        &mut self,
        type_name: &str,
        length: usize,
        build: impl FnOnce(&mut [u8]),
    ) -> Result<()> {
        let room = self.add(type_name, length)?;
        room.fill(0);
        build(room);
        Ok(())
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
        (self.used, self.count, self.repeat_bytes) = (0, 0, NO_REPEAT);
    }

    #[inline(always)]
    pub(crate) fn body(&self) -> Body<'_> {
        let bytes = &self.buffer[..self.used];
        Body {
            bytes,
            shape: Shape::new(self.used as u32, self.count, 0),
            crc: crc32fast::hash(bytes),
        }
    }

    #[inline(never)]
    pub(crate) fn push_any(&mut self, type_name: &str, payload: &[u8]) -> Result<()> {
        short::copy(self.add(type_name, payload.len())?, payload);
        Ok(())
    }

    #[inline(always)]
    fn is_last_type(&self, type_name: &str) -> bool {
        self.last_type
            .get(..type_name.len())
            .is_some_and(|last| short::same(last, type_name.as_bytes()))
    }

    /// Adds a record, and returns the room for its payload.
    #[inline(always)]
    fn add(&mut self, type_name: &str, length: usize) -> Result<&mut [u8]> {
        if length > MAX_PAYLOAD_BYTES {
            return Err(payload_too_large(length));
        }
        let name = type_name.as_bytes();
        let is_known = !name.is_empty()
            && name.len() == usize::from(self.last_type_bytes)
            && self.is_last_type(type_name);
        if !is_known {
            check_type(type_name)?;
        }
        let repeats = is_known && self.count > 0;
        let prefix = HEAD_BYTES + if repeats { 0 } else { 1 + name.len() };
        let (start, end) = (self.used, self.used + prefix + length);
        if end > self.buffer.len() {
            self.grow(end)?;
        }
        if !is_known {
            short::copy(&mut self.last_type[..name.len()], name);
            self.last_type_bytes = name.len() as u8;
        }
        (self.used, self.count, self.repeat_bytes) = (end, self.count + 1, name.len());
        let (record, payload) = self.buffer[start..end].split_at_mut(prefix);
        let head = length as u32 | if repeats { 0 } else { HAS_TYPE };
        record[..HEAD_BYTES].copy_from_slice(&head.to_le_bytes());
        if !repeats {
            record[HEAD_BYTES] = name.len() as u8;
            short::copy(&mut record[HEAD_BYTES + 1..], name);
        }
        Ok(payload)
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
