//! A limit on how long the server looks through messages for one client before it does other work.
//!
//! A selection near its limits can take milliseconds for one message, so bytes are no measure.

use std::time::{Duration, Instant};

use crate::message::Selection;

/// How many costly turns are taken at once. Others wait, so threads are left for all other work.
pub(super) const MAX_COSTLY_TURNS: usize = 4;
/// With a cheap selection, reading the clock would cost more than looking at a message.
const MESSAGES_PER_CLOCK_READ: u32 = 128;

#[derive(Debug)]
pub(super) struct Turn {
    until: Instant,
    stride: u32,
    /// How many more messages it takes before it reads the clock. At 0 it is over.
    left: u32,
}

impl Turn {
    pub fn new(length: Duration, selection: &Selection) -> Self {
        let stride = if selection.is_costly() { 1 } else { MESSAGES_PER_CLOCK_READ };
        Self { until: Instant::now() + length, stride, left: stride }
    }

    /// Whether one more message may be looked at. The first always may.
    #[inline]
    pub fn admits_one(&mut self) -> bool {
        let Some(left) = self.left.checked_sub(1) else { return false };
        self.left = if left == 0 && Instant::now() < self.until { self.stride } else { left };
        true
    }

    pub fn is_over(&self) -> bool {
        self.left == 0
    }
}
