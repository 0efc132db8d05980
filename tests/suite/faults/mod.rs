//! Ways in which stores like this one have failed their users.

mod directory;
mod files;
mod network_file_system;
mod processes;
mod restarts;
mod ring;
mod socket;
mod stalls;
mod types;

use std::fs::{self, File};

use crate::harness::{Process, Site};

/// Starts a server that must fail, and returns what it said.
#[track_caller]
fn refused_start(site: &Site) -> String {
    let said = File::create(site.path("refusal")).unwrap();
    let status = Process::spawn(site.command(&["serve", "--size", "64KiB"]).stderr(said)).wait();
    assert_eq!(status.code(), Some(1));
    fs::read_to_string(site.path("refusal")).unwrap()
}
