//! From a contest's outcomes to a row's figures: each side's best configuration, by its median.

use anyhow::{Context, Result, bail};
use workloads::{Outcome, Setup};

use crate::contest::Results;
use crate::rows::Row;

/// A selective scan takes one message in this many.
pub const SCANNED_PER_MESSAGE: usize = 100;

/// The figure that a row takes from an outcome.
#[derive(Clone, Copy, Debug)]
pub enum Metric {
    Rate,
    /// The rate of a selective scan, counting what it passes over.
    Scanned,
    P50,
    P999,
    ServerCpu,
    ServerMemory,
}

impl Metric {
    pub fn unit(self) -> &'static str {
        match self {
            Self::Rate | Self::Scanned => "msg/s",
            Self::P50 | Self::P999 => "ns",
            Self::ServerCpu => "% of a core",
            Self::ServerMemory => "MiB",
        }
    }

    fn of(self, outcome: Outcome) -> Result<f64> {
        match (self, outcome) {
            (Self::Rate, Outcome::Rate { messages_per_second }) => Ok(messages_per_second),
            (Self::Scanned, _) => Ok(Self::Rate.of(outcome)? * SCANNED_PER_MESSAGE as f64),
            (Self::P50, Outcome::Latency { p50_ns, .. }) => Ok(p50_ns),
            (Self::P999, Outcome::Latency { p999_ns, .. }) => Ok(p999_ns),
            (Self::ServerCpu, Outcome::ServerLoad { core_percent, .. }) => Ok(core_percent),
            (Self::ServerMemory, Outcome::ServerLoad { memory_mib, .. }) => Ok(memory_mib),
            _ => bail!("{outcome:?} has no {self:?}"),
        }
    }

    /// How many times better `ours` is than `theirs`.
    fn advantage(self, ours: f64, theirs: f64) -> f64 {
        match self {
            Self::Rate | Self::Scanned => ours / theirs,
            Self::P50 | Self::P999 | Self::ServerCpu | Self::ServerMemory => theirs / ours,
        }
    }
}

pub struct Score<'a> {
    pub row: &'a Row,
    pub hops_ns: Vec<f64>,
    pub ringbus: Best,
    pub peer: Option<Best>,
}

pub struct Best {
    pub setup: Setup,
    pub value: f64,
    /// How many runs `value` is the median of.
    pub runs: usize,
}

impl<'a> Score<'a> {
    pub fn new(row: &'a Row, results: &Results) -> Result<Self> {
        Ok(Self {
            row,
            hops_ns: results.hops_ns.clone(),
            ringbus: best(row.ringbus, row.metric, results)?.context("a row without ringbus")?,
            peer: best(row.peers, row.metric, results)?,
        })
    }

    /// Above 1 where ringbus is better.
    pub fn ratio(&self) -> Option<f64> {
        let peer = self.peer.as_ref()?;
        Some(self.row.metric.advantage(self.ringbus.value, peer.value))
    }
}

fn best(side: &[Setup], metric: Metric, results: &Results) -> Result<Option<Best>> {
    let mut best: Option<Best> = None;
    for (setup, outcomes) in results.outcomes.iter().filter(|(setup, _)| side.contains(setup)) {
        let values = outcomes.iter().map(|&outcome| metric.of(outcome));
        let value = median(values.collect::<Result<_>>()?);
        if best.as_ref().is_none_or(|best| metric.advantage(value, best.value) > 1.0) {
            best = Some(Best { setup: *setup, value, runs: outcomes.len() });
        }
    }
    Ok(best)
}

/// `values` must not be empty.
pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}
