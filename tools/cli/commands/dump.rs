//! `ringbus dump`: shows what a ring file holds, with no server and without writing to it.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use bytesize::ByteSize;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ringbus::{RingFile, Selection, Start, Wait};

use crate::args::{Extent, Patterns};
use crate::outcome::{Context, Outcome, Result};
use crate::output::{self, Column, Format, Listing, Output, facts};
use crate::playback::{Pause, Playback, Tally};

const AFTER_HELP: &str = "\
Examples:
  ringbus dump main.ring '^pick\\.' --from 2027-01-02
  ringbus dump main.ring --last 1 --format hex
  ringbus dump backup.ring --verify
  ringbus dump main.ring --header --frames";

/// Print a ring file's messages without a server; it may be live, copied, cut or damaged
#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The ring file, such as main.ring in the server's directory
    file: PathBuf,

    #[command(flatten)]
    patterns: Patterns,

    #[command(flatten)]
    extent: Extent,

    /// How to print each message. With jsonl, --verify, --header and --frames print JSON too
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Text)]
    format: Format,

    /// Check the whole file, and print only a summary
    #[arg(long, conflicts_with_all = ["Patterns", "Extent"])]
    verify: bool,

    /// Show the ring's identity, limits and extent, in place of its messages
    #[arg(long, conflicts_with_all = ["Patterns", "count"])]
    header: bool,

    /// List the intact frames, in place of their messages
    #[arg(long, conflicts_with_all = ["Patterns", "count"])]
    frames: bool,
}

pub fn run(args: Args) -> Result<Outcome> {
    let (selection, start) = (args.patterns.selection()?, args.extent.start_or(Start::Oldest));
    let as_json = args.format == Format::Jsonl;
    let file = RingFile::open(&args.file)?;
    let faults = file.faults()?;
    for fault in &faults {
        output::report(format_args!("damage: {fault}"))?;
    }

    if args.header {
        let summary = file.summary()?;
        facts::show(as_json, &summary, facts::of_ring(&summary))?;
    }
    if args.frames {
        list_frames(&file, start, as_json)?;
    }
    let tally = if args.verify || args.frames {
        play(&file, selection, start, None, None)?
    } else if args.header {
        Tally::default()
    } else {
        play(&file, selection, start, Some(args.format), args.extent.count)?
    };
    if args.verify {
        show_verdict(tally, faults.len() as u64, as_json)?;
    }
    Ok(Outcome::after_losses(tally.gaps + faults.len() as u64))
}

/// Reads to where the ring ends now, and reports its gaps. With no format it prints no message.
fn play(
    file: &RingFile,
    selection: Selection,
    start: Start,
    format: Option<Format>,
    count: Option<u64>,
) -> Result<Tally> {
    let reader = file.reader(selection, start)?;
    let (first, end) = (reader.bookmark(), file.reader(Selection::all(), Start::Now)?.bookmark());
    let output = Output::stdout()?;
    let bar = if io::stderr().is_terminal() && (format.is_none() || !output.may_be_on_screen()) {
        progress_bar(file.summary()?.messages.min(end.seq() - first.seq()))?
    } else {
        ProgressBar::hidden()
    };
    let mut playback =
        Playback::new(reader, format, output).until(Some(end), count).beside(bar.clone());
    while playback.advance(Wait::No)? != Pause::Done {
        let passed = playback.bookmark().seq() - first.seq();
        bar.set_position(passed.saturating_sub(playback.tally().leapt));
    }
    Ok(playback.tally())
}

fn progress_bar(messages: u64) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} messages, {eta}");
    let bar = ProgressBar::new(messages)
        .with_style(style.context("cannot draw a progress bar")?)
        .with_finish(ProgressFinish::AndClear);
    bar.tick();
    Ok(bar)
}

fn list_frames(file: &RingFile, start: Start, as_json: bool) -> Result<()> {
    use Column::{Left, Right};
    let columns = [
        Right("OFFSET"),
        Right("POSITION"),
        Right("BYTES"),
        Right("FIRST"),
        Right("MESSAGES"),
        Left("TIME"),
    ];
    Listing::new(as_json, columns)?.show(file.frames(start)?.map(Ok), |frame| {
        [
            frame.offset.to_string(),
            frame.position.to_string(),
            frame.bytes.to_string(),
            frame.first_seq.to_string(),
            frame.count.to_string(),
            frame.time.to_string(),
        ]
    })
}

fn show_verdict(tally: Tally, faults: u64, as_json: bool) -> Result<()> {
    let Tally { messages, payload_bytes, gaps, .. } = tally;
    let intact = gaps + faults == 0;
    let json = serde_json::json!({
        "intact": intact, "messages": messages, "bytes": payload_bytes, "gaps": gaps, "faults": faults,
    });
    let lines = vec![
        ("verdict", if intact { "intact" } else { "NOT INTACT" }.to_owned()),
        ("messages", messages.to_string()),
        ("payloads", ByteSize(payload_bytes).to_string()),
        ("gaps", gaps.to_string()),
        ("faults", faults.to_string()),
    ];
    facts::show(as_json, &json, lines)
}
