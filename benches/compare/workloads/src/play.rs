//! One process's part in a run, in step with the driver.
//!
//! The process opens its ends of the lanes, prints [`READY`] and waits for [`GO`]. It then does the
//! work, prints the outcome if it is the one that measures, and keeps its ends open until its
//! standard input closes, since the other process may still be reading.

use std::io::{self, stdin};

use anyhow::{Result, ensure};
use nix::sys::{prctl, signal::Signal};

use crate::{Job, Lane, Outcome, Pattern, Role, Transport, paced, ping_pong, stream};

pub const READY: &str = "ready";
pub const GO: &str = "go";

pub fn play(job: &Job, transport: &impl Transport) -> Result<()> {
    // An orphan would spin for ever.
    prctl::set_pdeathsig(Signal::SIGKILL)?;

    let workload = &job.workload;
    match job.role {
        Role::Publisher => {
            let sender = &mut transport.sender(Lane::Forward)?;
            match workload.pattern {
                Pattern::Stream => on_cue(|| stream::publish(workload, sender).map(|()| None)),
                Pattern::Paced { interval } => {
                    on_cue(|| paced::publish(workload, interval, sender).map(|()| None))
                }
                Pattern::PingPong => {
                    let receiver = &mut transport.receiver(Lane::Back)?;
                    on_cue(|| ping_pong::ping(workload, sender, receiver).map(Some))
                }
            }
        }
        Role::Reader => {
            let receiver = &mut transport.receiver(Lane::Forward)?;
            match workload.pattern {
                Pattern::Stream => on_cue(|| stream::read(workload, receiver).map(Some)),
                Pattern::Paced { .. } => on_cue(|| paced::read(receiver).map(Some)),
                Pattern::PingPong => {
                    let sender = &mut transport.sender(Lane::Back)?;
                    on_cue(|| ping_pong::echo(sender, receiver).map(|()| None))
                }
            }
        }
    }
}

fn on_cue(work: impl FnOnce() -> Result<Option<Outcome>>) -> Result<()> {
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
