//! Copying a frame's body into the ring, and out again.

use super::layout::LINE;
use super::stored::FRAME_HEADER_BYTES;
use super::{Memory, Position, Ring};
use crate::message::Body;

/// How much of a body shares a line with its frame's header.
const FIRST_LINE_BYTES: usize = (LINE - FRAME_HEADER_BYTES) as usize;

impl<M: Memory> Ring<M> {
    /// Writes the body of the frame at `offset`.
    #[inline(always)]
    pub(super) fn write_body(&self, offset: u64, position: Position, body: Body<'_>) {
        // Readers poll the first line, and each poll takes it away. So it is written last, at one go.
        if let Some((first_line, rest)) = body.bytes.split_first_chunk::<FIRST_LINE_BYTES>() {
            match self.would_fault(rest.len()) && !self.has_straggler(position) {
                true => self.memory.write_cold(offset + LINE, rest),
                false => self.memory.write(offset + LINE, rest),
            }
            self.memory.write(offset + FRAME_HEADER_BYTES, first_line);
        } else {
            self.memory.write(offset + FRAME_HEADER_BYTES, body.bytes);
        }
    }

    /// Copies out the body of the frame at `offset`, and returns the CRC of the copy.
    #[inline(always)]
    pub(super) fn read_body(&self, offset: u64, into: &mut [u8]) -> u32 {
        self.memory.read(offset + FRAME_HEADER_BYTES, into);
        crc32fast::hash(into)
    }
}
