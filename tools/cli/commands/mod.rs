//! The commands, one to a file. Each has its `Args`, whose comments are its help, and a `run`.

mod channel;
mod clients;
mod completions;
mod dump;
mod join;
mod manual;
mod mount;
mod publish;
mod serve;
mod stat;
mod subscriber;
mod tail;
mod take;
mod types;

use crate::args::Target;
use crate::outcome::{Outcome, Result};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    Serve(serve::Args),
    Pub(publish::Args),
    Tail(tail::Args),
    Dump(dump::Args),
    Stat(stat::Args),
    Types(types::Args),
    Clients(clients::Args),
    Channel(channel::Args),
    Subscriber(subscriber::Args),
    Take(take::Args),
    Join(join::Args),
    Mount(mount::Args),
    Completions(completions::Args),
    Manual(manual::Args),
}

impl Command {
    pub fn run(self, target: &Target) -> Result<Outcome> {
        match self {
            Self::Serve(args) => serve::run(args, target),
            Self::Pub(args) => publish::run(args, target),
            Self::Tail(args) => tail::run(args, target),
            Self::Dump(args) => dump::run(args),
            Self::Stat(args) => stat::run(args, target),
            Self::Types(args) => types::run(args, target),
            Self::Clients(args) => clients::run(args, target),
            Self::Channel(args) => channel::run(args, target),
            Self::Subscriber(args) => subscriber::run(args, target),
            Self::Take(args) => take::run(args, target),
            Self::Join(args) => join::run(args, target),
            Self::Mount(args) => mount::run(args, target),
            Self::Completions(args) => completions::run(args),
            Self::Manual(args) => manual::run(args),
        }
    }
}
