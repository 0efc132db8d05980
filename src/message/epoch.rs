//! Which of a ring's numbers belong to which of its runs under a server.
//!
//! Copies of a ring file share its id, and each gives the next numbers to messages of its own. So a
//! server draws a random *epoch* whenever it takes up a ring. Two rings that have one number in one
//! epoch agree on that message, and on all before it.

use serde::{Deserialize, Serialize};

use super::{RingId, Seq};

/// As many as fit in a checkpoint.
pub(crate) const MAX_EPOCHS: usize = 1024;
/// One without messages is kept only since a join may have noted its progress under it.
const MAX_EMPTY: usize = 128;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Epoch(pub u64);

impl Epoch {
    /// The only epoch of a source that is no ring file.
    pub fn sole(source: RingId) -> Self {
        Self(source.0)
    }

    /// The id under which a join writes while its source is in this epoch. Copies of a realm have
    /// the same joins, and this keeps their progress apart.
    pub fn writer(self, join: u64) -> u64 {
        join ^ self.0
    }
}

/// Each epoch with its first number, oldest first. The oldest stands for all earlier numbers too.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Epochs(pub Vec<(Epoch, Seq)>);

impl Epochs {
    /// Gives the numbers from `first` on to a new epoch.
    ///
    /// Forgetting an old one gives its messages other names, which can repeat but never lose them.
    pub fn begin(&mut self, epoch: Epoch, first: Seq) {
        self.0.iter_mut().for_each(|(_, earlier)| *earlier = first.min(*earlier));
        self.0.push((epoch, first));
        let empty = (1..self.0.len()).rev().filter(|next| self.0[next - 1].1 == self.0[*next].1);
        if let Some(next) = { empty }.nth(MAX_EMPTY) {
            self.0.remove(next - 1);
        }
        if self.0.len() > MAX_EPOCHS {
            self.0.remove(0);
        }
    }

    pub fn newest(&self) -> Epoch {
        self.0.last().map(|(epoch, _)| *epoch).unwrap_or_default()
    }

    /// The epoch of this number.
    #[inline]
    pub fn at(&self, seq: Seq) -> Epoch {
        let later = self.0.partition_point(|(_, first)| *first <= seq);
        self.0.get(later.saturating_sub(1)).map(|(epoch, _)| *epoch).unwrap_or_default()
    }

    /// Each epoch with the last number that this ring can have had in it, newest first.
    pub fn ends(&self) -> impl Iterator<Item = (Epoch, Seq)> {
        self.0.iter().rev().scan(Seq::LIMIT, |end, &(epoch, first)| {
            Some((epoch, std::mem::replace(end, first.previous())))
        })
    }

    /// How far this ring agrees with one that got to `seq` in `epoch`; 0 if that is not known.
    pub fn shared(&self, epoch: Epoch, seq: Seq) -> Seq {
        self.ends().find(|(ours, _)| *ours == epoch).map_or(Seq::default(), |(_, end)| end.min(seq))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn begun(firsts: impl IntoIterator<Item = u64>) -> Epochs {
        let mut epochs = Epochs::default();
        (1..).zip(firsts).for_each(|(id, first)| epochs.begin(Epoch(id), Seq::new(first)));
        epochs
    }

    #[test]
    fn a_ring_that_ends_early_takes_back_the_numbers_that_it_lacks() {
        let epochs = begun([1, 10, 20, 15]);
        assert_eq!([9, 10, 14, 15, 20].map(|seq| epochs.at(Seq::new(seq)).0), [1, 2, 2, 4, 4]);
        let shared = [1, 2, 3, 4, 5].map(|id| epochs.shared(Epoch(id), Seq::new(30)).get());
        assert_eq!(shared, [9, 14, 14, 30, 0]);
    }

    #[test]
    fn idle_restarts_push_out_no_epoch_with_messages() {
        let epochs = begun([1].into_iter().chain([5; 3000]));
        assert_eq!((epochs.0.len(), epochs.at(Seq::new(4))), (MAX_EMPTY + 2, Epoch(1)));
    }

    #[test]
    fn past_the_limit_the_oldest_epoch_stands_for_those_before_it() {
        let epochs = begun(1..=MAX_EPOCHS as u64 + 2);
        assert_eq!((epochs.0.len(), epochs.at(Seq::FIRST)), (MAX_EPOCHS, Epoch(3)));
    }
}
