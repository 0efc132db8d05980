//! `ringbus channel`: creates, resizes, deletes and lists a running server's channels.

use bytesize::ByteSize;
use ringbus::{ChannelOptions, End, Excess, Realm, RingSummary, WhenFull};

use crate::args::Target;
use crate::outcome::{Outcome, Result};
use crate::output::Column::{Left, Right};
use crate::output::{Listing, facts, report};

const AFTER_HELP: &str = "\
Examples:
  ringbus channel create picks --size 1GiB
  ringbus pub --channel picks pick.CI.PAS 'P 12:00:03.120'
  ringbus channel resize picks --size 4GiB
  ringbus channel list";

/// Create, resize, delete or list channels
#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Create a channel, and reserve its space on the disk
    Create {
        /// Up to 64 letters, digits, '-', '_' and '.'
        #[arg(value_parser = channel_name)]
        name: String,
        /// The size of its ring [default: 256MiB]
        #[arg(long, value_parser = ringbus::server::ring_size)]
        size: Option<u64>,
        /// What publishers do when it is full of messages that a subscriber has not acknowledged
        #[arg(long, value_name = "WHAT", value_enum, ignore_case = true, default_value_t = Full::Overwrite)]
        when_full: Full,
    },
    /// Change a channel's size, keeping its messages, bookmarks and clients
    Resize {
        /// The channel to resize
        #[arg(value_parser = channel_name)]
        name: String,
        /// The new size of its ring
        #[arg(long, value_parser = ringbus::server::ring_size)]
        size: u64,
        /// Drop the oldest messages if not all fit
        #[arg(long)]
        drop_oldest: bool,
    },
    /// Delete a channel and all its messages
    Delete {
        /// The channel to delete
        #[arg(value_parser = channel_name)]
        name: String,
    },
    /// List the channels, with what each holds and its health
    List {
        /// Print one JSON object a line
        #[arg(long)]
        json: bool,
    },
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Full {
    /// Overwrite the oldest; the subscriber gets a gap
    Overwrite,
    /// Wait, and in the end fail with an error that names the subscriber
    Wait,
}

fn channel_name(text: &str) -> ringbus::Result<String> {
    match text.starts_with('/') {
        true => text.parse::<End>().map(drop)?,
        false => ringbus::check_channel_name(text)?,
    }
    Ok(text.to_owned())
}

pub fn run(args: Args, target: &Target) -> Result<Outcome> {
    let realm = target.realm()?;
    match args.action {
        Action::Create { name, size, when_full } => {
            let mut options = ChannelOptions::default().with_when_full(match when_full {
                Full::Overwrite => WhenFull::Overwrite,
                Full::Wait => WhenFull::Wait,
            });
            options.size = size;
            realm.create_channel(&name, options)?;
        }
        Action::Resize { name, size, drop_oldest } => {
            let excess = if drop_oldest { Excess::DropOldest } else { Excess::Refuse };
            let dropped = realm.resize_channel(&name, size, excess)?.dropped;
            if dropped > 0 {
                report(format_args!("dropped the oldest {dropped} messages of channel {name:?}"))?;
            }
        }
        Action::Delete { name } => realm.delete_channel(&name)?,
        Action::List { json } => list(&realm, json)?,
    }
    Ok(Outcome::Complete)
}

fn list(realm: &Realm, as_json: bool) -> Result<()> {
    let columns = [
        Left("CHANNEL"),
        Right("SIZE"),
        Right("USED"),
        Right("MESSAGES"),
        Right("PUBLISHERS"),
        Right("READERS"),
        Left("WHEN-FULL"),
        Left("HEALTH"),
    ];
    Listing::new(as_json, columns)?.show(realm.channels()?.into_iter().map(Ok), |status| {
        let figure = |of: fn(&RingSummary) -> String| status.ring.as_ref().map_or("-".into(), of);
        [
            status.channel,
            figure(|ring| ByteSize(ring.size).to_string()),
            figure(|ring| ByteSize(ring.used).to_string()),
            figure(|ring| ring.messages.to_string()),
            status.publishers.to_string(),
            status.readers.to_string(),
            figure(facts::when_full),
            status.problem.map_or("healthy".to_owned(), |problem| format!("UNHEALTHY: {problem}")),
        ]
    })
}
