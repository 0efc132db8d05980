//! The clock of x86-64, which is the system's to within about a microsecond.
//!
//! Reading that clock would cost as much as the rest of a small append. So it is read every few
//! microseconds, and the cycle counter fills in between, at the rate that the last two readings
//! show. Each doubt is settled towards the earlier time.

use safe_arch::read_timestamp_counter;

use crate::message::Time;

/// How long a reading is carried forward at most. Every x86-64 counter runs at 1 GHz or more.
const LONGEST_CYCLES: u64 = 16_000;
/// A reading that takes longer was interrupted, and shows no rate.
const SHARP_CYCLES: u64 = 250;
/// A rate of one nanosecond a cycle. Only a step of the system clock makes it seem higher.
const RATE_UNIT: u64 = 1 << 16;

/// The system clock's time at some moment between two values of the cycle counter.
#[derive(Clone, Copy, Debug, Default)]
struct Reading {
    before: u64,
    time: Time,
    after: u64,
}

impl Reading {
    fn is_sharp(self) -> bool {
        self.after.wrapping_sub(self.before) < SHARP_CYCLES
    }
}

#[derive(Debug, Default)]
pub(crate) struct Clock {
    last: Reading,
    rate: u64,
    good_for_cycles: u64,
}

impl Clock {
    #[inline(always)]
    pub fn now(&mut self) -> Time {
        let before = read_timestamp_counter();
        self.at(before).unwrap_or_else(|| {
            let time = Time::now();
            self.set(Reading { before, time, after: read_timestamp_counter() });
            time
        })
    }

    #[inline(always)]
    fn at(&self, cycle: u64) -> Option<Time> {
        let cycles = cycle.wrapping_sub(self.last.after);
        (cycles < self.good_for_cycles).then(|| {
            Time::from_nanos(self.last.time.nanos().wrapping_add(cycles * self.rate / RATE_UNIT))
        })
    }

    /// A rate is used for at most twice as long as it was measured, which bounds its error.
    #[cold]
    fn set(&mut self, reading: Reading) {
        let earlier = std::mem::replace(&mut self.last, reading);
        let cycles = reading.after.wrapping_sub(earlier.before).max(1);
        let nanos = reading.time.nanos().saturating_sub(earlier.time.nanos());
        self.rate = (nanos.saturating_mul(RATE_UNIT) / cycles).min(RATE_UNIT);
        let has_rate = earlier.is_sharp() && reading.is_sharp() && cycles < 4 * LONGEST_CYCLES;
        self.good_for_cycles = if has_rate { LONGEST_CYCLES.min(2 * cycles) } else { 0 };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// At 2.5 GHz.
    fn truth(cycle: u64) -> u64 {
        1_000_000_000 + cycle * 2 / 5
    }

    #[test]
    fn it_is_never_ahead_nor_a_microsecond_behind_whatever_pauses_and_interrupts_it() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut pause = || if random.u8(..50) == 0 { 1 << random.u8(..30) } else { 40 };
        let (mut clock, mut cycle, mut readings) = (Clock::default(), 1 << 32, 0);
        for _ in 0..100_000 {
            cycle += pause();
            if let Some(time) = clock.at(cycle) {
                assert!((truth(cycle) - 1000..=truth(cycle) + 2).contains(&time.nanos()));
                continue;
            }
            let (before, read) = (cycle, cycle + pause());
            cycle = read + pause();
            clock.set(Reading { before, time: Time::from_nanos(truth(read)), after: cycle });
            readings += 1;
        }
        assert!(readings < 20_000, "it read the system clock {readings} times");
    }

    #[test]
    fn a_step_of_the_system_clock_is_not_taken_for_a_rate() {
        let (mut clock, hour) = (Clock::default(), 3_600_000_000_000);
        for (cycle, nanos) in [(10_000, truth(10_000)), (20_000, hour)] {
            clock.set(Reading { before: cycle, time: Time::from_nanos(nanos), after: cycle });
        }
        let latest = (20_000..100_000).filter_map(|cycle| clock.at(cycle)).max().unwrap();
        assert!(latest.nanos() <= hour + LONGEST_CYCLES);
    }
}
