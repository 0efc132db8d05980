//! Writes one batch out, and keeps the server told how far that has got.
//!
//! A message is acknowledged only once its last byte is delivered: written, and if to a pipe, read.
//! The others stay leased for as long as the output is slow, and are released if it ends. No write
//! blocks, or the leases could run out.
//!
//! Readers such as `head` read all that a pipe holds, and drop what they do not want. So a pipe is
//! given one message at a time.

use std::time::{Duration, Instant};

use ringbus::{ErrorKind, Gap, Seq, Subscriber, Taken, Work};

use super::IDLE_WAIT;
use super::watch::Watch;
use crate::outage::Outage;
use crate::outcome::{Failure, Result};
use crate::output::{Output, Printer, report};
use crate::signals::Interrupt;

/// While the output is slow, what it has taken is acknowledged at least this often.
const SETTLE_INTERVAL: Duration = Duration::from_secs(1);

/// A batch as text. Its buffers serve one batch after another.
pub struct Printout {
    printer: Printer,
    text: Vec<u8>,
    /// The gaps that the text begins with, and where they end.
    gaps: Vec<Gap>,
    gaps_end: usize,
    /// Each message, and where it ends.
    messages: Vec<(Seq, usize)>,
}

impl Printout {
    pub fn new(printer: Printer) -> Self {
        Self { printer, text: Vec::new(), gaps: Vec::new(), gaps_end: 0, messages: Vec::new() }
    }

    /// Returns how many gaps there are. Those that the format has no place for are reported now.
    pub fn fill(&mut self, taken: &Taken, subscriber: &str) -> Result<u64> {
        let mut gap_count = 0;
        self.text.clear();
        self.gaps.clear();
        self.messages.clear();
        self.gaps_end = 0;
        for work in taken.iter() {
            match work {
                Work::Message { message, tries } => {
                    self.printer.print_taken(&mut self.text, message, subscriber, tries);
                    self.messages.push((message.seq(), self.text.len()));
                }
                Work::Gap(gap) => {
                    gap_count += 1;
                    if self.printer.print_gap(&mut self.text, gap) {
                        self.gaps.push(gap);
                        self.gaps_end = self.text.len();
                    } else {
                        report_gap(gap)?;
                    }
                }
            }
        }
        Ok(gap_count)
    }

    /// How many messages lie wholly before this offset.
    fn count_before(&self, offset: usize) -> usize {
        self.messages.partition_point(|&(_, end)| end <= offset)
    }

    /// The first place after this offset where no line is half written.
    fn boundary_after(&self, offset: usize) -> usize {
        match self.messages.get(self.count_before(offset)) {
            Some(&(_, end)) if offset >= self.gaps_end => end,
            _ => self.gaps_end,
        }
    }

    /// The last place at or before this offset where no line is half written.
    fn boundary_before(&self, offset: usize) -> usize {
        match self.count_before(offset) {
            0 if offset < self.gaps_end => 0,
            0 => self.gaps_end,
            count => self.messages[count - 1].1,
        }
    }
}

fn report_gap(gap: Gap) -> Result<()> {
    report(format_args!("gap: {gap}"))
}

pub struct Handover<'a> {
    printout: &'a mut Printout,
    output: &'a mut Output,
    worker: Option<&'a mut Subscriber>,
    interrupt: &'a Interrupt,
    outage: &'a mut Outage,
    /// Whether each piece must be read before the next is written.
    is_in_step: bool,
    written_bytes: usize,
    delivered_bytes: usize,
    /// How many of the messages are acknowledged.
    acked: usize,
}

impl<'a> Handover<'a> {
    /// `leaser` is the index of the worker that has the messages; `None` if they were only browsed.
    pub fn new(printout: &'a mut Printout, watch: &'a mut Watch, leaser: Option<usize>) -> Self {
        let Watch { group, output, interrupt, outage, .. } = watch;
        let worker = leaser.map(|index| &mut group.subscribers()[index]);
        let is_in_step = worker.is_some() && output.is_pipe();
        Self {
            printout,
            output,
            worker,
            interrupt,
            outage,
            is_in_step,
            written_bytes: 0,
            delivered_bytes: 0,
            acked: 0,
        }
    }

    pub fn run(mut self) -> Result<()> {
        let written = self.write();
        let acked = self.ack_delivered();
        self.release_from(self.acked);
        acked.and(written)
    }

    fn write(&mut self) -> Result<()> {
        let lease = self.worker.as_ref().map_or(Duration::MAX, |worker| worker.ack_wait());
        let (interval, mut settled_at) = (SETTLE_INTERVAL.min(lease / 3), Instant::now());
        while self.delivered_bytes < self.printout.text.len() {
            if self.interrupt.is_raised() && self.cut_short()? {
                break;
            }
            self.step(interval.saturating_sub(settled_at.elapsed()).min(IDLE_WAIT))?;
            if settled_at.elapsed() >= interval && self.delivered_bytes < self.printout.text.len() {
                settled_at = Instant::now();
                self.renew(lease)?;
                self.ack_delivered()?;
            }
        }
        Ok(())
    }

    /// Writes a piece, or sees the last one delivered, if that can be done within `wait`.
    fn step(&mut self, wait: Duration) -> Result<()> {
        if self.delivered_bytes == self.written_bytes {
            let piece = self.written_bytes..self.piece_end();
            self.written_bytes += self.output.offer(&self.printout.text[piece], wait)?;
        }
        if !self.is_in_step || self.output.await_drained(wait)? {
            self.delivered_bytes = self.written_bytes;
        }
        Ok(())
    }

    /// Pieces end with a message where they can, so that workers may share a pipe.
    fn piece_end(&self) -> usize {
        let most = self.written_bytes.saturating_add(self.output.piece_bytes());
        let most = most.min(match self.is_in_step {
            true => self.printout.boundary_after(self.written_bytes),
            false => self.printout.text.len(),
        });
        Some(self.printout.boundary_before(most))
            .filter(|end| *end > self.written_bytes)
            .unwrap_or(most)
    }

    /// Settles all but a message that is half written, since the process may not outlive that one.
    /// Says whether there is none.
    fn cut_short(&mut self) -> Result<bool> {
        let is_between = self.printout.boundary_before(self.written_bytes) == self.written_bytes;
        if !is_between {
            self.ack_delivered()?;
            self.release_from(self.acked + 1);
        }
        Ok(is_between)
    }

    /// The server takes any word from us to mean that the gaps have been dealt with.
    fn make_gaps_known(&mut self) -> Result<()> {
        if self.delivered_bytes < self.printout.gaps_end {
            self.printout.gaps.drain(..).try_for_each(report_gap)?;
        }
        Ok(())
    }

    fn ack_delivered(&mut self) -> Result<()> {
        self.make_gaps_known()?;
        let Some(worker) = &mut self.worker else { return Ok(()) };
        self.output.sync()?;
        let count = self.printout.count_before(self.delivered_bytes).max(self.acked);
        while let Err(error) = worker.ack(seqs(&self.printout.messages[self.acked..count])) {
            match error.kind() {
                ErrorKind::TooLate => {
                    report(format_args!("printed, but not acknowledged: {error}"))?;
                    break;
                }
                ErrorKind::OutcomeUnknown if !self.interrupt.is_raised() => {
                    self.outage.watch(Some(&error))?;
                }
                _ => return Err(Failure::failed(error)),
            }
        }
        self.acked = count;
        Ok(())
    }

    /// A lease that cannot be renewed has ended, which at worst has its message delivered twice.
    fn renew(&mut self, lease: Duration) -> Result<()> {
        self.make_gaps_known()?;
        if let Some(worker) = &mut self.worker {
            let _ = worker.extend(seqs(&self.printout.messages[self.acked..]), lease);
        }
        Ok(())
    }

    /// If the server cannot be told, it takes them back when the connection ends.
    fn release_from(&mut self, first: usize) {
        let Printout { messages, text, gaps_end, .. } = &mut self.printout;
        if let Some(worker) = self.worker.as_mut().filter(|worker| worker.outage().is_none()) {
            let _ = worker.release(seqs(messages.get(first..).unwrap_or_default()));
        }
        messages.truncate(first);
        text.truncate(messages.last().map_or(*gaps_end, |&(_, end)| end));
    }
}

fn seqs(messages: &[(Seq, usize)]) -> impl Iterator<Item = Seq> {
    messages.iter().map(|&(seq, _)| seq)
}
