//! What each number of a channel stands for, by all accounts. Promise 1.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::claims::Claim;
use super::workers::Fate;
use super::{Breach, Checker, Rules};
use crate::record::{Id, Kinds, Span};

/// How many numbers of a channel are kept: minutes' worth, where no fault lasts seconds.
pub const WINDOW: u64 = 30_000;

/// A claim waits until this many more numbers are known.
const CLAIM_DELAY: u64 = 3_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slot {
    /// The message and its kind, or `None` for a join's notice of a loss.
    pub message: Option<(Id, u8)>,
    /// At least the room that it takes in a ring.
    pub weight: u64,
    /// It was not stored before this record.
    pub since: u64,
    /// The numbers of a join's source that it accounts for.
    pub upstream: Option<Span>,
}

impl Slot {
    pub fn is_in(&self, kinds: Kinds) -> bool {
        self.message.is_none_or(|(_, kind)| kinds.has(kind))
    }
}

pub struct History {
    pub rules: Rules,
    pub slots: BTreeMap<u64, Slot>,
    /// The reverse of `slots`.
    pub places: BTreeMap<Id, u64>,
    times: BTreeMap<u64, u64>,
    pub damaged: BTreeSet<u64>,
    pub fates: BTreeMap<u64, Fate>,
    /// Each with the number at which it is due, and who made it.
    pub claims: VecDeque<(u64, String, Claim)>,
    /// What was sent here, each with the highest number known before.
    pub offers: VecDeque<(u64, Id)>,
    pub offered: u64,
    pub highest: u64,
    /// Numbers up to this one are forgotten.
    pub horizon: u64,
    pub closed: Option<u64>,
}

impl History {
    pub fn new(rules: Rules) -> Self {
        Self {
            rules,
            slots: BTreeMap::new(),
            places: BTreeMap::new(),
            times: BTreeMap::new(),
            damaged: BTreeSet::new(),
            fates: BTreeMap::new(),
            claims: VecDeque::new(),
            offers: VecDeque::new(),
            offered: 0,
            highest: 0,
            horizon: 0,
            closed: None,
        }
    }

    pub fn damage(&mut self, (first, last): Span) {
        self.damaged.extend(first..=last);
    }

    pub fn put_off(&mut self, who: String, claim: Claim) {
        self.claims.push_back((self.highest + CLAIM_DELAY, who, claim));
    }

    /// Where the horizon should move to, if it is time.
    pub fn next_horizon(&self) -> Option<u64> {
        (self.highest > self.horizon + WINDOW + WINDOW / 10).then(|| self.highest - WINDOW)
    }

    /// Returns the messages that were sent before that.
    pub fn forget_through(&mut self, horizon: u64) -> Vec<Id> {
        self.horizon = horizon;
        self.slots = self.slots.split_off(&(horizon + 1));
        self.times = self.times.split_off(&(horizon + 1));
        self.damaged = self.damaged.split_off(&(horizon + 1));
        self.fates = self.fates.split_off(&(horizon + 1));
        self.places.retain(|_, seq| *seq > horizon);
        let old = self.offers.partition_point(|(floor, _)| *floor < horizon);
        self.offers.drain(..old).map(|(_, id)| id).collect()
    }

    pub fn size(&self) -> usize {
        let numbered = self.slots.len() + self.times.len() + self.damaged.len() + self.fates.len();
        numbered + self.places.len() + self.claims.len() + self.offers.len()
    }
}

impl Checker {
    /// Notes what a number stands for, and says whether that is news.
    pub(super) fn fill(&mut self, channel: usize, seq: u64, slot: Slot) -> bool {
        let history = &mut self.channels[channel];
        if let Some(known) = history.slots.get(&seq) {
            if *known != slot {
                let detail = format!("{seq} is both {known:?} and {slot:?}");
                self.report(Breach::Reused, channel, detail);
            }
            return false;
        }
        history.slots.insert(seq, slot);
        history.highest = history.highest.max(seq);
        if let Some((id, _)) = slot.message {
            self.keep_authors_order(channel, seq, id);
        }
        self.follow_join(channel, seq);
        true
    }

    fn keep_authors_order(&mut self, channel: usize, seq: u64, id: Id) {
        let places = &mut self.channels[channel].places;
        if let Some(other) = places.insert(id, seq) {
            return self.report(
                Breach::Duplicated,
                channel,
                format!("{id:?} is {other} and {seq}"),
            );
        }
        let before = places.range((id.0, 0)..id).next_back().filter(|(_, at)| **at > seq);
        let after = places.range((id.0, id.1 + 1)..(id.0 + 1, 0)).next();
        if let Some((other, at)) = before.or(after.filter(|(_, at)| **at < seq)) {
            let detail = format!("{id:?} is {seq}, but {other:?} is {at}");
            self.report(Breach::Reordered, channel, detail);
        }
    }

    pub(super) fn timed(&mut self, channel: usize, seq: u64, time: u64) {
        let times = &mut self.channels[channel].times;
        let before = times.range(..=seq).next_back().filter(|(_, other)| **other > time);
        let after = times.range(seq..).next().filter(|(_, other)| **other < time);
        match before.or(after) {
            Some((at, other)) => {
                let detail = format!("{seq} has the time {time}, but {at} has {other}");
                self.report(Breach::Time, channel, detail);
            }
            None => drop(times.insert(seq, time)),
        }
    }
}
