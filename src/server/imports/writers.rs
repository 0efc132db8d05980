//! How far each join to a channel has got.
//!
//! A number means one message only within an epoch of the source. So a join is another *writer* in
//! each, which takes over from the last as far as the source still agrees with what that one read.
//! The last is kept for a while, since a copy of the source may come to take over from it too.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use crate::error::{Result, error};
use crate::message::{Epochs, Seq, Stamp};
use crate::wire::{JoinCounts, Progress};

/// How many joins a channel remembers the progress of. That includes removed ones.
const MAX_JOINS: usize = 10_000;
/// A join whose last writer is forgotten reads its source again, and its messages are duplicates.
const MAX_SUCCEEDED: usize = 1000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Writers {
    progress: BTreeMap<u64, Progress>,
    /// Those that another has taken over from, the most recent last.
    succeeded: VecDeque<u64>,
}

impl Writers {
    /// Where a join goes on in a source with these epochs, and whether it has just taken that over.
    pub fn resume(&mut self, join: u64, source: &Epochs) -> Result<(Progress, bool)> {
        let writer = source.newest().writer(join);
        let own = self.progress(writer)?;
        let mut lineage = source.ends().map(|(epoch, end)| (epoch.writer(join), end));
        let known = lineage.find_map(|(last, end)| Some((last, *self.progress.get(&last)?, end)));
        let Some((last, progress, end)) = known.filter(|(last, ..)| *last != writer) else {
            return Ok((own, false));
        };
        let progress = Progress { through: progress.through.min(end), ..progress };
        self.progress.insert(writer, progress);
        self.succeeded.retain(|other| *other != last);
        self.succeeded.push_back(last);
        for forgotten in self.succeeded.drain(..self.succeeded.len().saturating_sub(MAX_SUCCEEDED))
        {
            self.progress.remove(&forgotten);
        }
        Ok((progress, true))
    }

    pub fn progress(&self, writer: u64) -> Result<Progress> {
        match self.progress.get(&writer) {
            None if self.progress.len() >= MAX_JOINS + self.succeeded.len() => Err(error!(
                LimitReached,
                "the channel has had {MAX_JOINS} joins, which is the limit"
            )),
            known => Ok(known.copied().unwrap_or_default()),
        }
    }

    /// Moves a writer on to its stamp, and adds to its counts.
    pub fn account(&mut self, stamp: Stamp, more: JoinCounts) -> Progress {
        let progress = self.progress.entry(stamp.producer).or_default();
        progress.through = progress.through.max(Seq::new(stamp.number));
        progress.counts.carried += more.carried;
        progress.counts.duplicates += more.duplicates;
        progress.counts.lost = progress.counts.lost.saturating_add(more.lost);
        *progress
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::Epoch;

    #[test]
    fn a_join_keeps_its_place_through_any_number_of_epochs_in_bounded_room() {
        let (mut writers, mut source) = (Writers::default(), Epochs::default());
        for number in 1..=3 * MAX_SUCCEEDED as u64 {
            source.begin(Epoch(number), Seq::new(number));
            let (progress, _) = writers.resume(7, &source).unwrap();
            assert_eq!((progress.through.get(), progress.counts.carried), (number - 1, number - 1));
            let stamp = Stamp { producer: source.newest().writer(7), number };
            writers.account(stamp, JoinCounts { carried: 1, ..JoinCounts::default() });
        }
        assert_eq!(writers.progress.len(), MAX_SUCCEEDED + 1);
    }
}
