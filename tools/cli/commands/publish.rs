//! `ringbus pub`: stores one message, or one for each line.
//!
//! Lines are stored in order, so a failure has a line before which all are stored, and from which
//! on none is. The error names that line, and any lines from there on that a lost server may have stored.

use std::ffi::OsString;
use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use ringbus::text::{self, Decoder, Delivery, Entry};
use ringbus::{Batch, ErrorKind, MAX_PAYLOAD_BYTES, Metadata, Publisher};

use crate::args::Target;
use crate::input::{DeliveryArgs, Input, Lines};
use crate::outcome::{Context, Failure, Outcome, Result};
use crate::output;

/// Large enough that an append costs nothing per line, and small enough to stay in the cache.
const BATCH_BYTES: usize = 32 << 10;
/// The most that [`Batch::bytes`] counts for a message beyond its type, metadata and payload.
const RECORD_OVERHEAD_BYTES: usize = 7;

const AFTER_HELP: &str = "\
Examples:
  ringbus pub pick.CI.PAS 'P 12:00:03.120'
  ringbus pub quake 'off Crete' --prop mag=4.6 --prop region=eur
  ringbus pub waveform --file trace.mseed --sync
  ringbus pub reminder 'check the tiltmeter' --to pager --delay 2h --ttl 30m
  journalctl -f | ringbus pub log.system
  ringbus dump old.ring --format jsonl | ringbus pub --format jsonl

Exit code 0 means that all is stored.";

/// Store a message, a file, or each line of standard input
#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The type: 1 to 255 bytes, with no control characters
    #[arg(value_name = "TYPE")]
    type_name: Option<String>,

    /// The payload. Without it or --file, each line of standard input is a message
    #[arg(allow_negative_numbers = true, conflicts_with = "file")]
    message: Option<OsString>,

    /// Send this whole file as one message, or read jsonl from it; - is standard input
    #[arg(long)]
    file: Option<PathBuf>,

    /// Give every message this property; may be repeated
    ///
    /// The value is a number, true or false if it would print back the same, and else a string, as
    /// 007 and 4.50 are. KEY:TYPE=VALUE forces a type: string, integer, float or boolean.
    #[arg(long = "prop", value_name = "KEY=VALUE")]
    properties: Vec<String>,

    /// What the input is
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Raw)]
    format: Format,

    /// Wait until the messages are on disk
    #[arg(long)]
    sync: bool,

    #[command(flatten)]
    delivery: DeliveryArgs,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    /// Payloads, byte for byte
    Raw,
    /// What tail or dump printed: an object a line, with "type", and "text" or "base64"
    Jsonl,
}

/// Where the messages come from.
enum Source<'a> {
    Argument { type_name: &'a str, payload: &'a [u8] },
    File { type_name: &'a str, input: Input },
    Lines { type_name: &'a str, input: Input },
    Jsonl(Input),
}

impl Args {
    fn source(&self) -> Result<Source<'_>> {
        let input = || Input::open(self.file.as_deref());
        match (self.format, self.type_name.as_deref()) {
            (Format::Jsonl, None) => Ok(Source::Jsonl(input()?)),
            (Format::Jsonl, Some(extra)) => Err(Failure::usage(format_args!(
                "unexpected {extra:?}: with --format jsonl each line has its own type, \
                 and the lines come from standard input or --file"
            ))),
            (Format::Raw, None) => Err(Failure::usage(
                "a TYPE is needed, as in `ringbus pub note hello`, or else --format jsonl",
            )),
            (Format::Raw, Some(type_name)) => {
                ringbus::check_type(type_name)?;
                Ok(match (&self.message, &self.file) {
                    (Some(message), _) => {
                        Source::Argument { type_name, payload: message.as_bytes() }
                    }
                    (None, Some(_)) => Source::File { type_name, input: input()? },
                    (None, None) => Source::Lines { type_name, input: input()? },
                })
            }
        }
    }
}

pub fn run(args: Args, target: &Target) -> Result<Outcome> {
    let (mut metadata, delivery) = (Metadata::new(), Delivery::from(args.delivery.clone()));
    for argument in &args.properties {
        let added = text::add_property(&mut metadata, argument);
        added.context(format_args!("--prop '{argument:.80}'")).map_err(Failure::usage)?;
    }
    delivery.apply_over(&Delivery::default(), &mut metadata)?;
    let source = args.source()?;
    let mut sender = Sender::new(target.channel()?.publisher()?, args.sync);
    let mut gaps = 0;
    match source {
        Source::Argument { type_name, payload } => sender.send_one(type_name, payload, &metadata),
        Source::File { type_name, input } => {
            sender.send_one(type_name, &input.read_whole(MAX_PAYLOAD_BYTES)?, &metadata)
        }
        Source::Lines { type_name, input } => sender
            .send_lines(Lines::new(input, MAX_PAYLOAD_BYTES), |sender, line| {
                sender.add(type_name, line, &metadata)
            }),
        Source::Jsonl(input) => {
            let mut decoder = Decoder::new(metadata, delivery);
            sender.send_lines(
                Lines::new(input.into_text(), text::MAX_LINE_BYTES),
                |sender, line| match decoder.decode(line)? {
                    Entry::Message { type_name, payload, metadata } => {
                        sender.add(&type_name, payload, metadata)
                    }
                    Entry::Gap(gap) => {
                        gaps += 1;
                        output::report(format_args!("line {}: gap: {gap}", sender.line))
                    }
                    Entry::Blank => Ok(()),
                },
            )
        }
    }?;
    Ok(Outcome::after_losses(gaps))
}

/// A publisher that gathers lines into batches, and knows which are stored.
struct Sender {
    publisher: Publisher,
    wants_sync: bool,
    batch: Batch,
    batch_limit_bytes: usize,
    /// The number of the line in hand, and of each line in the batch.
    line: u64,
    batch_lines: Vec<u64>,
    /// The last line of a batch whose fate is not known.
    in_doubt_until: Option<u64>,
}

impl Sender {
    fn new(publisher: Publisher, wants_sync: bool) -> Self {
        Self {
            batch_limit_bytes: publisher.max_batch_bytes().min(BATCH_BYTES),
            publisher,
            wants_sync,
            batch: Batch::new(),
            line: 1,
            batch_lines: Vec::new(),
            in_doubt_until: None,
        }
    }

    fn send_one(&mut self, type_name: &str, payload: &[u8], metadata: &Metadata) -> Result<()> {
        self.publisher.send_with(type_name, payload, metadata)?;
        self.sync()
    }

    /// Passes each line to `handle`, and stores all that it adds.
    fn send_lines(
        &mut self,
        mut lines: Lines,
        mut handle: impl FnMut(&mut Self, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut read = || loop {
            while let Some(line) = lines.take()? {
                handle(self, line)?;
                self.line += 1;
            }
            // More may be long in coming, and what has come must not wait for it.
            self.flush()?;
            if self.wants_sync && lines.would_block() {
                self.sync()?;
            }
            if !lines.refill()? {
                return Ok(());
            }
        };
        // The lines before a bad one are stored too. If they cannot be, that is the first failure.
        let (read, flushed) = (read(), self.flush());
        let stored = flushed.and(read).map_err(|cause| self.stopped_by(cause));
        match (stored, self.sync()) {
            (Err(stop), Err(unsynced)) => Err(Failure::failed(format_args!("{stop}\n{unsynced}"))),
            (stored, synced) => stored.and(synced),
        }
    }

    #[inline]
    fn add(&mut self, type_name: &str, payload: &[u8], metadata: &Metadata) -> Result<()> {
        // So a message that the ring refuses is alone in its batch, and takes no other with it.
        let bytes = RECORD_OVERHEAD_BYTES + type_name.len() + metadata.bytes() + payload.len();
        if self.batch.bytes() + bytes > self.batch_limit_bytes {
            self.flush()?;
        }
        match metadata.bytes() {
            0 => self.batch.push(type_name, payload),
            _ => self.batch.push_with(type_name, payload, metadata),
        }?;
        self.batch_lines.push(self.line);
        Ok(())
    }

    /// Stores the batch. If that fails, the first line not known to be stored becomes the line in hand.
    fn flush(&mut self) -> Result<()> {
        if self.batch.is_empty() {
            return Ok(());
        }
        let mut stored = 0;
        let mut send = |batch: &Batch| {
            let sent = self.publisher.send_batch(batch).map(|_| stored += batch.len());
            let is_in_doubt = sent.as_ref().is_err_and(|it| it.kind() == ErrorKind::OutcomeUnknown);
            self.in_doubt_until = is_in_doubt.then(|| self.batch_lines[stored + batch.len() - 1]);
            sent
        };
        let sent = match send(&self.batch) {
            // The ring has shrunk.
            Err(error) if error.kind() == ErrorKind::TooLarge && self.batch.len() > 1 => {
                self.batch.split().iter().try_for_each(send)
            }
            sent => sent,
        };
        self.line = self.batch_lines.get(stored).copied().unwrap_or(self.line);
        self.batch_limit_bytes = self.publisher.max_batch_bytes().min(BATCH_BYTES);
        self.batch.clear();
        self.batch_lines.clear();
        Ok(sent?)
    }

    fn sync(&mut self) -> Result<()> {
        if self.wants_sync {
            self.publisher.sync()?;
        }
        Ok(())
    }

    fn stopped_by(&self, cause: impl Display) -> Failure {
        let stored = match (self.line - 1, self.in_doubt_until) {
            (_, Some(last)) => format!(
                "lines {} to {last} may be stored; all before them are, and none after",
                self.line
            ),
            (0, None) => "nothing was stored".to_owned(),
            (1, None) => "only line 1 was stored".to_owned(),
            (last, None) => format!("only lines 1 to {last} were stored"),
        };
        Failure::failed(format_args!("line {}: {cause}; {stored}", self.line))
    }
}
