//! All that the protocol needs from the machine.
//!
//! The product runs on a [`Mapping`](super::Mapping). Tests run the same protocol code on memory
//! that reorders, stops at any step, or loses power.

use std::io;
use std::sync::atomic::{self, Ordering};
use std::time::{Duration, Instant};
use std::{hint, thread};

use super::layout::LINE;

/// Bytes that other processes use at the same time. Words are 64 bits at multiples of 8.
pub(crate) trait Memory {
    /// How many bytes there are: fewer than the layout has, if the file was cut short.
    fn len(&self) -> u64;

    /// The order is relaxed or acquiring.
    fn load(&self, offset: u64, order: Ordering) -> u64;

    fn store(&self, offset: u64, value: u64, order: Ordering);

    /// A sequentially consistent compare-and-swap. Says whether it swapped.
    fn swap_if(&self, offset: u64, expected: u64, new: u64) -> bool;

    /// Copies bytes out. They may be torn, so the caller must validate the copy.
    fn read(&self, offset: u64, into: &mut [u8]);

    /// Copies bytes in, to a region that nobody else may write.
    fn write(&self, offset: u64, bytes: &[u8]);

    /// Makes all earlier writes, by any process, survive a power cut.
    fn sync(&self) -> io::Result<()>;

    /// Keeps this handle's other threads from syncing meanwhile. Linux tells each open file of a
    /// failure only once, so a second sync could succeed before the first has made that known.
    fn syncing_alone<T>(&self, sync: impl FnOnce() -> T) -> T {
        sync()
    }

    /// Takes the lock on this byte, unless a living handle has it.
    fn try_lock(&self, offset: u64) -> io::Result<bool>;

    fn unlock(&self, offset: u64);

    /// As [`Self::write`], for many bytes in pages that a sync has cleaned.
    fn write_cold(&self, offset: u64, bytes: &[u8]) {
        self.write(offset, bytes);
    }

    #[inline]
    fn fence(&self, order: Ordering) {
        atomic::fence(order);
    }

    /// Relaxed loads of consecutive words, first to last.
    #[inline(always)]
    fn load_words<const N: usize>(&self, offset: u64) -> [u64; N] {
        std::array::from_fn(|n| self.load(offset + 8 * n as u64, Ordering::Relaxed))
    }

    /// Stores to consecutive words, first to last.
    #[inline(always)]
    fn store_words<const N: usize>(&self, offset: u64, values: [u64; N], order: Ordering) {
        for (value, n) in values.into_iter().zip(0..) {
            self.store(offset + 8 * n, value, order);
        }
    }

    /// Replaces a word with a function of itself.
    fn update(&self, offset: u64, change: impl Fn(u64) -> u64) {
        loop {
            let old = self.load(offset, Ordering::Acquire);
            if change(old) == old || self.swap_if(offset, old, change(old)) {
                return;
            }
        }
    }

    /// A hint that the line at this offset will soon be read.
    #[inline]
    fn prefetch(&self, _offset: u64) {}

    /// A hint that the line at this offset will soon be written.
    #[inline]
    fn prefetch_to_write(&self, _offset: u64) {}

    /// Waits until another process makes `pending` false, or for `patience`.
    fn wait_while(&self, patience: Duration, pending: impl Fn() -> bool) {
        /// A publisher that has a core finishes within this. After it, make way for one that has none.
        const SPIN: Duration = Duration::from_micros(5);
        const YIELD: Duration = Duration::from_micros(200);

        let start = Instant::now();
        while pending() {
            match start.elapsed() {
                waited if waited >= patience => return,
                waited if waited >= YIELD => thread::sleep(YIELD),
                waited if waited >= SPIN => thread::yield_now(),
                _ => hint::spin_loop(),
            }
        }
    }
}

/// Gives a hint about each line of a region, and about two at least, so that most need no loop.
#[inline(always)]
pub(super) fn each_line(offset: u64, bytes: u64, hint: impl Fn(u64)) {
    hint(offset);
    hint(offset + LINE);
    if bytes > 2 * LINE {
        (2..bytes / LINE).for_each(|line| hint(offset + line * LINE));
    }
}
