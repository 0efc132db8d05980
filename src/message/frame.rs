//! A frame: messages that are stored together, with one time and one checksum.
//!
//! Its body is one record for each message, then a trailer about the frame as a whole.

use super::{MAX_BATCH_BYTES, Seq, Time};

/// The sizes of a body, which travel beside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Shape {
    pub body_bytes: u32,
    pub count: u32,
    /// How many of the body's bytes, at its end, are the trailer.
    pub trailer_bytes: u8,
}

impl Shape {
    /// The largest body, with room for any trailer after the largest batch.
    pub const MAX_BODY_BYTES: u32 = MAX_BATCH_BYTES as u32 + u8::MAX as u32;

    /// The length in the low half, then 24 bits of count and 8 of trailer length.
    #[inline]
    pub fn to_word(self) -> u64 {
        u64::from(self.body_bytes)
            | u64::from(self.count) << 32
            | u64::from(self.trailer_bytes) << 56
    }

    /// Refuses sizes that no body has.
    #[inline]
    pub fn from_word(word: u64) -> Option<Self> {
        let shape = Self {
            body_bytes: word as u32,
            count: (word >> 32) as u32 & 0xff_ffff,
            trailer_bytes: (word >> 56) as u8,
        };
        let sane = shape.count > 0
            && shape.count + u32::from(shape.trailer_bytes) < shape.body_bytes
            && shape.body_bytes <= Self::MAX_BODY_BYTES;
        sane.then_some(shape)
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
    shape: Shape,
    buffer: Vec<u8>,
}

impl Frame {
    /// Makes room for a body of this shape, for the caller to fill.
    #[inline]
    pub fn reshape(&mut self, shape: Shape) -> &mut [u8] {
        let length = shape.body_bytes as usize;
        if self.buffer.len() < length {
            self.buffer.resize(length, 0);
        }
        self.shape = shape;
        &mut self.buffer[..length]
    }

    #[inline]
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The number after its last message.
    #[inline]
    pub fn end(&self) -> Seq {
        self.first + u64::from(self.shape.count)
    }

    /// The body without its trailer.
    #[inline]
    pub fn records(&self) -> &[u8] {
        let length = self.shape.body_bytes - u32::from(self.shape.trailer_bytes);
        self.buffer.get(..length as usize).unwrap_or_default()
    }
}
