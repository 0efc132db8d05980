//! `ringbus join`: manages the standing copies from one channel to another.

use ringbus::{End, JoinOptions, Realm, Start};

use crate::args::credentials::{ForDestination, ForSource};
use crate::args::{self, Patterns, Target};
use crate::outcome::{Outcome, Result};
use crate::output::Column::{Left, Right};
use crate::output::{Listing, or_dash};

const AFTER_HELP: &str = "\
Examples:
  ringbus join add main picks '^pick\\.'
  ringbus join add rates /eur/rates --filter \"DESTINATION = 'eur'\"
  ringbus join add ringbus+tls://pas:7400/main main --source-token-file pas.token
  ringbus join add main nats://localhost:4222/quakes --from oldest
  ringbus join list";

/// Add, pause, resume, remove or list joins, which copy one channel to another
#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Add a join. Its source must answer, and its destination is tried until it does
    Add(Box<Settings>),
    /// Stop a join where it is, through restarts too
    Pause(Ends),
    /// Have a paused join go on from where it stopped
    Resume(Ends),
    /// Remove a join. What it has carried stays
    Remove(Ends),
    /// List the joins that this server runs, and those of others that have an end here
    List {
        /// Print one JSON object a line
        #[arg(long)]
        json: bool,
    },
}

#[derive(Debug, clap::Args)]
struct Ends {
    /// Where it reads: NAME, /MOUNT/NAME, ringbus://HOST:PORT/NAME or nats://HOST:PORT/SUBJECT
    source: String,
    /// Where it writes, in the same forms
    destination: String,
}

impl Ends {
    /// Not left to clap, which would repeat an address that has a secret in it.
    fn checked(&self) -> Result<(&str, &str)> {
        self.source.parse::<End>()?;
        self.destination.parse::<End>()?;
        Ok((&self.source, &self.destination))
    }
}

#[derive(Debug, clap::Args)]
struct Settings {
    #[command(flatten)]
    ends: Ends,

    #[command(flatten)]
    patterns: Patterns,

    /// Let a message cross at most N joins from here on, this one included [default: any number]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    hops: Option<u8>,

    /// Where to start: oldest, now, a bookmark, a sequence number or a time [default: now]
    #[arg(long, value_name = "WHERE", value_parser = args::start)]
    from: Option<Start>,

    #[command(flatten)]
    for_source: ForSource,

    #[command(flatten)]
    for_destination: ForDestination,
}

pub fn run(args: Args, target: &Target) -> Result<Outcome> {
    let pause = |ends: Ends, paused| -> Result<()> {
        let (source, destination) = ends.checked()?;
        Ok(target.realm()?.pause_join(source, destination, paused)?)
    };
    match args.action {
        Action::Add(settings) => add(*settings, target)?,
        Action::Pause(ends) => pause(ends, true)?,
        Action::Resume(ends) => pause(ends, false)?,
        Action::Remove(ends) => {
            let (source, destination) = ends.checked()?;
            target.realm()?.remove_join(source, destination)?;
        }
        Action::List { json } => list(&target.realm()?, json)?,
    }
    Ok(Outcome::Complete)
}

fn add(settings: Settings, target: &Target) -> Result<()> {
    let (source, destination) = settings.ends.checked()?;
    let options = JoinOptions::new()
        .selection(&settings.patterns.selection()?)
        .start(settings.from.unwrap_or(Start::Now))
        .source_credentials(settings.for_source.read()?)
        .destination_credentials(settings.for_destination.read()?);
    let options = settings.hops.into_iter().fold(options, JoinOptions::hops);
    Ok(target.realm()?.add_join(source, destination, &options)?)
}

fn list(realm: &Realm, as_json: bool) -> Result<()> {
    let columns = [
        Left("SOURCE"),
        Left("DESTINATION"),
        Left("DIRECTION"),
        Left("RUN-BY"),
        Left("STATE"),
        Right("LAG"),
        Right("CARRIED"),
        Right("DUPLICATES"),
        Right("LOST"),
        Right("HOPS"),
        Left("PATTERN"),
        Left("LAST-ERROR"),
    ];
    Listing::new(as_json, columns)?.show(realm.joins()?.into_iter().map(Ok), |join| {
        [
            join.source.to_string(),
            join.destination.to_string(),
            join.direction.to_string(),
            join.run_by.unwrap_or_else(|| "here".to_owned()),
            join.state.to_string(),
            or_dash(join.lag),
            join.counts.carried.to_string(),
            join.counts.duplicates.to_string(),
            join.counts.lost.to_string(),
            or_dash(join.hops),
            or_dash(Some(join.selection).filter(|text| !text.is_empty())),
            join.last_error.unwrap_or_default(),
        ]
    })
}
