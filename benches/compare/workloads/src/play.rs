//! One process's part in a run, in step with the driver.
//!
//! The process opens its ends of the lanes, prints [`READY`] and waits for [`GO`]. It then does the
//! work, prints the outcome if it is the one that measures, and keeps its ends open until its
//! standard input closes, since the other process may still be reading.

use std::io::{self, stdin};

use anyhow::{Result, bail, ensure};
use nix::sys::{prctl, signal::Signal};

use crate::{Job, Lane, Outcome, Pattern, Queue, Role, Transport, paced, ping_pong, stream, write};

pub const READY: &str = "ready";
pub const GO: &str = "go";

pub fn play(job: &Job, transport: &impl Transport) -> Result<()> {
    let workload = &job.workload;
    let sender = || transport.sender(Lane::Forward);
    let receiver = || transport.receiver(Lane::Forward);
    match (workload.pattern, job.role) {
        (Pattern::Stream, Role::Publisher) => {
            let sender = &mut sender()?;
            on_cue(|| stream::publish(workload, sender).map(|()| None))
        }
        (Pattern::Stream, Role::Reader) => {
            let receiver = &mut receiver()?;
            on_cue(|| stream::read(workload, receiver).map(Some))
        }
        (Pattern::Paced { interval }, Role::Publisher) => {
            let sender = &mut sender()?;
            on_cue(|| paced::publish(workload, interval, sender).map(|()| None))
        }
        (Pattern::Paced { .. }, Role::Reader) => {
            let receiver = &mut receiver()?;
            on_cue(|| paced::read(receiver).map(Some))
        }
        (Pattern::PingPong, Role::Publisher) => {
            let (sender, echoes) = (&mut sender()?, &mut transport.receiver(Lane::Back)?);
            on_cue(|| ping_pong::ping(workload, sender, echoes).map(Some))
        }
        (Pattern::PingPong, Role::Reader) => {
            let (receiver, echoes) = (&mut receiver()?, &mut transport.sender(Lane::Back)?);
            on_cue(|| ping_pong::echo(echoes, receiver).map(|()| None))
        }
        (Pattern::Write, Role::Publisher) => {
            let sender = &mut sender()?;
            on_cue(|| write::publish(workload, sender).map(Some))
        }
        (Pattern::CatchUp { messages } | Pattern::Acked { messages }, Role::Publisher) => {
            stream::store(workload, messages, &mut sender()?)?;
            on_cue(|| Ok(None))
        }
        // Opened late, or a server could push messages to it before the cue.
        (Pattern::CatchUp { .. }, Role::Reader) => {
            on_cue(|| stream::read(workload, &mut receiver()?).map(Some))
        }
        (pattern @ (Pattern::Write | Pattern::Acked { .. } | Pattern::Idle { .. }), role) => {
            bail!("{} has no {role:?} for {pattern:?}", job.setup)
        }
    }
}

/// As [`play`], for a contestant that also has a queue.
pub fn play_queue(job: &Job, queue: &impl Queue, take_batch: Option<usize>) -> Result<()> {
    match (job.workload.pattern, job.role, take_batch) {
        (Pattern::Acked { .. }, Role::Reader, Some(batch)) => on_cue(|| {
            stream::read(&job.workload, &mut queue.worker(Lane::Forward, batch)?).map(Some)
        }),
        _ => play(job, queue),
    }
}

/// Says that this process is ready, and does `work` when the driver says so.
pub fn on_cue(work: impl FnOnce() -> Result<Option<Outcome>>) -> Result<()> {
    // An orphan would spin for ever.
    prctl::set_pdeathsig(Signal::SIGKILL)?;

    println!("{READY}");
    let mut cue = String::new();
    stdin().read_line(&mut cue)?;
    ensure!(cue.trim_end() == GO, "expected {GO:?}, not {cue:?}");

    if let Some(outcome) = work()? {
        println!("{}", serde_json::to_string(&outcome)?);
    }
    io::copy(&mut stdin(), &mut io::sink())?;
    Ok(())
}
