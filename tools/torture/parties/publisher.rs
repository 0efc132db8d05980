//! Publishers of every policy, direct or over TCP.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use ringbus::{Backlog, Batch, Bookmark, Channel, ErrorKind, Publisher, Result, Wait};
use rustix::process::{Signal, getpid, kill_process};

use super::author::{Author, Draft};
use super::{Order, Party};
use crate::record::{Journal, Told};

/// Short enough for outages to outlast it.
const TIMEOUT: Duration = Duration::from_millis(400);
const SPRINT_RECORDS: usize = 2;
const RECORD_MESSAGES: usize = 50;

/// A publisher that writes down each outcome.
pub struct Sender {
    publisher: Publisher,
    pub author: Author,
}

impl Sender {
    pub(super) fn attach(party: &mut Party, timeout: impl Into<Wait>) -> Result<Self> {
        let mut publisher = party.attach(Channel::publisher)?;
        publisher.set_timeout(timeout);
        Ok(Self { publisher, author: party.author() })
    }

    /// Sends one message inline or more as a batch, and returns the last one's number if it is known.
    pub fn send(&mut self, journal: &mut Journal, drafts: &[Draft]) -> Result<Option<u64>> {
        let start = Instant::now();
        let outcome = match drafts {
            [draft] => self.publisher.send(&draft.type_name, &draft.payload),
            _ => {
                let mut batch = Batch::new();
                drafts.iter().try_for_each(|it| batch.push(&it.type_name, &it.payload))?;
                self.publisher.send_batch(&batch)
            }
        };
        note(journal, &mut self.author, drafts, outcome, start)
    }

    fn send_synced(&mut self, journal: &mut Journal) -> Result<()> {
        let (drafts, start) = (self.author.draft_any(journal, 1, false), Instant::now());
        let outcome = self.publisher.send_synced(&drafts[0].type_name, &drafts[0].payload);
        note(journal, &mut self.author, &drafts, outcome, start).map(drop)
    }

    /// Sends flat out while another thread raises the signal. One from outside would nearly always
    /// find a paced publisher asleep, and this one often finds it in the middle of an append.
    fn sprint(&mut self, party: &mut Party, signal: Signal) -> Result<()> {
        let mut drafts = Vec::new();
        for _ in 0..SPRINT_RECORDS {
            drafts.extend(self.author.draft_any(&mut party.journal, RECORD_MESSAGES, false));
        }
        let (delay, start) = (Duration::from_micros(party.rng.u64(1..150)), Instant::now());
        let is_lit = AtomicBool::new(false);
        let outcomes = thread::scope(|scope| {
            scope.spawn(|| {
                is_lit.store(true, Relaxed);
                thread::sleep(delay);
                kill_process(getpid(), signal).unwrap();
            });
            while !is_lit.load(Relaxed) {
                thread::yield_now();
            }
            let mut outcomes = Vec::new();
            for draft in &drafts {
                outcomes.push(self.publisher.send(&draft.type_name, &draft.payload));
                if outcomes.last().is_some_and(Result::is_err) {
                    break;
                }
            }
            outcomes
        });
        for (draft, outcome) in drafts.chunks(1).zip(outcomes) {
            note(&mut party.journal, &mut self.author, draft, outcome, start)?;
        }
        Ok(())
    }
}

fn note(
    journal: &mut Journal,
    author: &mut Author,
    drafts: &[Draft],
    outcome: Result<Bookmark>,
    start: Instant,
) -> Result<Option<u64>> {
    let (last, count) = (drafts[drafts.len() - 1].id, drafts.len() as u64);
    match outcome {
        Ok(bookmark) => {
            let (seq, micros) = (bookmark.seq().get(), start.elapsed().as_micros() as u64);
            journal.write(Told::Stored { last, count, seq, micros });
            return Ok(Some(seq));
        }
        Err(error) if error.kind() == ErrorKind::OutcomeUnknown => author.start_over(),
        // It is stored, under a number that nobody told, and the server went away during the sync.
        Err(error) if error.kind() == ErrorKind::SyncFailed => {}
        Err(error) if super::is_outage(&error) => journal.write(Told::Refused { last, count }),
        Err(error) => return Err(error),
    }
    Ok(None)
}

pub(super) fn varied(party: &mut Party) -> Result<()> {
    let mut sender = Sender::attach(party, TIMEOUT)?;
    loop {
        match party.pause(50) {
            Some(Order::Finish) => return Ok(()),
            Some(Order::FreezeWhileSending) => sender.sprint(party, Signal::STOP)?,
            Some(Order::DieWhileSending) => sender.sprint(party, Signal::KILL)?,
            None if party.one_in(20) => sender.send_synced(&mut party.journal)?,
            None => {
                let count = if party.rng.bool() { 1 } else { party.rng.usize(2..=6) };
                let drafts = sender.author.draft_any(&mut party.journal, count, true);
                sender.send(&mut party.journal, &drafts)?;
            }
        }
    }
}

pub(super) fn steady(party: &mut Party) -> Result<()> {
    let mut sender = Sender::attach(party, Wait::Forever)?;
    while party.pause(20).is_none() {
        let drafts = sender.author.draft_any(&mut party.journal, 1, false);
        sender.send(&mut party.journal, &drafts)?;
    }
    Ok(())
}

pub(super) fn background(party: &mut Party) -> Result<()> {
    let backlog = Backlog { bytes: 8 << 10, ..Backlog::default() };
    let mut author = party.author();
    loop {
        let mut publisher = party.attach(|channel| channel.background_publisher(backlog))?;
        loop {
            let count = party.rng.usize(1..=12);
            let (drafts, start) =
                (author.draft_any(&mut party.journal, count, false), Instant::now());
            let queued = drafts.iter().try_for_each(|draft| {
                thread::sleep(Duration::from_micros(party.rng.u64(..800)));
                publisher.send(&draft.type_name, &draft.payload).map(drop)
            });
            let outcome = queued.and_then(|()| publisher.flush(Wait::Forever)).map(Option::unwrap);
            if note(&mut party.journal, &mut author, &drafts, outcome, start)?.is_none() {
                // It has failed for good. If it were only dropped, it would say so on standard error.
                let _ = publisher.close(Wait::No);
                break;
            }
            if party.pause(100).is_some() {
                return Ok(());
            }
        }
    }
}

/// Sends a channel's last message, which every selection has.
pub fn close(channel: &Channel, author: Author, journal: &mut Journal) -> Result<()> {
    let mut sender = Sender { publisher: channel.publisher()?, author };
    sender.publisher.set_timeout(crate::conductor::PATIENCE);
    let drafts = sender.author.draft(journal, &[0], false);
    if let Some(seq) = sender.send(journal, &drafts)? {
        journal.write(Told::Closed(seq));
    }
    Ok(())
}
