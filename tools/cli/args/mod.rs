//! The arguments that commands share. Each command's own stand in its file.
//!
//! A command checks all its arguments before it does anything, so wrong usage changes nothing.

mod reading;
mod start;
pub mod units;

use std::env;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{Args, Parser};
use ringbus::{Channel, MAIN_CHANNEL};

pub use reading::{Extent, Patterns};

use crate::commands::Command;
use crate::outcome::{Failure, Result};

const AFTER_HELP: &str = "\
Examples:
  ringbus serve &
  ringbus pub pick.CI.PAS 'P 12:00:03.120'
  ringbus tail '^pick\\.' --from oldest

Exit codes:
  0 done, 1 failed, 2 wrong usage, 3 done but a gap or damage was met";

/// A message store: one memory-mapped ring, many publishers, no silent loss.
#[derive(Debug, Parser)]
#[command(name = "ringbus", version, max_term_width = 100, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub target: Target,
}

/// Parses the program's arguments. For `--help` and `--version` it prints and exits.
pub fn parse() -> Result<Cli> {
    Cli::try_parse().map_err(|error| {
        if !error.use_stderr()
            || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
        {
            error.exit();
        }
        // It repeats what was typed, so it must be escaped like any other failure.
        Failure::usage(error.to_string().trim_start_matches("error: ").trim_end())
    })
}

/// The realm and the channel that a command is about.
#[derive(Debug, Args)]
#[command(next_help_heading = "Global options")]
pub struct Target {
    /// The server's directory [default: $XDG_STATE_HOME/ringbus, or ~/.local/state/ringbus]
    #[arg(long, global = true, env = "RINGBUS_DIR", hide_env_values = true)]
    dir: Option<PathBuf>,

    /// The channel to use
    #[arg(long, global = true, value_name = "NAME", default_value = MAIN_CHANNEL)]
    channel: String,
}

impl Target {
    pub fn directory(&self) -> Result<PathBuf> {
        let default = || {
            // The XDG specification says to ignore a path that is not absolute.
            let state = env::var_os("XDG_STATE_HOME").map(PathBuf::from);
            let state = state.filter(|path| path.is_absolute());
            Some(state.or_else(|| Some(env::home_dir()?.join(".local/state")))?.join("ringbus"))
        };
        self.dir.clone().or_else(default).ok_or_else(|| {
            Failure::usage("there is no home directory to default to; give --dir or RINGBUS_DIR")
        })
    }

    /// Reaches the server, and finds the channel.
    pub fn channel(&self) -> Result<Channel> {
        Ok(ringbus::connect(self.directory()?)?.channel(&self.channel)?)
    }
}
