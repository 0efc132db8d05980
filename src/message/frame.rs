//! A frame: messages that are stored together, with one time and one checksum.
//!
//! Its body is one record for each message, then a trailer about the frame as a whole.

use super::{MAX_BATCH_BYTES, Seq, Time};

/// The sizes of a body, in the one word that travels beside it.
///
/// ```text
/// bits 0-31   the body's length
/// bits 32-55  how many messages it holds
/// bits 56-63  how many of its bytes, at its end, are the trailer
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Shape(u64);

impl Shape {
    /// The largest body, with room for any trailer after the largest batch.
    pub const MAX_BODY_BYTES: u32 = MAX_BATCH_BYTES as u32 + u8::MAX as u32;

    #[inline]
    pub fn new(body_bytes: u32, count: u32, trailer_bytes: u8) -> Self {
        Self(u64::from(body_bytes) | u64::from(count) << 32 | u64::from(trailer_bytes) << 56)
    }

    /// Refuses sizes that no body has.
    #[inline]
    pub fn from_word(word: u64) -> Option<Self> {
        let shape = Self(word);
        let sane = shape.count() > 0
            && shape.count() + shape.trailer_bytes() < shape.body_bytes()
            && shape.body_bytes() <= Self::MAX_BODY_BYTES;
        sane.then_some(shape)
    }

    #[inline]
    pub fn to_word(self) -> u64 {
        self.0
    }

    #[inline]
    pub fn body_bytes(self) -> u32 {
        self.0 as u32
    }

    #[inline]
    pub fn count(self) -> u32 {
        (self.0 >> 32) as u32 & 0xff_ffff
    }

    #[inline]
    pub fn trailer_bytes(self) -> u32 {
        (self.0 >> 56) as u32
    }
}

/// Encoded messages that are ready to be stored.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Body<'a> {
    pub bytes: &'a [u8],
    pub shape: Shape,
    /// The CRC-32 of `bytes`.
    pub crc: u32,
}

/// A private copy of a stored frame. Its buffer is reused, so reading allocates nothing.
#[derive(Debug, Default)]
pub(crate) struct Frame {
    pub first: Seq,
    pub time: Time,
    /// In a ring: how many lines before it the frame before starts, or 0 if that is not known.
    pub back_lines: u32,
    shape: Shape,
    buffer: Vec<u8>,
}

impl Frame {
    /// Makes room for a body of this shape, for the caller to fill.
    #[inline(always)]
    pub fn reshape(&mut self, shape: Shape) -> &mut [u8] {
        let length = shape.body_bytes() as usize;
        if self.buffer.len() < length {
            self.grow(length);
        }
        self.shape = shape;
        &mut self.buffer[..length]
    }

    #[cold]
    fn grow(&mut self, length: usize) {
        self.buffer.resize(length, 0);
    }

    #[inline]
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The number after its last message.
    #[inline]
    pub fn end(&self) -> Seq {
        self.first + u64::from(self.shape.count())
    }

    pub fn trailer(&self) -> &[u8] {
        self.buffer.get(self.records().len()..self.shape.body_bytes() as usize).unwrap_or_default()
    }

    /// The body without its trailer.
    #[inline]
    pub fn records(&self) -> &[u8] {
        let length = self.shape.body_bytes() - self.shape.trailer_bytes();
        self.buffer.get(..length as usize).unwrap_or_default()
    }
}
