//! The time for a frame, read from the system clock at most about a microsecond before.
//!
//! Reading that clock would cost more than the rest of a small append. The cycle counter is much
//! cheaper, and needs no calibration if it only says whether the last reading is still fresh.

use crate::message::Time;

/// Every x86-64 cycle counter runs at 1 GHz or more.
const FRESH_CYCLES: u64 = 1000;

#[derive(Debug, Default)]
pub(crate) struct Clock {
    read_at_cycle: u64,
    reading: Time,
}

impl Clock {
    #[inline(always)]
    pub fn now(&mut self) -> Time {
        #[cfg(target_arch = "x86_64")]
        let cycle = safe_arch::read_timestamp_counter();
        #[cfg(not(target_arch = "x86_64"))]
        let cycle = self.read_at_cycle.wrapping_add(FRESH_CYCLES);

        if cycle.wrapping_sub(self.read_at_cycle) >= FRESH_CYCLES {
            (self.read_at_cycle, self.reading) = (cycle, Time::now());
        }
        self.reading
    }
}
