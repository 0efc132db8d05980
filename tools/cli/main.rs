//! The `ringbus` program.
//!
//! [`args`] turns what was typed into checked values, and each file in [`commands`] does one job
//! with them. All that is read goes through [`input`], and all that is shown through [`output`].

mod args;
mod commands;
mod detach;
mod input;
mod outage;
mod outcome;
mod output;
mod playback;
mod poll;
mod signals;
mod supervisor;

use std::process::ExitCode;

fn main() -> ExitCode {
    outcome::conclude(args::parse().and_then(|cli| cli.command.run(&cli.target)))
}
