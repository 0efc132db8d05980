//! Verifies the promises from the records alone. It uses nothing of ringbus.
//!
//! All that anyone is told goes into one [`History`] for each channel, which must never contradict
//! itself. What cannot be judged until others have spoken waits as a [`Claim`]. Only a window of
//! recent messages is kept, so memory is bounded however long the run.

mod claims;
mod history;
mod joins;
mod readers;
mod sends;
mod tests;
mod workers;

use std::collections::BTreeMap;
use std::fmt::Display;

use crate::record::{Id, Kinds, Record, Told};
use claims::Claim;
use history::History;

/// What the checker must know of a channel beforehand.
#[derive(Clone, Copy)]
pub struct Rules {
    pub smallest_bytes: u64,
    /// Whether its subscriber holds the ring back.
    pub waits: bool,
    pub subscriber: Option<Kinds>,
    /// The channel and selection of the join that is its only writer.
    pub source: Option<(usize, Kinds)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Breach {
    Corrupted,
    Duplicated,
    Reordered,
    Lost,
    /// A number was given to two messages.
    Reused,
    /// More numbers were used than messages sent.
    Leapt,
    /// Stored time went back, or differs between readers.
    Time,
    WrongGap,
    WrongBookmark,
    Unselected,
    /// A send that was refused was stored.
    Stowaway,
    /// A message came again after its acknowledgement was confirmed.
    Redelivered,
    Failed,
}

#[derive(Debug)]
pub struct Violation {
    pub breach: Breach,
    pub channel: usize,
    pub detail: String,
}

pub struct Checker {
    channels: Vec<History>,
    sent: BTreeMap<Id, sends::Sent>,
    readers: BTreeMap<usize, readers::Cursor>,
    /// When each worker's last take began.
    takes: BTreeMap<usize, u64>,
    /// The count of records so far, which is the only clock.
    now: u64,
    found: Vec<Violation>,
}

impl Checker {
    pub fn new(channels: impl IntoIterator<Item = Rules>) -> Self {
        Self {
            channels: channels.into_iter().map(History::new).collect(),
            sent: BTreeMap::new(),
            readers: BTreeMap::new(),
            takes: BTreeMap::new(),
            now: 0,
            found: Vec::new(),
        }
    }

    /// Takes the next record, and returns what has come to light.
    pub fn check(&mut self, Record { party, channel, told }: Record) -> Vec<Violation> {
        self.now += 1;
        match told {
            Told::Sending { first, offers, is_batch } => {
                self.sending(channel, first, &offers, is_batch)
            }
            Told::Stored { last, count, seq, .. } => self.stored(channel, last, count, seq),
            Told::Refused { last, count } => self.refused(channel, last, count),
            Told::Damaging(span) => self.channels[channel].damage(span),
            Told::Closed(seq) => self.channels[channel].closed = Some(seq),
            Told::Opened { after, kinds } => self.opened(party, channel, after, kinds),
            Told::Read(sighting) => self.read(party, channel, sighting),
            Told::Missed(span, cause) => self.missed(party, channel, span, cause),
            Told::Marked(seq) => self.marked(party, channel, seq),
            Told::Forged { forgery, refused_as } if refused_as != Some(forgery) => {
                let detail = format!("party {party}: {forgery:?} was refused as {refused_as:?}");
                self.report(Breach::WrongBookmark, channel, detail);
            }
            Told::Taking => drop(self.takes.insert(party, self.now)),
            Told::Took(sighting) => self.took(party, channel, sighting),
            Told::TookGap(span, cause) => self.took_gap(party, channel, span, cause),
            Told::Acking(seqs) => self.acking(channel, &seqs),
            Told::Acked(seqs) => self.acked(channel, &seqs),
            Told::Failed(error) => {
                self.report(Breach::Failed, channel, format!("party {party}: {error}"))
            }
            Told::Forged { .. } | Told::Resumed | Told::Fenced(_) => {}
        }
        self.judge_claims(channel, false);
        self.forget(channel);
        std::mem::take(&mut self.found)
    }

    /// Who has yet to reach the last message of a channel. In the end nobody may.
    pub fn outstanding(&self) -> Vec<String> {
        let mut waiting = Vec::new();
        for channel in 0..self.channels.len() {
            let Some(last) = self.last_of(channel) else {
                waiting.push(format!("channel {channel} lacks its last message"));
                continue;
            };
            for (party, cursor) in &self.readers {
                if cursor.channel == channel && cursor.after < last {
                    waiting.push(format!("party {party} is at {} of {last}", cursor.after));
                }
            }
            if let Some(seq) = self.unsettled(channel, last).first() {
                waiting.push(format!("the subscriber of channel {channel} lacks {seq}"));
            }
        }
        waiting
    }

    /// Judges all that was put off.
    pub fn finish(&mut self) -> Vec<Violation> {
        (0..self.channels.len()).for_each(|channel| self.judge_claims(channel, true));
        std::mem::take(&mut self.found)
    }

    /// The highest number known in a channel.
    pub fn highest(&self, channel: usize) -> u64 {
        self.channels[channel].highest
    }

    /// How many readers have begun.
    pub fn readers(&self) -> usize {
        self.readers.len()
    }

    /// How many entries it keeps.
    pub fn size(&self) -> usize {
        self.sent.len() + self.channels.iter().map(History::size).sum::<usize>()
    }

    fn forget(&mut self, channel: usize) {
        if let Some(horizon) = self.channels[channel].next_horizon() {
            for seq in self.unsettled(channel, horizon) {
                self.report(Breach::Lost, channel, format!("the subscriber never settled {seq}"));
            }
            for id in self.channels[channel].forget_through(horizon) {
                self.sent.remove(&id);
            }
        }
    }

    fn claim(&mut self, channel: usize, who: impl Display, claim: Claim) {
        self.channels[channel].put_off(who.to_string(), claim);
    }

    fn report(&mut self, breach: Breach, channel: usize, detail: String) {
        self.found.push(Violation { breach, channel, detail });
    }
}
