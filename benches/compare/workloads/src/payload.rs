//! The bytes that workloads send: a tag word, a value word, then filler.
//!
//! Readers [`touch`] all of them, so that a zero-copy contestant pays for moving the bytes between
//! cores, as its users would.

/// Where a message stands in its run.
pub(crate) mod tag {
    pub const BODY: u64 = 1;
    /// The warm-up is over.
    pub const START: u64 = 2;
    /// Nothing follows.
    pub const END: u64 = 3;
}

pub(crate) struct Payload(Vec<u8>);

impl Payload {
    pub fn new(bytes: usize, tag: u64) -> Self {
        let mut payload = Self((0..bytes).map(|index| index as u8).collect());
        payload.0[..8].copy_from_slice(&tag.to_le_bytes());
        payload
    }

    pub fn with_value(&mut self, value: u64) -> &[u8] {
        self.0[8..16].copy_from_slice(&value.to_le_bytes());
        &self.0
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

#[inline]
pub(crate) fn tag_of(payload: &[u8]) -> u64 {
    u64::from_le_bytes(payload.as_chunks().0[0])
}

#[inline]
pub(crate) fn value_of(payload: &[u8]) -> u64 {
    u64::from_le_bytes(payload.as_chunks().0[1])
}

/// Reads every byte, about as cheaply as that can be done, and returns their sum as words.
#[inline]
pub fn touch(payload: &[u8]) -> u64 {
    let (blocks, rest) = payload.as_chunks();
    let sum = if blocks.is_empty() { 0 } else { sum_of_blocks(blocks) };
    let (words, rest) = rest.as_chunks();
    let words = words.iter().map(|word| u64::from_le_bytes(*word));
    let rest = rest.iter().map(|byte| u64::from(*byte));
    words.chain(rest).fold(sum, u64::wrapping_add)
}

/// Keeps many sums, so that no addition waits for the one before.
fn sum_of_blocks(blocks: &[[u8; 128]]) -> u64 {
    let mut sums = [0_u64; 16];
    for block in blocks {
        for (sum, word) in sums.iter_mut().zip(block.as_chunks().0) {
            *sum = sum.wrapping_add(u64::from_le_bytes(*word));
        }
    }
    sums.into_iter().fold(0, u64::wrapping_add)
}
