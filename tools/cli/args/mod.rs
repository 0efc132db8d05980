//! The arguments that commands share. Each command's own stand in its file.
//!
//! A command checks all its arguments before it does anything, so wrong usage changes nothing.

pub mod credentials;
mod reading;
mod target;

use clap::Parser;
use clap::error::ErrorKind;

pub use reading::{Extent, Patterns};
pub use ringbus::text::{start, time};
pub use target::Target;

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

pub fn subscriber_name(text: &str) -> ringbus::Result<String> {
    ringbus::check_subscriber_name(text).map(|()| text.to_owned())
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
