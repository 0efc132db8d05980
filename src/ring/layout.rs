//! Where things are in a ring file. All numbers are little-endian.
//!
//! ```text
//!      0  header          never changes
//!   4096  checkpoint      what must be true after a power cut
//!   8192  control words   one to each pair of cache lines
//!  12288  slots           512 of 256 bytes, one for each publisher
//! 143360  epochs          the rest of the checkpoint
//! 159744  data            `capacity` bytes of frames
//!         epochs          second copy
//!         checkpoint      second copy
//!         header          second copy
//! ```

use std::ops::{Add, Sub};

/// Frames start and end on multiples of this, a cache line.
pub const LINE: u64 = 64;
pub const PAGE: u64 = 4096;

const CONTROL: u64 = 2 * PAGE;
/// Names the last claim. See [`Cursor`](super::control::Cursor).
pub const CURSOR: u64 = CONTROL;
/// Not zero while a publisher asks for a turn. It travels with the cursor.
pub const KNOCK: u64 = CURSOR + 8;
/// No write has reached this position, so what lies less than a lap below it is intact.
pub const FRONTIER: u64 = CONTROL + 2 * LINE;
/// The frontier again, with all bits inverted, so that zero sets no bound. The lower one counts.
pub const FRONTIER_COPY: u64 = FRONTIER + 8;
/// No message gets a number from this one on. It never exceeds the ceiling in the checkpoint.
pub const CEILING: u64 = CONTROL + 4 * LINE;
/// No slot from this one on has ever been taken.
pub const SLOTS_USED: u64 = CONTROL + 6 * LINE;
/// How many claims were fenced.
pub const FENCED: u64 = CONTROL + 8 * LINE;
/// All messages before this one are on disk. Beside it: whether someone is syncing, and how many have.
pub const SYNCED_UNTIL: u64 = CONTROL + 12 * LINE;
pub const SYNCING: u64 = SYNCED_UNTIL + 8;
pub const SYNCS: u64 = SYNCED_UNTIL + 16;
/// Hints: the frontier at the last sync, and how far it had moved since the one before.
pub const SYNCED_FRONTIER: u64 = SYNCED_UNTIL + 24;
pub const SYNC_STRIDE: u64 = SYNCED_UNTIL + 32;
/// Not zero once any process has seen a sync fail.
pub const SYNC_FAILED: u64 = CONTROL + 10 * LINE;

/// Zero, or 1 more than a position that must not be overwritten. On the next line, for whom.
pub const HOLD: u64 = CONTROL + 14 * LINE;
pub const HOLDER: u64 = HOLD + LINE;

const SLOTS: u64 = 3 * PAGE;
const SLOT_BYTES: u64 = 4 * LINE;
pub const SLOT_COUNT: u64 = 512;

const EPOCHS: u64 = SLOTS + SLOT_COUNT * SLOT_BYTES;
pub const EPOCHS_BYTES: u64 = 4 * PAGE;

pub const DATA: u64 = EPOCHS + EPOCHS_BYTES;

const _: () = assert!(DATA == 159_744 && DATA.is_multiple_of(PAGE));
const _: () = assert!(cfg!(all(target_endian = "little", target_pointer_width = "64")));

pub const fn file_bytes(capacity: u64) -> u64 {
    DATA + capacity + EPOCHS_BYTES + 2 * PAGE
}

pub const fn headers(file_bytes: u64) -> [u64; 2] {
    [0, file_bytes.saturating_sub(PAGE)]
}

pub const fn checkpoints(capacity: u64) -> [u64; 2] {
    [PAGE, DATA + capacity + EPOCHS_BYTES]
}

/// Where the epochs of each copy of the checkpoint are.
pub const fn epochs(capacity: u64) -> [u64; 2] {
    [EPOCHS, DATA + capacity]
}

/// One publisher's words. A lock on the slot's first byte proves that its owner lives.
///
/// ```text
///   0  mark position    the region that the owner may still write,
///   8  mark length      which is none if the position is NO_MARK
///  64  note 0
/// 128  note 1
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub u64);

impl Slot {
    /// The slot of the server that owns the ring.
    pub const OWNER: Self = Self(0);
    pub const NO_MARK: u64 = u64::MAX;

    #[inline]
    pub const fn mark_position(self) -> u64 {
        SLOTS + self.0 * SLOT_BYTES
    }

    #[inline]
    pub const fn mark_length(self) -> u64 {
        self.mark_position() + 8
    }

    #[inline]
    pub const fn note(self, which: u64) -> u64 {
        self.mark_position() + (1 + which) * LINE
    }
}

/// A count of bytes since the ring was created. It only grows, and is a multiple of [`LINE`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(pub u64);

impl Position {
    /// Whether a number from the file can be a position. The limit, 14 years of writing at
    /// 20 GB/s, keeps sums from overflowing.
    #[inline]
    pub const fn is_sane(self) -> bool {
        self.0 < 1 << 63 && self.0.is_multiple_of(LINE)
    }
}

impl Add<u64> for Position {
    type Output = Self;

    #[inline]
    fn add(self, bytes: u64) -> Self {
        Self(self.0 + bytes)
    }
}

/// The bytes from `earlier` up to this position; 0 if it is not earlier.
impl Sub for Position {
    type Output = u64;

    #[inline]
    fn sub(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}
