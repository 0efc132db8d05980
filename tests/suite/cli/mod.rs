//! The command line, as a user types it.

mod access;
mod bookmarks;
mod config;
pub mod configured;
mod declared_joins;
mod dump;
mod install;
mod joins;
mod on_demand;
mod properties;
mod publish;
mod reload;
mod reports;
mod routes;
pub mod saved_files;
mod serve;
mod subscribers;
mod tail;
mod take;
mod terminal;
mod usage;

use std::fs::{self, File};
use std::process::Command;

use serde_json::Value;

use crate::harness::{PATIENCE, Process, Site, wait_until};

/// A log with all that tempts a program to tidy it.
const UNTIDY_LOG: &[u8] =
    b"\xef\xbb\xbffirst\r\n\n\r\n\xff\xfe latin \xe9\n\0nul\t\"q\" \\ \x1b[31m\n caf\xc3\xa9 \n\n";

/// A command that has ended.
struct Ran {
    code: Option<i32>,
    stdout: Vec<u8>,
    stderr: String,
}

impl Ran {
    fn new(command: Command, input: &[u8]) -> Self {
        let mut command = assert_cmd::Command::from_std(command);
        let output = command.write_stdin(input).timeout(PATIENCE).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        Self { code: output.status.code(), stdout: output.stdout, stderr }
    }

    /// Checks that it succeeded, and had nothing to report.
    #[track_caller]
    fn ok(self) -> Self {
        assert_eq!((self.code, self.stderr.as_str()), (Some(0), ""));
        self
    }

    /// Checks its exit code, and that it reported this.
    #[track_caller]
    fn ends(self, code: i32, report: &str) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        assert!(self.stderr.contains(report), "no {report:?} in: {}", self.stderr);
        self
    }

    fn text(&self) -> &str {
        str::from_utf8(&self.stdout).unwrap()
    }

    fn json(&self) -> Vec<Value> {
        self.text().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

fn run(site: &Site, arguments: &[&str]) -> Ran {
    feed(site, arguments, "")
}

fn feed(site: &Site, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
    Ran::new(site.command(arguments), input.as_ref())
}

/// What `tail --no-follow --format raw` prints with these further arguments.
#[track_caller]
fn payloads(site: &Site, arguments: &[&str]) -> String {
    let arguments = [&["tail", "--no-follow", "--format", "raw"], arguments].concat();
    run(site, &arguments).ok().text().to_owned()
}

/// A line of 100 digits for each number.
fn numbered_lines(numbers: std::ops::RangeInclusive<u64>) -> String {
    numbers.map(|number| format!("{number:0100}\n")).collect()
}

/// Starts `tail --format raw` with its output in the file `out`, and waits until it reads.
fn start_tail(site: &Site, arguments: &[&str]) -> Process {
    let mut command = site.command(&["tail", "--format", "raw"]);
    let tail =
        Process::spawn(command.args(arguments).stdout(File::create(site.path("out")).unwrap()));
    wait_until("tail to read", || {
        let clients = site.channel().clients().unwrap();
        clients.iter().any(|client| client.pid == tail.0.id() && client.seq.get() > 0)
    });
    tail
}

#[track_caller]
fn wait_for_output(site: &Site, expected: &str) {
    wait_until(expected, || fs::read_to_string(site.path("out")).unwrap() == expected);
}
