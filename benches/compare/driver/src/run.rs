//! One run: a publisher and a reader of one contestant, as two processes, with the
//! cache-line hop measured just before and just after.

use std::process::Command;

use anyhow::{Result, ensure};
use workloads::{GO, Job, Link, Outcome, Pattern, READY, Role, Setup, Workload};

use crate::process::{PATIENCE, Process, pinned, sibling};
use crate::services::{Services, Site};
use crate::{load, machine};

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
    let services = Services::start(site, setup, workload.link)?;
    let start = |&role: &Role| {
        let mut command = match (workload.link, role) {
            (Link::SharedMemory, Role::Publisher) => pinned(services.client, site.cores.publisher)?,
            (Link::SharedMemory, Role::Reader) => pinned(services.client, site.cores.reader)?,
            (Link::Tcp, _) => Command::new(sibling(services.client)?),
        };
        // Aeron's clients then fault their terms in before the clock starts.
        command.env("AERON_CLIENT_PRE_TOUCH_MAPPED_MEMORY", "true");
        let (addresses, directory) = (services.addresses(role), services.forward_directory());
        let job = serde_json::to_string(&Job { role, workload, setup, addresses, directory })?;
        let process = Process::spawn(command.arg(job))?;
        let answer = process.read_line(PATIENCE)?;
        ensure!(answer == READY, "expected {READY:?}, not {answer:?}");
        Ok(process)
    };
    let roles: &[Role] = match workload.pattern {
        Pattern::Write => &[Role::Publisher],
        Pattern::Idle { .. } => &[Role::Reader],
        _ => &[Role::Reader, Role::Publisher],
    };
    let mut clients = roles.iter().map(start).collect::<Result<Vec<_>>>()?;
    clients.iter_mut().try_for_each(|client| client.write_line(GO))?;

    let report_of = |client: &Process| -> Result<Outcome> {
        let answer = client.read_line(workload.warm_up + workload.measured + PATIENCE)?;
        Ok(serde_json::from_str(&answer)?)
    };
    let outcome = match workload.pattern {
        Pattern::Idle { .. } => load::watch(services.servers[0].pid()?, &workload)?,
        Pattern::PingPong => report_of(&clients[1])?,
        _ => report_of(&clients[0])?,
    };
    clients.into_iter().try_for_each(Process::finish)?;
    Ok(outcome)
}
