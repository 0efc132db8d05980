//! Turns a repeatable step into a figure: a warm-up, then the median of three rounds.

use std::thread::sleep;
use std::time::{Duration, Instant};

const ROUND: Duration = Duration::from_millis(120);

/// How long anything is waited for before its row fails.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = Instant::now();
    (work(), start.elapsed())
}

pub fn median(mut round: impl FnMut() -> f64) -> f64 {
    let mut rounds = [round(), round(), round()];
    rounds.sort_by(f64::total_cmp);
    rounds[1]
}

/// Things a second, of a step that says how many it did and how long they took. What else it
/// does, to prepare and to check, does not count.
pub fn rate_of_part(mut step: impl FnMut() -> (u64, Duration)) -> f64 {
    step();
    median(|| {
        let (start, mut things, mut spent) = (Instant::now(), 0, Duration::ZERO);
        while start.elapsed() < ROUND {
            let (done, took) = step();
            things += done;
            spent += took;
        }
        things as f64 / spent.as_secs_f64()
    })
}

/// Things a second, of a step that says how many it did.
pub fn rate(mut step: impl FnMut() -> u64) -> f64 {
    rate_of_part(|| timed(&mut step))
}

/// The mean seconds of a step that says how long it took.
pub fn seconds_of_part(mut step: impl FnMut() -> Duration) -> f64 {
    rate_of_part(|| (1, step())).recip()
}

/// The mean seconds of a step, without the dropping of its result.
pub fn seconds<T>(mut step: impl FnMut() -> T) -> f64 {
    seconds_of_part(|| timed(&mut step).1)
}

/// Polls until `probe` gives a value.
#[track_caller]
pub fn wait_for<T>(interval: Duration, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting");
        sleep(interval);
    }
}
