//! What the hardware allows between two cores, with no message system in the way.

use std::hint::{black_box, spin_loop};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, TryRecvError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use crossbeam_utils::CachePadded;
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

use crate::loopback;
use crate::score::median;

const THIS_THREAD: Pid = Pid::from_raw(0);

#[derive(Clone, Copy)]
pub struct Cores {
    pub publisher: usize,
    pub reader: usize,
}

impl Cores {
    /// The first two that this process may use, so `taskset` can choose them.
    pub fn first_two() -> Result<Self> {
        let allowed = sched_getaffinity(THIS_THREAD)?;
        let mut cores = (0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true));
        match (cores.next(), cores.next()) {
            (Some(publisher), Some(reader)) => Ok(Self { publisher, reader }),
            _ => bail!("the comparison needs two cores"),
        }
    }

    /// Runs each closure on its own core, and returns the publisher's result.
    fn run<T: Send>(
        self,
        publisher: impl FnOnce() -> T + Send,
        reader: impl FnOnce() + Send,
    ) -> Result<T> {
        // A thread that cannot be pinned still plays its part, or the other would wait for ever.
        thread::scope(|scope| {
            let reader = scope.spawn(|| (pin(self.reader), reader()));
            let publisher = scope.spawn(|| (pin(self.publisher), publisher()));
            let (pinned, result) = publisher.join().expect("a probe panicked");
            pinned.and(reader.join().expect("a probe panicked").0)?;
            Ok(result)
        })
    }
}

fn pin(core: usize) -> nix::Result<()> {
    let mut set = CpuSet::new();
    set.set(core)?;
    sched_setaffinity(THIS_THREAD, &set)
}

pub struct Limits {
    pub hop_ns: f64,
    pub copy_bytes_per_second: f64,
    pub tcp_round_trip_ns: f64,
    pub tcp_bytes_per_second: f64,
}

pub fn limits(cores: Cores) -> Result<Limits> {
    Ok(Limits {
        hop_ns: hop_ns(cores)?,
        copy_bytes_per_second: copy_bytes_per_second(cores)?,
        tcp_round_trip_ns: loopback::round_trip_ns()?,
        tcp_bytes_per_second: loopback::bytes_per_second()?,
    })
}

/// The time for a cache line to travel one way: half of a ping-pong on one atomic word.
pub fn hop_ns(cores: Cores) -> Result<f64> {
    const BLOCKS: u64 = 101;
    const HOPS_PER_BLOCK: u64 = 500;

    // The word guards no other data, so no ordering is needed.
    let turn = CachePadded::new(AtomicU64::new(0));
    let take_turn = |mine: u64| {
        while turn.load(Ordering::Relaxed) != mine {
            spin_loop();
        }
        turn.store(mine + 1, Ordering::Relaxed);
    };
    let time_block = |block: u64| {
        let (first, started) = (block * HOPS_PER_BLOCK, Instant::now());
        (first..first + HOPS_PER_BLOCK).step_by(2).for_each(take_turn);
        started.elapsed().as_nanos() as f64 / HOPS_PER_BLOCK as f64
    };
    cores.run(
        || median((0..BLOCKS).map(time_block).collect()),
        || (1..BLOCKS * HOPS_PER_BLOCK).step_by(2).for_each(take_turn),
    )
}

/// The rate at which one core can `memcpy` into buffers that the other then reads.
fn copy_bytes_per_second(cores: Cores) -> Result<f64> {
    const BUFFER_BYTES: usize = 64 * 1024;
    const BUFFERS: usize = 128;
    const DURATION: Duration = Duration::from_millis(200);

    let (send_full, full) = mpsc::sync_channel::<Vec<u8>>(BUFFERS);
    let (send_empty, empty) = mpsc::sync_channel(BUFFERS);
    let source = vec![1; BUFFER_BYTES];
    for _ in 0..BUFFERS {
        send_empty.send(source.clone())?;
    }

    let fill = move || {
        let (mut bytes, started) = (0, Instant::now());
        while started.elapsed() < DURATION
            && let Some(mut buffer) = spin_for(&empty)
        {
            buffer.copy_from_slice(&source);
            if send_full.send(buffer).is_ok() {
                bytes += BUFFER_BYTES;
            }
        }
        bytes as f64 / started.elapsed().as_secs_f64()
    };
    let read = move || {
        while let Some(buffer) = spin_for(&full) {
            black_box(workloads::touch(&buffer));
            if send_empty.send(buffer).is_err() {
                break;
            }
        }
    };
    cores.run(fill, read)
}

fn spin_for<T>(queue: &mpsc::Receiver<T>) -> Option<T> {
    loop {
        match queue.try_recv() {
            Ok(item) => return Some(item),
            Err(TryRecvError::Empty) => spin_loop(),
            Err(TryRecvError::Disconnected) => return None,
        }
    }
}
