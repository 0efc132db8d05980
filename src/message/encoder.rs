//! Writes records one after another, each at the start of the free bytes that its owner passes.
//!
//! A record that is refused, or does not fit, leaves the encoder as it was.

use super::record::{HAS_METADATA, HAS_TYPE, HEAD_BYTES};
use super::{MAX_PAYLOAD_BYTES, MAX_TYPE_BYTES, check_type, short};
use crate::error::{Error, Result, error};

/// Payloads up to this length have a path of their own, with a single check for room.
const SHORT_PAYLOAD_BYTES: usize = 64;
pub(super) const SHORT_RECORD_BYTES: usize = HEAD_BYTES + SHORT_PAYLOAD_BYTES;
const NO_REPEAT: usize = usize::MAX;

/// Bytes to write records into.
pub(crate) trait Space {
    fn put(&mut self, at: usize, bytes: &[u8]);
}

impl Space for [u8] {
    #[inline(always)]
    fn put(&mut self, at: usize, bytes: &[u8]) {
        self[at..at + bytes.len()].copy_from_slice(bytes);
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Encoder {
    /// How many bytes and records it has written.
    pub used: usize,
    pub count: u32,
    /// The last type that it wrote, even before a restart. It has been checked.
    last_type: [u8; MAX_TYPE_BYTES],
    last_type_bytes: usize,
    /// That type's length, if the next record may leave it out; else `NO_REPEAT`.
    repeat_bytes: usize,
}

/// A record that has been checked and measured.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plan<'a> {
    /// Empty if it is left out.
    name: &'a [u8],
    metadata: &'a [u8],
    payload_bytes: usize,
    /// Where it will end.
    pub end: usize,
}

impl Encoder {
    pub fn new() -> Self {
        Self {
            used: 0,
            count: 0,
            last_type: [0; MAX_TYPE_BYTES],
            last_type_bytes: NO_REPEAT,
            repeat_bytes: NO_REPEAT,
        }
    }

    /// Goes on as if after this many bytes and records, of which it knows nothing.
    #[inline]
    pub fn restart(&mut self, used: usize, count: u32) {
        (self.used, self.count, self.repeat_bytes) = (used, count, NO_REPEAT);
    }

    /// Writes a record that is short and of the same type as the last, and returns its size.
    #[inline(always)]
    pub fn push_short(
        &mut self,
        free: &mut [u8],
        type_name: &str,
        payload: &[u8],
    ) -> Option<usize> {
        let free = free.first_chunk_mut::<SHORT_RECORD_BYTES>()?;
        if payload.len() > SHORT_PAYLOAD_BYTES || !self.repeats(type_name) {
            return None;
        }
        let bytes = HEAD_BYTES + payload.len();
        (self.used, self.count) = (self.used + bytes, self.count + 1);
        free.put(0, &(payload.len() as u32).to_le_bytes());
        short::copy(&mut free[..], HEAD_BYTES, payload);
        Some(bytes)
    }

    /// Whether its last record has this type.
    #[inline(always)]
    pub fn repeats(&self, type_name: &str) -> bool {
        type_name.len() == self.repeat_bytes && self.is_last_type(type_name)
    }

    #[inline(always)]
    pub fn plan<'a>(
        &self,
        type_name: &'a str,
        metadata: &'a [u8],
        payload_bytes: usize,
    ) -> Result<Plan<'a>> {
        if payload_bytes > MAX_PAYLOAD_BYTES {
            return Err(payload_too_large(payload_bytes));
        }
        let is_known = type_name.len() == self.last_type_bytes && self.is_last_type(type_name);
        if !is_known {
            check_type(type_name)?;
        }
        let name =
            if is_known && self.repeat_bytes != NO_REPEAT { &[] } else { type_name.as_bytes() };
        let field = |length_bytes, bytes: &[u8]| {
            if bytes.is_empty() { 0 } else { length_bytes + bytes.len() }
        };
        let end = self.used + HEAD_BYTES + field(1, name) + field(2, metadata) + payload_bytes;
        Ok(Plan { name, metadata, payload_bytes, end })
    }

    /// Writes all of a record but its payload, and returns the room for that. The plan must fit.
    #[inline(always)]
    pub fn begin<'a>(&mut self, free: &'a mut [u8], plan: Plan<'_>) -> &'a mut [u8] {
        let Plan { name, metadata, payload_bytes, end } = plan;
        let (mut head, mut at) = (payload_bytes as u32, HEAD_BYTES);
        if !name.is_empty() {
            free[at] = name.len() as u8;
            short::copy(free, at + 1, name);
            short::copy(&mut self.last_type[..], 0, name);
            (self.last_type_bytes, self.repeat_bytes) = (name.len(), name.len());
            (head, at) = (head | HAS_TYPE, at + 1 + name.len());
        }
        if !metadata.is_empty() {
            free.put(at, &(metadata.len() as u16).to_le_bytes());
            short::copy(free, at + 2, metadata);
            (head, at) = (head | HAS_METADATA, at + 2 + metadata.len());
        }
        free.put(0, &head.to_le_bytes());
        (self.used, self.count) = (end, self.count + 1);
        &mut free[at..at + payload_bytes]
    }

    /// Writes a whole record, and returns its size. The plan must fit.
    #[inline(always)]
    pub fn push(&mut self, free: &mut [u8], plan: Plan<'_>, payload: &[u8]) -> usize {
        let bytes = plan.end - self.used;
        short::copy(self.begin(free, plan), 0, payload);
        bytes
    }

    #[inline(always)]
    fn is_last_type(&self, type_name: &str) -> bool {
        self.last_type
            .get(..type_name.len())
            .is_some_and(|last| short::same(last, type_name.as_bytes()))
    }
}

#[cold]
fn payload_too_large(length: usize) -> Error {
    error!(
        TooLarge,
        "message too large: its payload is {length} bytes, and the limit is {MAX_PAYLOAD_BYTES} (1 MiB)"
    )
}
