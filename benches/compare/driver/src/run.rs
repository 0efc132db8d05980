//! One run: a publisher and a reader of one contestant, as two processes on two cores, with the
//! cache-line hop measured just before and just after.

use anyhow::{Result, ensure};
use workloads::{GO, Job, Outcome, READY, Role, Setup, Workload};

use crate::machine;
use crate::process::{PATIENCE, Process, pinned};
use crate::services::{Services, Site};

pub struct Run {
    pub outcome: Outcome,
    pub hops_ns: [f64; 2],
}

pub fn run(site: &Site, workload: Workload, setup: Setup) -> Result<Run> {
    // No server runs during a probe: Aeron's driver is busy enough to distort it.
    let hop_before_ns = machine::hop_ns(site.cores)?;
    let outcome = measure(site, workload, setup)?;
    let hop_after_ns = machine::hop_ns(site.cores)?;
    Ok(Run { outcome, hops_ns: [hop_before_ns, hop_after_ns] })
}

fn measure(site: &Site, workload: Workload, setup: Setup) -> Result<Outcome> {
    let services = Services::start(site, setup)?;
    let start = |role, core| {
        let addresses = services.addresses.clone();
        let job = serde_json::to_string(&Job { role, workload, setup, addresses })?;
        let process = Process::spawn(pinned(services.client, core)?.arg(job))?;
        let answer = process.read_line(PATIENCE)?;
        ensure!(answer == READY, "expected {READY:?}, not {answer:?}");
        Ok(process)
    };
    let mut reader = start(Role::Reader, site.cores.reader)?;
    let mut publisher = start(Role::Publisher, site.cores.publisher)?;

    reader.write_line(GO)?;
    publisher.write_line(GO)?;
    let measurer = match workload.pattern.measured_by() {
        Role::Publisher => &publisher,
        Role::Reader => &reader,
    };
    let answer = measurer.read_line(workload.warm_up + workload.measured + PATIENCE)?;

    reader.finish()?;
    publisher.finish()?;
    Ok(serde_json::from_str(&answer)?)
}
