//! `ringbus tail`: prints a channel's messages as they come, and keeps its place in a file.
//!
//! The saved place is never ahead of the output, so a restart may repeat messages but skips none.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use ringbus::{BookmarkFile, Selection, Start};

use crate::args::{Extent, Patterns, Target};
use crate::outage::{OUTAGE_LIMIT, Outage};
use crate::outcome::{Failure, Outcome, Result};
use crate::output::{Format, Output};
use crate::playback::{Pause, Playback};
use crate::signals::Interrupt;

/// How long it waits for a message before it looks for signals and saves its place.
const IDLE_WAIT: Duration = Duration::from_millis(100);
/// A save waits for the disk, so saves are this far apart.
const SAVE_INTERVAL: Duration = Duration::from_millis(250);

const AFTER_HELP: &str = "\
Examples:
  ringbus tail '^pick\\.' --reject '\\.TEST$'
  ringbus tail --last 10
  ringbus tail --from '10m ago' --no-follow --format jsonl
  ringbus tail '^log\\.' --bookmark-file log.bookmark --format raw >> all.log

It starts at now; with --no-follow or a new bookmark file, at oldest.
It waits for a server that it has lost; with --no-follow, for 10 seconds.";

/// Print messages as they come
#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    #[command(flatten)]
    patterns: Patterns,

    #[command(flatten)]
    extent: Extent,

    /// Keep the place in this file, and resume from it. If it exists, it beats --from and --last
    #[arg(long, value_name = "FILE")]
    bookmark_file: Option<PathBuf>,

    /// End at the message that is the newest now
    #[arg(long)]
    no_follow: bool,

    /// How to print each message
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Text)]
    format: Format,
}

pub fn run(args: Args, target: &Target) -> Result<Outcome> {
    let selection = args.patterns.selection()?;
    let file = args.bookmark_file.map(BookmarkFile::new);
    let saved = file.as_ref().map_or(Ok(None), BookmarkFile::load).map_err(Failure::failed)?;
    let default = if args.no_follow || file.is_some() { Start::Oldest } else { Start::Now };
    let start = saved.map_or(args.extent.start_or(default), Start::After);

    let channel = target.channel()?;
    let interrupt = Interrupt::watch()?;
    let reader = channel.reader(selection, start)?;
    let newest = || channel.reader(Selection::all(), Start::Now).map(|reader| reader.bookmark());
    let end = args.no_follow.then(newest).transpose()?;
    let mut playback =
        Playback::new(reader, Some(args.format), Output::stdout()?).until(end, args.extent.count);

    let mut keeper = Keeper { file, saved_at: Instant::now() };
    keeper.save(&playback)?;
    let outage = Outage::new(args.no_follow.then_some(OUTAGE_LIMIT));
    let followed = follow(&mut playback, &mut keeper, outage, &interrupt);
    followed.and(keeper.save(&playback))?;
    Ok(Outcome::after_losses(playback.tally().gaps))
}

fn follow(
    playback: &mut Playback,
    keeper: &mut Keeper,
    mut outage: Outage,
    interrupt: &Interrupt,
) -> Result<()> {
    while !interrupt.is_raised() {
        let before = playback.tally().messages;
        match playback.advance(IDLE_WAIT.into())? {
            // With nothing to write, no write would find out that the output is closed.
            Pause::Idle if playback.tally().messages == before && playback.output().is_closed() => {
                break;
            }
            Pause::Busy | Pause::Idle => {}
            Pause::Done => break,
        }
        outage.watch(playback.outage())?;
        if keeper.saved_at.elapsed() >= SAVE_INTERVAL {
            keeper.save(playback)?;
        }
    }
    Ok(())
}

/// Keeps the bookmark file, if there is one.
struct Keeper {
    file: Option<BookmarkFile>,
    saved_at: Instant,
}

impl Keeper {
    fn save(&mut self, playback: &Playback) -> Result<()> {
        if let Some(file) = &mut self.file {
            // Or a power cut could keep the bookmark, and lose output from before it.
            playback.output().sync()?;
            file.save(playback.bookmark())?;
        }
        self.saved_at = Instant::now();
        Ok(())
    }
}
