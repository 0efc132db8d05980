//! `ringbus mount`: manages the names under which other realms are reached.

use crate::args::Target;
use crate::args::credentials::ForMount;
use crate::outcome::{Outcome, Result};
use crate::output::Column::Left;
use crate::output::Listing;

const AFTER_HELP: &str = "\
Examples:
  ringbus mount add eur ringbus+tls://frankfurt:7400 --remote-token-file eur.token
  ringbus tail --channel /eur/rates
  ringbus mount list";

/// Add, remove or list mounts, which make another realm's channels /MOUNT/NAME
#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Mount a realm. Clients reach it through this server, with the credentials given here
    Add {
        /// Up to 64 letters, digits, '-', '_' and '.'
        name: String,
        /// Its server: HOST:PORT, or ringbus+tls://HOST:PORT for TLS
        address: String,
        #[command(flatten)]
        credentials: ForMount,
    },
    /// Remove a mount that no join uses
    Remove {
        /// The mount
        name: String,
    },
    /// List the mounts
    List {
        /// Print one JSON object a line
        #[arg(long)]
        json: bool,
    },
}

pub fn run(args: Args, target: &Target) -> Result<Outcome> {
    match args.action {
        Action::Add { name, address, credentials } => {
            let credentials = credentials.read()?;
            target.realm()?.mount(&name, &address, &credentials)?;
        }
        Action::Remove { name } => target.realm()?.unmount(&name)?,
        Action::List { json } => {
            let mounts = target.realm()?.mounts()?.into_iter().map(Ok);
            Listing::new(json, [Left("MOUNT"), Left("ADDRESS")])?
                .show(mounts, |mount| [mount.name, mount.address])?;
        }
    }
    Ok(Outcome::Complete)
}
