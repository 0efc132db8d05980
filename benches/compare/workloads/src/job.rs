//! What the driver asks of a contestant's process, and what it gets back. Both travel as JSON.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use crate::{Lane, Setup, Waiting};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub role: Role,
    pub workload: Workload,
    pub setup: Setup,
    /// Where to find each lane, indexed by [`Lane`]. Each contestant has its own kind of address.
    pub addresses: [String; 2],
    /// The forward lane's directory, for what a server lets only local clients set up.
    pub directory: PathBuf,
}

impl Job {
    /// Reads the job from this process's only argument.
    pub fn from_args() -> Result<Self> {
        let json = std::env::args().nth(1).unwrap_or_default();
        serde_json::from_str(&json).context("expected a job as JSON; use benches/compare/run")
    }

    pub fn address(&self, lane: Lane) -> &str {
        &self.addresses[lane as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Role {
    Publisher,
    Reader,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workload {
    pub pattern: Pattern,
    pub link: Link,
    pub payload_bytes: usize,
    pub waiting: Waiting,
    /// How long to work before measuring, so that pages are mapped and caches are warm.
    pub warm_up: Duration,
    pub measured: Duration,
}

/// What lies between the publisher and the reader.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Link {
    SharedMemory,
    /// A server, which both reach over loopback.
    Tcp,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Pattern {
    /// Send as fast as the reader takes them.
    Stream,
    /// One message in flight, which the reader echoes.
    PingPong,
    /// One message every `interval`, stamped with the clock.
    Paced { interval: Duration },
    /// Send as fast as the server confirms them, with no reader.
    Write,
    /// Store this many messages, and only then read them. The count stands in for the durations.
    CatchUp { messages: u64 },
    /// The same, but read from a durable queue. The clock stops when the last acknowledgement is confirmed.
    Acked { messages: u64 },
    /// This many readers wait, and nothing is sent.
    Idle { readers: usize },
}

/// The result of one run. Latencies are one way.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Outcome {
    Rate { messages_per_second: f64 },
    Latency { p50_ns: f64, p999_ns: f64 },
    ServerLoad { core_percent: f64, memory_mib: f64 },
}

impl Outcome {
    /// Summarises times that each span `legs` one-way trips.
    pub(crate) fn latency(times_ns: &Histogram<u64>, legs: u32) -> Self {
        let one_way_ns = |quantile| times_ns.value_at_quantile(quantile) as f64 / f64::from(legs);
        Self::Latency { p50_ns: one_way_ns(0.5), p999_ns: one_way_ns(0.999) }
    }
}

/// A histogram of nanoseconds, allocated in full so that recording never grows it.
pub(crate) fn histogram() -> Result<Histogram<u64>> {
    const LONGEST_NS: u64 = 60_000_000_000;
    Ok(Histogram::new_with_max(LONGEST_NS, 3)?)
}
