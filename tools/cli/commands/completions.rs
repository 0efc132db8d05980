//! `ringbus completions`: a script for a shell, made from the same definitions as the help.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::args::Cli;
use crate::outcome::{Outcome, Result};
use crate::output::Output;

const AFTER_HELP: &str = "\
Examples:
  ringbus completions bash > ~/.local/share/bash-completion/completions/ringbus
  ringbus completions fish > ~/.config/fish/completions/ringbus.fish";

/// Print a script with which a shell completes commands and flags
#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The shell to write it for
    shell: Shell,
}

pub fn run(args: Args) -> Result<Outcome> {
    let mut output = Output::stdout()?;
    clap_complete::generate(args.shell, &mut Cli::command(), "ringbus", output.buffer());
    output.flush().map(|()| Outcome::Complete)
}
