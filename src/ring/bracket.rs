//! Where a search over positions looks next.

use std::ops::Range;

use super::Position;
use super::layout::LINE;

/// How many probes a search places by interpolation. After these it halves what is left, so no
/// spread of numbers or times costs it more than this many extra.
const GUESSES: u32 = 12;

/// The positions that a search has yet to rule out, and its choice of where to look next.
///
/// It guesses by false position, in the Illinois variant. Keys only steer it: it ends at the same
/// frame wherever it looks.
#[derive(Debug)]
pub(super) struct Bracket {
    range: Range<Position>,
    /// How far the keys at its two ends are from the limit. The first probe finds out the lower.
    below: Option<f64>,
    above: f64,
    /// The size of the frame before the range. A guess aims this far short of the limit's place.
    frame_bytes: u64,
    was_raised: bool,
    probes: u32,
}

impl Bracket {
    pub fn new(range: Range<Position>, above: u64) -> Self {
        let above = above as f64;
        Self { range, below: None, above, frame_bytes: 0, was_raised: false, probes: 0 }
    }

    /// Where to look for a frame; `None` once nothing is left.
    pub fn next_probe(&mut self) -> Option<Range<Position>> {
        let Range { start, end } = self.range;
        let (bytes, last_line) = (end - start, (end - start).checked_sub(LINE)?);
        self.probes += 1;
        let ahead = match self.below {
            _ if self.probes > GUESSES => bytes / 2,
            None => 0,
            Some(below) => {
                let to_limit = (bytes + self.frame_bytes) as f64 * below / (below + self.above);
                (to_limit as u64).saturating_sub(2 * self.frame_bytes)
            }
        };
        Some(start + ahead.min(last_line) / LINE * LINE..end)
    }

    /// Rules out all up to the end of a frame whose key is so far below the limit.
    pub fn raise(&mut self, position: Position, frame_bytes: u64, below: u64) {
        // An end that stays put counts for less each time, so that the guesses get past the limit.
        if self.was_raised {
            self.above /= 2.0;
        }
        (self.range.start, self.frame_bytes) = (position + frame_bytes, frame_bytes);
        (self.below, self.was_raised) = (Some(below as f64), self.below.is_some());
    }

    /// Rules out all from `position` on, where the first key, if any, is so far above the limit.
    pub fn lower(&mut self, position: Position, above: Option<u64>) {
        if !self.was_raised && self.probes > 2 {
            self.below = self.below.map(|below| below / 2.0);
        }
        self.above = above.map_or(self.above, |above| above as f64);
        (self.range.end, self.was_raised) = (position, false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FRAMES: u64 = 1 << 24;
    const FRAME_BYTES: u64 = 9 * LINE;

    /// The most probes that it takes to find a frame, in a ring whose frames have these rising keys.
    fn most_probes(key: impl Fn(u64) -> u64) -> u32 {
        let probes_to = |wanted| {
            let (limit, mut best) = (key(wanted) + 1, None);
            let all = Position(0)..Position(FRAMES * FRAME_BYTES);
            let mut bracket = Bracket::new(all, key(FRAMES - 1).saturating_sub(limit));
            while let Some(range) = bracket.next_probe() {
                let index = range.start.0.div_ceil(FRAME_BYTES);
                let position = Position(index * FRAME_BYTES);
                match (position < range.end).then(|| key(index)) {
                    Some(found) if found < limit => {
                        best = Some(index);
                        bracket.raise(position, FRAME_BYTES, limit - found);
                    }
                    found => bracket.lower(range.start, found.map(|found| found - limit)),
                }
            }
            assert_eq!(best, Some(wanted));
            bracket.probes
        };
        (0..FRAMES).step_by(9973).chain([FRAMES - 1]).map(probes_to).max().unwrap()
    }

    #[test]
    fn evenly_spread_keys_are_found_in_a_few_probes() {
        let probes = most_probes(|index| index);
        assert!(probes <= 5, "{probes}");
    }

    #[test]
    fn keys_that_mislead_cost_little_more_than_halving() {
        let halvings = (FRAMES * FRAME_BYTES / LINE).ilog2() + 1;
        for leap_at in [1, FRAMES / 3, FRAMES - 1] {
            let probes = most_probes(|index| index + (u64::from(index >= leap_at) << 60));
            assert!(probes <= GUESSES + halvings, "{probes}");
        }
    }
}
