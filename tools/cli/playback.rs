//! The reading loop of `tail` and `dump`: from a reader to the output, a stretch at a time.
//!
//! Its bookmark passes a message only once that is written out, and a gap only once it is reported.

use std::time::Duration;

use indicatif::ProgressBar;
use ringbus::{Bookmark, Error, Event, Gap, Reader, Wait};

use crate::outcome::{Failure, Result};
use crate::output::{self, Format, Output, Printer};

/// A stretch ends after this many messages, even if they print nothing.
const STRETCH_MESSAGES: u64 = 16 << 10;

/// Why a stretch ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// There may be more to read at once.
    Busy,
    /// Nothing came within the wait, if only because the server is out of reach.
    Idle,
    /// It has reached its end or its count, or the output is closed.
    Done,
}

/// What has been read so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub messages: u64,
    pub payload_bytes: u64,
    pub gaps: u64,
    /// The sequence numbers that power cuts leapt over.
    pub leapt: u64,
}

#[derive(Debug)]
pub struct Playback {
    reader: Reader,
    /// None if the messages are only to be checked.
    printer: Option<Printer>,
    output: Output,
    /// The bar to step around when a gap is reported.
    bar: ProgressBar,
    end: Option<Bookmark>,
    count: u64,
    tally: Tally,
    /// How far it has read, and how far of that it has written out.
    read: Bookmark,
    written: Bookmark,
}

impl Playback {
    pub fn new(reader: Reader, format: Option<Format>, output: Output) -> Self {
        let start = reader.bookmark();
        Self {
            reader,
            printer: format.map(Printer::new),
            output,
            bar: ProgressBar::hidden(),
            end: None,
            count: u64::MAX,
            tally: Tally::default(),
            read: start,
            written: start,
        }
    }

    /// Ends at this place, and after this many messages.
    pub fn until(self, end: Option<Bookmark>, count: Option<u64>) -> Self {
        Self { end, count: count.unwrap_or(u64::MAX), ..self }
    }

    pub fn beside(self, bar: ProgressBar) -> Self {
        Self { bar, ..self }
    }

    /// The place from which a later run would print all that this one has not.
    pub fn bookmark(&self) -> Bookmark {
        self.written
    }

    pub fn tally(&self) -> Tally {
        self.tally
    }

    pub fn output(&self) -> &Output {
        &self.output
    }

    /// Why the server is out of reach, if it is.
    pub fn outage(&self) -> Option<&Error> {
        self.reader.outage()
    }

    /// Prints one stretch, and writes all of it out. It waits this long for the first event, or,
    /// if it has an end, only for a lost server.
    pub fn advance(&mut self, wait: Wait) -> Result<Pause> {
        let pause = self.print_stretch(wait);
        match self.write_out().and(pause) {
            Err(Failure::ClosedPipe) => Ok(Pause::Done),
            other => other,
        }
    }

    fn print_stretch(&mut self, mut wait: Wait) -> Result<Pause> {
        let stop_at = self.count.min(self.tally.messages + STRETCH_MESSAGES);
        // Only `Wait::No` proves that nothing is left, but it holds the output for a round trip.
        let briefly = if self.end.is_some() { Wait::No } else { Duration::ZERO.into() };
        if self.end.is_some() && self.outage().is_none() {
            wait = Wait::No;
        }
        while self.tally.messages < stop_at && !self.output.is_full() {
            let waited = std::mem::replace(&mut wait, briefly);
            let event = self.reader.next(waited)?;
            let first = match event {
                Event::Message(message) => Some(message.seq()),
                Event::Gap(gap) => Some(gap.first),
                Event::Idle => None,
            };
            if let Some(end) = self.end.filter(|end| first.is_some_and(|seq| seq > end.seq())) {
                // The reader has gone one event too far, so its own bookmark would skip that one.
                if self.read.seq() < end.seq() {
                    self.read = end;
                }
                return Ok(Pause::Done);
            }
            match event {
                Event::Message(message) => {
                    if let Some(printer) = &mut self.printer {
                        printer.print(self.output.buffer(), message);
                    }
                    self.tally.messages += 1;
                    self.tally.payload_bytes += message.payload().len() as u64;
                    self.read = message.bookmark();
                }
                Event::Gap(gap) => {
                    self.report(gap)?;
                    self.read = self.reader.bookmark();
                    break;
                }
                Event::Idle => {
                    self.read = self.reader.bookmark();
                    let has_caught_up = waited == Wait::No && self.outage().is_none();
                    let is_done =
                        self.end.is_some_and(|end| has_caught_up || self.read.seq() >= end.seq());
                    return Ok(if is_done { Pause::Done } else { Pause::Idle });
                }
            }
        }
        Ok(if self.tally.messages == self.count { Pause::Done } else { Pause::Busy })
    }

    #[cold]
    fn report(&mut self, gap: Gap) -> Result<()> {
        self.tally.gaps += 1;
        if gap.count().is_none() {
            self.tally.leapt += gap.last + 1 - gap.first;
        }
        if self.printer.as_ref().is_some_and(|printer| printer.print_gap(self.output.buffer(), gap))
        {
            return Ok(());
        }
        // On a terminal, the report then stands in its place among the messages.
        self.write_out()?;
        self.bar.suspend(|| output::report(format_args!("gap: {gap}")))
    }

    fn write_out(&mut self) -> Result<()> {
        // What a failed write held is lost, and no later one may vouch for it.
        self.output.flush().inspect_err(|_| self.read = self.written)?;
        self.written = self.read;
        Ok(())
    }
}
