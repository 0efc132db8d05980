//! Counts what a ring holds of each type, by reading it like any reader.
//!
//! Memory is bounded however many types there are. When a pass meets more than fit, it keeps the
//! lower half of the names, and the next pass takes up from there.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::hosted::Hosted;
use super::span::Span;
use super::tap::Tap;
use super::turn::Turn;
use crate::error::Result;
use crate::message::{Event, Message, Selection, Seq, Start, Time};
use crate::wire::{Page, TypeSummary};

/// What one pass may keep, counting each type as its name and `ENTRY_BYTES`.
const MAX_TALLY_BYTES: usize = 64 << 20;
/// How many may be under way at once, since each keeps that much until its client has read it.
pub(super) const MAX_CENSUSES: usize = 8;
const ENTRY_BYTES: usize = 128;
const PAGE_TYPES: usize = 1000;
/// How long one call reads, so that the client hears from us and a stop is not held up.
const SLICE: Duration = Duration::from_millis(200);

/// What a ring holds of one type, with the spans of its oldest and newest message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Held {
    pub summary: TypeSummary,
    pub oldest: Span,
    pub newest: Span,
}

/// How many of the types that the ring holds pass the selection.
#[allow(dead_code)]
pub(super) fn count(channel: Arc<Hosted>, selection: Selection) -> Result<u64> {
    let (mut census, mut count) = (Census::new(channel, selection), 0);
    loop {
        let page = census.next_page()?;
        count += page.items.len() as u64;
        if page.last {
            return Ok(count);
        }
    }
}

/// Lists the types that pass a selection, in the order of their names.
#[derive(Debug)]
pub(super) struct Census {
    channel: Arc<Hosted>,
    selection: Selection,
    pass: Option<Pass>,
    /// The types that are counted and not yet sent, last first.
    counted: Vec<(Box<str>, Tally)>,
    /// Where the next pass starts, in the order of names; `None` when all are counted.
    resume: Option<Box<str>>,
}

#[derive(Debug)]
struct Pass {
    tap: Tap,
    end: Seq,
    tallies: Tallies,
}

/// The tallies of the types from `from` on, and below `until` if not all have fitted.
#[derive(Debug, Default)]
struct Tallies {
    by_type: HashMap<Box<str>, Tally>,
    bytes: usize,
    from: Box<str>,
    until: Option<Box<str>>,
}

#[derive(Clone, Copy, Debug)]
struct Tally {
    count: u64,
    bytes: u64,
    oldest: (Seq, Time, Span),
    newest: (Seq, Time, Span),
}

impl Census {
    pub fn new(channel: Arc<Hosted>, selection: Selection) -> Self {
        Self { channel, selection, pass: None, counted: Vec::new(), resume: Some("".into()) }
    }

    pub fn next_page(&mut self) -> Result<Page<Held>> {
        if self.counted.is_empty() {
            self.count_for_a_while()?;
        }
        let page = self.counted.drain(self.counted.len().saturating_sub(PAGE_TYPES)..).rev();
        let items = page.map(|(name, tally)| tally.held(name)).collect();
        Ok(Page {
            items,
            last: self.counted.is_empty() && self.pass.is_none() && self.resume.is_none(),
        })
    }

    fn count_for_a_while(&mut self) -> Result<()> {
        if let Some(from) = self.resume.take() {
            let end = self.channel.ring()?.next_seq()?;
            let tap = Tap::open(self.channel.clone(), self.selection.clone(), Start::Oldest)?;
            self.pass = Some(Pass { tap, end, tallies: Tallies { from, ..Tallies::default() } });
        }
        let Some(mut pass) = self.pass.take() else { return Ok(()) };
        if pass.read_slice()? {
            self.resume = pass.tallies.until;
            self.counted = pass.tallies.by_type.into_iter().collect();
            self.counted.sort_unstable_by(|(a, _), (b, _)| b.cmp(a));
        } else {
            self.pass = Some(pass);
        }
        Ok(())
    }
}

impl Pass {
    /// Says whether the pass is complete.
    fn read_slice(&mut self) -> Result<bool> {
        let mut turn = Turn::new(SLICE, self.tap.unpacker.selection());
        while !turn.is_over() {
            let is_selected = self.tap.unpacker.advance_while(|| turn.admits_one());
            if self.tap.unpacker.bookmark().seq >= self.end {
                return Ok(true);
            }
            if is_selected {
                self.tallies.add(self.tap.unpacker.message());
            // A gap is passed over: what is gone is not held, and so not counted.
            } else if !turn.is_over() && matches!(self.tap.refill()?, Some(Event::Idle)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Tallies {
    fn add(&mut self, message: Message<'_>) {
        let (name, bytes) = (message.type_name(), message.payload().len() as u64);
        let place = (message.seq(), message.time(), Span::of(message));
        if name < &*self.from || self.until.as_deref().is_some_and(|until| name >= until) {
            return;
        }
        if let Some(tally) = self.by_type.get_mut(name) {
            *tally = Tally {
                count: tally.count + 1,
                bytes: tally.bytes + bytes,
                newest: place,
                ..*tally
            };
            return;
        }
        self.by_type.insert(name.into(), Tally { count: 1, bytes, oldest: place, newest: place });
        self.bytes += ENTRY_BYTES + name.len();
        if self.bytes > MAX_TALLY_BYTES {
            self.keep_lower_half();
        }
    }

    fn keep_lower_half(&mut self) {
        let mut names: Vec<&str> = self.by_type.keys().map(|name| &**name).collect();
        let until: Box<str> = (*names.select_nth_unstable(self.by_type.len() / 2).1).into();
        self.by_type.retain(|name, _| *name < until);
        self.bytes = self.by_type.keys().map(|name| ENTRY_BYTES + name.len()).sum();
        self.until = Some(until);
    }
}

impl Tally {
    fn held(self, name: Box<str>) -> Held {
        let summary = TypeSummary {
            type_name: name.into(),
            count: self.count,
            bytes: self.bytes,
            oldest_seq: self.oldest.0,
            oldest_time: self.oldest.1,
            newest_seq: self.newest.0,
            newest_time: self.newest.1,
        };
        Held { summary, oldest: self.oldest.2, newest: self.newest.2 }
    }
}
