//! Counts what a ring holds of each type, by reading all of it like any reader.
//!
//! Memory is bounded however many types there are. When a pass meets more than fit, it keeps the
//! lower half of the names, and the next pass takes up from there.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Held, Mark, PAGE_TYPES, SLICE, Tally};
use crate::error::Result;
use crate::message::{Event, Message, Selection, Seq, Start};
use crate::server::hosted::Hosted;
use crate::server::tap::Tap;
use crate::server::turn::Turn;
use crate::wire::Page;

/// What one pass may keep, counting each type as its name and `ENTRY_BYTES`.
const MAX_TALLY_BYTES: usize = 64 << 20;
/// How many may be under way at once, since each keeps that much until its client has read it.
pub(in crate::server) const MAX_CENSUSES: usize = 8;
const ENTRY_BYTES: usize = 128;

/// Lists the types that pass a selection, in the order of their names.
#[derive(Debug)]
pub(super) struct Scan {
    channel: Arc<Hosted>,
    selection: Selection,
    pass: Option<Pass>,
    /// The types that are counted and not yet sent, last first.
    counted: Vec<(Box<str>, (Tally, Mark))>,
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
    by_type: HashMap<Box<str>, (Tally, Mark)>,
    bytes: usize,
    from: Box<str>,
    until: Option<Box<str>>,
}

impl Scan {
    pub fn new(channel: Arc<Hosted>, selection: Selection) -> Self {
        Self { channel, selection, pass: None, counted: Vec::new(), resume: Some("".into()) }
    }

    /// Leaves out the types before this one.
    pub fn starting_at(self, name: &str) -> Self {
        Self { resume: Some(name.into()), ..self }
    }

    pub fn next_page(&mut self) -> Result<Page<Held>> {
        if self.counted.is_empty() {
            self.count_for_a_while()?;
        }
        let page = self.counted.drain(self.counted.len().saturating_sub(PAGE_TYPES)..).rev();
        let items = page.map(|(name, (tally, newest))| tally.held(name.into(), newest)).collect();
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
            let is_selected = turn.advance(&mut self.tap.unpacker);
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
        let name = message.type_name();
        if name < &*self.from || self.until.as_deref().is_some_and(|until| name >= until) {
            return;
        }
        if let Some((tally, newest)) = self.by_type.get_mut(name) {
            tally.add(message);
            *newest = Mark::of(message);
            return;
        }
        let mut tally = Tally::default();
        tally.add(message);
        self.by_type.insert(name.into(), (tally, tally.oldest));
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
