//! `ringbus subscriber`: manages a channel's named subscribers, and asks where their messages stand.

use std::time::Duration;

use jiff::SignedDuration;
use ringbus::server::duration;
use ringbus::{Channel, MessageStatus, Seq, Start, SubscriberOptions};

use crate::args::{self, Patterns, Target, subscriber_name};
use crate::outcome::{Failure, Outcome, Result};
use crate::output::Column::{Left, Right};
use crate::output::{Listing, facts};

const AFTER_HELP: &str = "\
Examples:
  ringbus subscriber add pager '^alarm\\.' --max-tries 5
  ringbus take pager --count 1
  ringbus subscriber list
  ringbus subscriber status pager 42
  ringbus subscriber requeue pager";

/// Add, change, remove or list subscribers, whose places the server keeps
#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Add a subscriber
    Add {
        #[command(flatten)]
        settings: Settings,
        /// Where to start: oldest, now, a bookmark, a sequence number or a time [default: now]
        #[arg(long, value_name = "WHERE", value_parser = args::start)]
        from: Option<Start>,
    },
    /// Change the settings that are given. An empty REGEX, --reject or --filter removes that part
    Change(Settings),
    /// Remove a subscriber, with its place and its delayed messages
    Remove(Name),
    /// List the subscribers, with their backlog and what became of their messages
    List {
        /// Print one JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Show where one message stands with a subscriber
    Status {
        #[command(flatten)]
        subscriber: Name,
        /// The message's sequence number
        seq: u64,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Put a subscriber's dead letters back, with all their tries and no time to live
    Requeue {
        #[command(flatten)]
        subscriber: Name,
        /// Only those that had these numbers in this channel
        #[arg(value_name = "SEQ")]
        seqs: Vec<u64>,
    },
}

#[derive(Debug, clap::Args)]
struct Name {
    /// The subscriber: up to 64 letters, digits, '-', '_' and '.'
    #[arg(value_parser = subscriber_name)]
    name: String,
}

#[derive(Debug, clap::Args)]
struct Settings {
    #[command(flatten)]
    subscriber: Name,

    #[command(flatten)]
    patterns: Patterns,

    /// How long a worker has a message before it is delivered again; 30s at first
    #[arg(long, value_name = "D", value_parser = duration)]
    ack_wait: Option<Duration>,

    /// The pause before a second try, which doubles with each further one; 1s at first
    #[arg(long, value_name = "D", value_parser = duration)]
    backoff: Option<Duration>,

    /// How often a message is delivered before it becomes a dead letter; 10 at first
    #[arg(long, value_name = "N")]
    max_tries: Option<u32>,
}

impl Settings {
    /// All but the selection.
    fn options(&self) -> SubscriberOptions {
        let mut options = SubscriberOptions::new();
        options = self.ack_wait.into_iter().fold(options, SubscriberOptions::ack_wait);
        options = self.backoff.into_iter().fold(options, SubscriberOptions::backoff);
        self.max_tries.into_iter().fold(options, SubscriberOptions::max_tries)
    }
}

pub fn run(args: Args, target: &Target) -> Result<Outcome> {
    match args.action {
        Action::Add { settings, from } => {
            let options = settings
                .options()
                .selection(&settings.patterns.selection()?)
                .start(from.unwrap_or(Start::Now));
            target.channel()?.add_subscriber(&settings.subscriber.name, &options)?;
        }
        Action::Change(settings) => {
            let (mut options, mut kept) = (settings.options(), Vec::new());
            if settings.patterns.is_given() {
                let given;
                (given, kept) = settings.patterns.split_change();
                options = options.selection(&given.selection()?);
            }
            if options == SubscriberOptions::new() {
                return Err(Failure::usage(
                    "nothing to change: give REGEX, --reject, --filter, --ack-wait, --backoff or --max-tries",
                ));
            }
            target.channel()?.change_subscriber_keeping(
                &settings.subscriber.name,
                &options,
                &kept,
            )?;
        }
        Action::Remove(Name { name }) => target.channel()?.remove_subscriber(&name)?,
        Action::List { json } => list(&target.channel()?, json)?,
        Action::Status { subscriber, seq, json } => {
            show(target.channel()?.message_status(&subscriber.name, Seq::new(seq))?, json)?;
        }
        Action::Requeue { subscriber, seqs } => {
            requeue(&target.channel()?, &subscriber.name, seqs)?;
        }
    }
    Ok(Outcome::Complete)
}

fn list(channel: &Channel, as_json: bool) -> Result<()> {
    let columns = [
        Left("SUBSCRIBER"),
        Right("WORKERS"),
        Right("BACKLOG"),
        Right("DELAYED"),
        Right("IN-FLIGHT"),
        Right("DONE"),
        Right("FAILED"),
        Right("EXPIRED"),
        Right("LOST"),
        Right("OLDEST"),
        Left("PATTERN"),
    ];
    let age = |ms: u64| format!("{:#}", SignedDuration::from_secs((ms / 1000) as i64));
    Listing::new(as_json, columns)?.show(channel.subscribers()?.into_iter().map(Ok), |info| {
        [
            info.name,
            info.workers.to_string(),
            info.backlog.to_string(),
            info.delayed.to_string(),
            info.in_flight.to_string(),
            info.done.to_string(),
            info.failed.to_string(),
            info.expired.to_string(),
            info.lost.to_string(),
            info.oldest_age_ms.map_or("-".to_owned(), |ms| age(ms).replace(' ', "")),
            info.selection,
        ]
    })
}

fn show(status: MessageStatus, as_json: bool) -> Result<()> {
    let mut lines = vec![("state", status.state.to_string())];
    lines.extend(status.tries.map(|tries| ("tries", tries.to_string())));
    lines.extend(status.due.map(|due| ("due", due.to_string())));
    facts::show(as_json, &status, lines)
}

fn requeue(channel: &Channel, name: &str, mut numbers: Vec<u64>) -> Result<()> {
    numbers.sort_unstable();
    numbers.dedup();
    let seqs = Vec::from_iter(numbers.into_iter().map(Seq::new));
    let count = channel.requeue(name, (!seqs.is_empty()).then_some(&seqs))?;
    if count < seqs.len() as u64 {
        return Err(Failure::failed(format_args!(
            "requeued {count} of {}: no dead letter of subscriber {name:?} is held for the rest",
            seqs.len()
        )));
    }
    facts::show(false, &count, vec![("requeued", count.to_string())])
}
