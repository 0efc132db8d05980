//! Keeps a polling reader off the heels of a fast publisher.
//!
//! Each poll at the end of the ring takes away the cache line that the publisher needs next, which
//! can slow it tenfold. So a reader that has just read a dense run of frames lets the next run
//! build up. The pause sustains itself only above about 8 M frames or 8 GB a second; at any lower
//! rate it dies away, and each frame is seen as early as it can be.

use std::time::{Duration, Instant};

use crate::ring::spin_until;

const PAUSE_NANOS_PER_FRAME: u64 = 128;
const BYTES_PER_PAUSE_NANO: u64 = 8;
const LONGEST_PAUSE_NANOS: u64 = 10_000;

#[derive(Debug, Default)]
pub(super) struct Pacing {
    /// The run of frames since the reader was last caught up.
    frames: u64,
    bytes: u64,
    resume: Option<Instant>,
}

impl Pacing {
    #[inline(always)]
    pub fn before_poll(&mut self) {
        if let Some(resume) = self.resume {
            spin_until(resume);
            self.resume = None;
        }
    }

    #[inline(always)]
    pub fn got_frame(&mut self, bytes: u32) {
        self.frames += 1;
        self.bytes += u64::from(bytes);
    }

    #[inline(always)]
    pub fn caught_up(&mut self) {
        if self.frames > 1 {
            let nanos = self.frames * PAUSE_NANOS_PER_FRAME + self.bytes / BYTES_PER_PAUSE_NANO;
            self.resume =
                Some(Instant::now() + Duration::from_nanos(nanos.min(LONGEST_PAUSE_NANOS)));
        }
        (self.frames, self.bytes) = (0, 0);
    }
}
