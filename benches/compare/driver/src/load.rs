//! What a server costs, as the kernel accounts for it.

use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result};
use nix::time::ClockId;
use nix::unistd::Pid;
use workloads::{Outcome, Workload};

/// The server's share of a core over the measured time, and its resident memory at the end.
///
/// Shared memory is left out, so rings must be in memory for the figure to exclude them.
pub fn watch(server: Pid, workload: &Workload) -> Result<Outcome> {
    let cpu_clock = ClockId::pid_cpu_clock_id(server)?;
    thread::sleep(workload.warm_up);
    let (started, used_before) = (Instant::now(), cpu_clock.now()?);
    thread::sleep(workload.measured);
    let used = Duration::from(cpu_clock.now()? - used_before);
    let core_percent = 100.0 * used.div_duration_f64(started.elapsed());

    let status = fs::read_to_string(format!("/proc/{server}/status"))?;
    let kib = |field: &str| -> Result<f64> {
        let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
        Ok(value.with_context(|| format!("the server's status has no {field}"))?.trim().parse()?)
    };
    let memory_mib = (kib("VmRSS:")? - kib("RssShmem:")?) / 1024.0;
    Ok(Outcome::ServerLoad { core_percent, memory_mib })
}
