//! The server's side of starting on demand, which `Connector::start_server` asks for.
//!
//! The process that the client started starts another and ends. That one keeps nothing of the
//! client's but the log, and says on standard output how its start went.

use std::io::{self, Write};
use std::process::Command;
use std::{env, fs};

use nix::sys::signal::SigSet;

use crate::outcome::{Context, Result};

/// Starts this program again with `--detached` in place of `--detach`, and leaves it running.
pub fn hand_over() -> Result<()> {
    let arguments = env::args_os()
        .skip(1)
        .map(|word| if word == "--detach" { "--detached".into() } else { word });
    env::current_exe()
        .and_then(|program| Command::new(program).args(arguments).spawn())
        .map(drop)
        .context("cannot start the server")
}

/// Leaves the client's session, directory, signal mask and descriptors. Call it before anything is
/// opened, and before any thread is started.
pub fn leave_client() -> Result<()> {
    let leave = || -> io::Result<()> {
        rustix::process::setsid()?;
        env::set_current_dir("/")?;
        SigSet::empty().thread_set_mask()?;
        let open: Vec<i32> = fs::read_dir("/proc/self/fd")?
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
            .collect();
        for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
            // One of them was the listing's own, and is closed already.
            let _ = nix::unistd::close(descriptor);
        }
        Ok(())
    };
    leave().context("cannot detach from the client")
}

/// Tells the client how the start went, and lets go of it.
pub fn report<T>(started: &ringbus::Result<T>) {
    let line = serde_json::json!(started.as_ref().map(drop));
    // The server is of use to others even if this client has gone.
    let _ = writeln!(io::stdout(), "{line}");
    let _ = fs::File::create("/dev/null").map(nix::unistd::dup2_stdout);
}
