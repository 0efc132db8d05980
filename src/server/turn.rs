//! A limit on how long the server looks through messages for one client before it does other work.
//!
//! A selection near its limits can take milliseconds for one message, so bytes are no measure.

use std::time::{Duration, Instant};

use crate::message::{Selection, Unpacker};

/// How many costly turns are taken at once. Others wait, so threads are left for all other work.
pub(super) const MAX_COSTLY_TURNS: usize = 4;
/// With a cheap selection or a known type, reading the clock would cost more than the message.
const MESSAGES_PER_CLOCK_READ: u32 = 128;

#[derive(Debug)]
pub(super) struct Turn {
    until: Instant,
    /// What it costs, in cheap messages, to run the patterns once.
    search_cost: u32,
    /// And to look at a message whose type is known.
    message_cost: u32,
    /// How often the patterns had been run at the last message.
    searches: Option<u64>,
    /// How much more it spends before it reads the clock. At 0 it is over.
    left: u32,
}

impl Turn {
    pub fn new(length: Duration, selection: &Selection) -> Self {
        let search_cost = if selection.is_costly() { MESSAGES_PER_CLOCK_READ } else { 1 };
        Self {
            until: Instant::now() + length,
            search_cost,
            message_cost: if selection.has_filter() { search_cost } else { 1 },
            searches: None,
            left: MESSAGES_PER_CLOCK_READ,
        }
    }

    /// Moves to the frame's next selected message, unless the frame or the turn ends first.
    #[inline(always)]
    pub fn advance(&mut self, unpacker: &mut Unpacker) -> bool {
        unpacker.advance_while(|searches| {
            let has_searched = self.searches.replace(searches).is_some_and(|it| it != searches);
            self.spend(if has_searched { self.search_cost } else { self.message_cost })
        })
    }

    /// Whether the patterns may be run once more.
    #[inline]
    pub fn admits_one(&mut self) -> bool {
        self.spend(self.search_cost)
    }

    pub fn is_over(&self) -> bool {
        self.left == 0
    }

    /// Fails once the turn is over, which is never at the first call.
    #[inline]
    fn spend(&mut self, cost: u32) -> bool {
        if self.is_over() {
            return false;
        }
        self.left = self.left.saturating_sub(cost);
        if self.left == 0 && Instant::now() < self.until {
            self.left = MESSAGES_PER_CLOCK_READ;
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::{Batch, Bookmark, RingId, Seq, Time};

    /// How many messages of these types a turn gets through if its time is up from the start.
    fn overrun(selection: Selection, type_of: fn(u32) -> String) -> u64 {
        let mut batch = Batch::new();
        (0..1000).for_each(|index| batch.push(&type_of(index), b"").unwrap());
        let start = Bookmark::unguarded(RingId(1), Seq::default());
        let mut unpacker = Unpacker::new(selection.clone(), start);
        unpacker.load(Seq::FIRST, Time::now(), batch.body());
        unpacker.advance_to_any();
        let mut turn = Turn::new(Duration::ZERO, &selection);
        while turn.advance(&mut unpacker) {}
        unpacker.bookmark().seq - Seq::FIRST
    }

    #[test]
    fn the_clock_is_read_after_each_costly_verdict_and_seldom_otherwise() {
        let long = Selection::matching(&"station|".repeat(2000)).unwrap();
        let (same, distinct) = (|_| "known".to_owned(), |index| format!("new{index}"));
        assert_eq!(overrun(long.clone(), distinct), 2);
        assert_eq!(overrun(long.clone().filtered("mag > 4").unwrap(), same), 1);
        assert_eq!(overrun(long, same), u64::from(MESSAGES_PER_CLOCK_READ));
        assert_eq!(overrun(Selection::all(), distinct), u64::from(MESSAGES_PER_CLOCK_READ));
    }
}
