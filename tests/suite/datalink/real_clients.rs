//! The clients from PyPI, unchanged, with real miniSEED records. `clients.py` drives them.

use std::process::Command;

use nix::sys::signal::Signal;

use super::address;
use crate::harness::{PATIENCE, Site, assert_says, own_loopback_address};

/// Runs one step of `clients.py`, and returns what it prints.
#[track_caller]
fn step(site: &Site, client: &str, arguments: &[&str]) -> String {
    let mut command =
        Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/target/test-venv/bin/python"));
    command
        .args(["-c", include_str!("clients.py"), client, &address(site).to_string()])
        .args(arguments);
    let output = assert_cmd::Command::from_std(command).timeout(PATIENCE).output();
    let output = output.expect("tools/test installs the clients");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

fn writes_lists_and_resumes_across_a_kill_and_a_lap(client: &str) {
    let mut site = Site::new();
    site.serve(&["--size=256KiB", &format!("--datalink={}", own_loopback_address())]);
    let bookmark = step(&site, client, &["begin"]);

    let again = format!("--datalink={}", address(&site));
    site.stop(Signal::SIGKILL);
    site.serve(&[&again]);
    let bookmark = step(&site, client, &["resume", &bookmark]);
    assert!(!site.log().contains("has missed"), "{}", site.log());

    let first: u64 = step(&site, client, &["lap", &bookmark]).parse().unwrap();
    assert_eq!(first, site.summary().oldest_seq.unwrap().get());
    assert_says(&site.log(), &[&format!("overwritten (41 to {})", first - 1)]);
}

#[test]
fn datalink_client_works_unchanged() {
    writes_lists_and_resumes_across_a_kill_and_a_lap("datalink-client");
}

#[test]
fn simpledali_works_unchanged() {
    writes_lists_and_resumes_across_a_kill_and_a_lap("simpledali");
}

#[test]
fn simpledali_works_unchanged_over_a_websocket() {
    writes_lists_and_resumes_across_a_kill_and_a_lap("simpledali-websocket");
}
