//! The limits of `docs/limits.md`, from just below and just past, under a cap on memory and time.
//!
//! Those of messages, selections and single protocols are tested beside their features.

mod calls;
mod over_tcp;
mod settings;

use std::process::Output;

use rustix::process::{Pid, Resource, Rlimit, prlimit};

use crate::cli::configured::under;
use crate::harness::Site;

/// This counts the stacks of threads too, at 2 MiB each.
const DATA_BYTES: u64 = 400 << 20;
const CPU_SECONDS: u64 = 30;

/// A site whose server speaks every protocol, has the least buffer memory, and dies at the caps.
fn capped(size: &str) -> Site {
    let mut site = Site::new();
    let listeners = ["--datalink=127.0.0.1:0", "--http=127.0.0.1:0"];
    site.serve(
        &[&["--size", size, "--buffer-memory=16MiB", "--workers=2"], &listeners[..]].concat(),
    );
    let pid = Pid::from_child(&site.process().0);
    for (resource, most) in [(Resource::Data, DATA_BYTES), (Resource::Cpu, CPU_SECONDS)] {
        prlimit(Some(pid), resource, Rlimit { current: Some(most), maximum: Some(most) }).unwrap();
    }
    site
}

/// Runs the program under the same caps, with the file `input` as its input.
fn run_capped(site: &Site, arguments: &[&str], input: &str) -> Output {
    std::fs::write(site.path("input"), input).unwrap();
    let caps = [format!("--data={DATA_BYTES}"), format!("--cpu={CPU_SECONDS}")];
    let mut command = under(&["prlimit", &caps[0], &caps[1]], &site.command(arguments));
    command.stdin(std::fs::File::open(site.path("input")).unwrap()).output().unwrap()
}

/// `text`, filled up with blanks.
fn padded(text: &str, bytes: usize) -> String {
    text.to_owned() + &" ".repeat(bytes - text.len())
}
