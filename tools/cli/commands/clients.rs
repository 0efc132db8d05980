//! `ringbus clients`: a row for each publisher and reader of a channel.

use ringbus::Role;

use crate::args::Target;
use crate::outcome::{Outcome, Result};
use crate::output::Column::{Left, Right};
use crate::output::{Listing, or_dash, to_the_second};

const AFTER_HELP: &str = "\
Examples:
  ringbus clients
  ringbus clients --json | jq 'select(.lag > 1000)'";

/// List a channel's publishers and readers, with each reader's pattern and lag
#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, target: &Target) -> Result<Outcome> {
    let clients = target.channel()?.clients()?;
    let columns = [
        Left("ROLE"),
        Left("PROGRAM"),
        Right("PID"),
        Left("FROM"),
        Left("SINCE"),
        Right("SEQ"),
        Right("LAG"),
        Right("LOST"),
        Left("PATTERN"),
    ];
    Listing::new(args.json, columns)?.show(clients.into_iter().map(Ok), |client| {
        let is_reader = client.role == Role::Reader;
        [
            if is_reader { "reader" } else { "publisher" }.to_owned(),
            client.program,
            client.pid.to_string(),
            client.address.map_or("local".to_owned(), |address| address.to_string()),
            to_the_second(client.since),
            client.seq.to_string(),
            or_dash(client.lag),
            or_dash(is_reader.then_some(client.lost)),
            client.selection,
        ]
    })?;
    Ok(Outcome::Complete)
}
