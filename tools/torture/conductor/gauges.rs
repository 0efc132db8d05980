//! Samples of a server's memory and descriptors, and whether they stay flat over its longest life.

use std::fs;
use std::time::{Duration, Instant};

/// A shorter life is all warming up, so its figures are given and not judged.
const JUDGED_LIFE: Duration = Duration::from_secs(240);
const SAMPLES_PER_RUN: u32 = 1000;

/// Each gauge's name, and the growth that it is allowed besides a tenth. Caches with a limit fill a
/// little with each fault, and a pool keeps the threads that a stall of the disk has called for.
const GAUGES: [(&str, u64); 3] = [("KiB of memory", 1024), ("descriptors", 6), ("threads", 16)];

type Sample = [u64; GAUGES.len()];

pub struct Gauges {
    interval: Duration,
    life: Life,
    longest: Life,
}

#[derive(Clone, Default)]
struct Life {
    pid: u32,
    samples: Vec<(Instant, Sample)>,
}

impl Gauges {
    pub fn new(run: Duration) -> Self {
        Self { interval: run / SAMPLES_PER_RUN, life: Life::default(), longest: Life::default() }
    }

    pub fn sample(&mut self, pid: u32) {
        if pid != self.life.pid {
            self.longest = self.longest().clone();
            self.life = Life { pid, samples: Vec::new() };
        }
        if self.life.samples.last().is_none_or(|(at, _)| at.elapsed() > self.interval) {
            self.life.samples.extend(measure(pid).map(|sample| (Instant::now(), sample)));
        }
    }

    /// For each gauge, a line with its median in each quarter of the life, and whether it grew.
    pub fn verdicts(&self) -> Vec<(String, bool)> {
        let samples = &self.longest().samples;
        let [(birth, _), _, _, .., (end, _)] = samples[..] else { return Vec::new() };
        let verdict = |(gauge, (name, slack)): (usize, (&str, u64))| {
            let medians = medians(&Vec::from_iter(samples.iter().map(|(_, it)| it[gauge])));
            let life = end - birth;
            let line = format!("{name} by quarters of a life of {life:.0?}: {medians:?}");
            (line, life >= JUDGED_LIFE && has_grown(medians, slack))
        };
        GAUGES.into_iter().enumerate().map(verdict).collect()
    }

    fn longest(&self) -> &Life {
        std::cmp::max_by_key(&self.longest, &self.life, |life| life.samples.len())
    }
}

fn medians(values: &[u64]) -> [u64; 4] {
    std::array::from_fn(|index| {
        let mut quarter = values[values.len() * index / 4..values.len() * (index + 1) / 4].to_vec();
        quarter.sort();
        quarter[quarter.len() / 2]
    })
}

fn has_grown([_warming_up, second, _, last]: [u64; 4], slack: u64) -> bool {
    last > second + second / 10 + slack
}

/// Memory is what the process has apart from mapped files.
pub fn measure(pid: u32) -> Option<Sample> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let field = |name| status.split_whitespace().skip_while(|it| *it != name).nth(1)?.parse().ok();
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).ok()?.count() as u64;
    Some([field("RssAnon:")?, descriptors, field("Threads:")?])
}

#[test]
fn a_slow_leak_is_growth_and_noise_or_warming_up_is_not() {
    let grows = |value: fn(u64) -> u64| has_grown(medians(&Vec::from_iter((0..400).map(value))), 6);
    assert!(grows(|step| 40 + step / 10));
    assert!(!grows(|step| 40 + step % 17));
    assert!(!grows(|step| step.min(90)));
}
