//! A process that is hurt and healed, and that ends with the run.

use std::fs;
use std::io::Write;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::parties::Order;

/// When a fault is over: after a time, and once a steady publisher has shown that it goes on.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub until: Instant,
    /// A realm, and the count of sends that its steady publisher must reach.
    pub beats: Option<(usize, u64)>,
}

#[derive(Clone, Copy, Debug)]
pub enum State {
    Running,
    /// It has an order to freeze or kill itself, and then stays so for this long.
    Aimed(Duration),
    Frozen(Term),
    /// It is ending or has ended, and will be replaced.
    Down(Term),
    /// It is ending or has ended for good.
    Finishing,
}

pub struct Process {
    child: Child,
    pub state: State,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self { child: command.stdin(Stdio::piped()).spawn().unwrap(), state: State::Running }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&self) -> bool {
        matches!(self.state, State::Running)
    }

    pub fn signal(&mut self, signal: Signal, state: State) {
        if self.exit().is_none() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
        self.state = state;
    }

    pub fn order(&mut self, order: Order, state: State) {
        let line = serde_json::to_string(&order).unwrap() + "\n";
        // One that has died by itself is reported when it is tended.
        let _ = self.child.stdin.as_ref().unwrap().write_all(line.as_bytes());
        self.state = state;
    }

    pub fn exit(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    pub fn is_stopped(&self) -> bool {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.id())).unwrap_or_default();
        stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with('T'))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
