//! Reads a fuzzer's bytes as choices. Past their end there are zeros, so every input means something.

use crate::message::Seq;

#[derive(Debug)]
pub(crate) struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    /// This many bytes, or all that are left.
    pub fn bytes(&mut self, count: usize) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(count.min(self.0.len()));
        taken
    }

    /// A little-endian number of up to 8 bytes.
    pub fn number(&mut self, bytes: usize) -> u64 {
        self.bytes(bytes).iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte))
    }

    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.number(1) as usize % options.len()]
    }

    /// The usual word, one near it or near an edge, or any at all.
    pub fn word_like(&mut self, usual: u64) -> u64 {
        let (choice, step) = (self.number(1), self.number(1) as i8 as i64);
        let base = match choice % 8 {
            0..=2 => usual,
            3 => 0,
            4 => Seq::LIMIT.get(),
            5 => 1 << 63,
            6 => 1 << 40,
            _ => return self.number(8),
        };
        // Steps of one, of a line, of a page, and of the smallest ring.
        base.wrapping_add_signed(step << [0, 6, 12, 16][choice as usize / 8 % 4])
    }
}
