//! `ringbus manual`: manual pages, made from the same definitions as the help.

use std::fs;
use std::path::PathBuf;

use clap::{Command, CommandFactory};

use crate::args::Cli;
use crate::outcome::{Context, Outcome, Result};

const AFTER_HELP: &str = "\
Examples:
  ringbus manual ~/.local/share/man/man1
  man ringbus-tail";

/// Write the manual pages, one for each command
#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// Where to put them. It is created if need be
    directory: PathBuf,
}

pub fn run(Args { directory }: Args) -> Result<Outcome> {
    fs::create_dir_all(&directory)
        .and_then(|()| clap_mangen::generate_to(for_pages(Cli::command()), &directory))
        .context(format_args!("cannot write the manual pages to {directory:?}"))?;
    Ok(Outcome::Complete)
}

/// A page joins all lines that are not indented, so a heading needs a paragraph of its own.
fn for_pages(command: Command) -> Command {
    let examples = command.get_after_help().map(|text| text.to_string().replace(":\n", ":\n\n"));
    let command = command.mut_subcommands(for_pages);
    examples.into_iter().fold(command, Command::after_help)
}
