//! The arithmetic of leaps, against counting number by number.

use super::kit::for_seeds;
use crate::message::{GapReason, Seq};
use crate::ring::leaps::{Leaps, MAX_LEAPS};

#[test]
fn leaps_agree_with_counting_one_by_one() {
    for_seeds(300, |rng| {
        let (mut leaps, mut leapt, mut ceiling) = (Leaps::default(), Vec::new(), 1);
        for _ in 0..rng.u32(..6) {
            // A power cut can lose frames from before the last one, so a leap may reach back.
            let start = (ceiling + rng.u64(..12)).saturating_sub(3).max(1);
            ceiling = ceiling.max(start) + rng.u64(1..6);
            leaps.add(Seq::new(start)..Seq::new(ceiling));
            leapt.extend(start..ceiling);
        }
        assert!(leaps.0.windows(2).all(|pair| pair[0].end < pair[1].start));
        let end = rng.u64(2..ceiling + 9);
        let first = rng.u64(1..end);
        let range = Seq::new(first)..Seq::new(end);
        let used: Vec<_> = (first..end).filter(|seq| !leapt.contains(seq)).collect();
        assert_eq!(leaps.count(range.clone()), used.len() as u64);
        for (&seq, back) in used.iter().rev().zip(1..) {
            assert_eq!(leaps.back_from(range.end, back), Seq::new(seq));
        }
        assert_eq!(leaps.back_from(range.end, u64::MAX), Seq::new(0));

        let (gap, cut) = (leaps.first_gap(range, GapReason::Damaged), leapt.contains(&first));
        let last = (first..end).take_while(|seq| leapt.contains(seq) == cut).last().unwrap();
        assert_eq!((gap.first.get(), gap.last.get()), (first, last));
        assert_eq!(gap.reason, if cut { GapReason::PowerCut } else { GapReason::Damaged });
    });
}

#[test]
fn past_the_limit_the_oldest_leaps_become_one() {
    let mut leaps = Leaps::default();
    for n in 1..=MAX_LEAPS as u64 + 2 {
        leaps.add(Seq::new(10 * n)..Seq::new(10 * n + 5));
    }
    assert_eq!((leaps.0.len(), &leaps.0[0]), (MAX_LEAPS, &(Seq::new(10)..Seq::new(35))));
}
