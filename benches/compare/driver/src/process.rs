//! Child processes that are pinned when asked, waited for with a limit, and never left running.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// How long starting or stopping may take.
pub const PATIENCE: Duration = Duration::from_secs(15);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// A command for another binary of this workspace, with all its threads on `core`.
pub fn pinned(binary: &str, core: usize) -> Result<Command> {
    let mut command = Command::new("taskset");
    command.arg("--cpu-list").arg(core.to_string());
    command.arg(sibling(binary)?);
    Ok(command)
}

/// The path of another binary of this workspace.
pub fn sibling(binary: &str) -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name(binary))
}

pub fn wait_until(what: &str, mut condition: impl FnMut() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while !condition()? {
        ensure!(Instant::now() < deadline, "timed out waiting for {what}");
        thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}

/// A running child. Dropping it sends SIGTERM, and SIGKILL if that is not enough.
pub struct Process {
    child: Child,
    lines: mpsc::Receiver<String>,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = spawned.with_context(|| format!("cannot start {command:?}"))?;
        let stdout = BufReader::new(child.stdout.take().expect("it is piped"));
        let (send_line, lines) = mpsc::channel();
        thread::spawn(move || {
            let mut lines = stdout.lines().map_while(Result::ok);
            lines.try_for_each(|line| send_line.send(line))
        });
        Ok(Self { child, lines })
    }

    pub fn read_line(&self, timeout: Duration) -> Result<String> {
        self.lines.recv_timeout(timeout).map_err(|error| {
            anyhow::Error::msg(match error {
                mpsc::RecvTimeoutError::Timeout => "a process did not answer in time",
                mpsc::RecvTimeoutError::Disconnected => "a process ended without answering",
            })
        })
    }

    pub fn write_line(&mut self, line: &str) -> Result<()> {
        let stdin = self.child.stdin.as_mut().expect("it is piped");
        Ok(writeln!(stdin, "{line}")?)
    }

    pub fn pid(&self) -> Result<Pid> {
        Ok(Pid::from_raw(self.child.id().try_into()?))
    }

    pub fn has_exited(&mut self) -> Result<bool> {
        Ok(self.child.try_wait()?.is_some())
    }

    /// Closes the child's standard input, and expects it to exit with success.
    pub fn finish(mut self) -> Result<()> {
        drop(self.child.stdin.take());
        wait_until("a process to exit", || self.has_exited())?;
        let status = self.child.wait()?;
        ensure!(status.success(), "a process failed with {status}");
        Ok(())
    }

    fn terminate(&mut self) -> Result<()> {
        // Once the child has been reaped, its id may be another process's.
        if !self.has_exited()? {
            kill(self.pid()?, Signal::SIGTERM)?;
        }
        wait_until("a process to stop", || self.has_exited())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.terminate().is_err() && self.child.kill().is_ok() {
            let _ = self.child.wait();
        }
    }
}
