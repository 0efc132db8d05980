//! A healthy ring against a list of all that was sent, over many laps.

use std::cell::Cell;

use fastrand::Rng;

use super::kit::*;
use super::machine::{Handle, Machine, Op, watched};
use crate::ErrorKind;
use crate::message::{Bookmark, Gap, GapReason, RingId, Selection, Seq, Start, Time};
use crate::ring::Ring;
use crate::ring::layout::LINE;

const CAPACITY: u64 = 8192;

/// Lets `check` look at a ring when it is empty, and after each burst from three appenders whose
/// clock at times steps back.
fn over_many_laps(rng: &mut Rng, mut check: impl FnMut(&Ring<Handle>, &Ledger, &mut Rng)) {
    let machine = Machine::new(header(CAPACITY, rng.u64(..)));
    let (ring, mut ledger) = (machine.serve(), Ledger::default());
    let mut writers = [(); 3].map(|()| Writer::new(machine.open()));
    let (mut clock, mut latest) = (1_000_000, 0);
    while end(&ring).0 < 8 * CAPACITY {
        check(&ring, &ledger, rng);
        for _ in 0..rng.choice([1, 1, 2, 5, 5, 50]).unwrap() {
            clock = clock + rng.u64(..10) - 3;
            latest = clock.max(latest);
            let receipt = ledger.send_at(&mut writers[rng.usize(..3)], random_batch(rng), clock);
            assert_eq!(receipt.bookmark.seq.get(), ledger.messages.len() as u64);
            assert_eq!(receipt.bookmark.guard.nanos(), latest);
        }
        assert!(ring.floor().0 <= end(&ring).0.saturating_sub(CAPACITY - CAPACITY / 64));
    }
}

/// What a reader that expects `first` must get: one exact gap if it is lapped, then all the rest.
fn expected_from(first: Seq, ring: &Ring<Handle>, ledger: &Ledger) -> Vec<Seen> {
    let held = ledger.held(ring.floor());
    let gap = held.first().filter(|oldest| oldest.seq > first).map(|oldest| {
        Seen::Gap(Gap { first, last: oldest.seq.previous(), reason: GapReason::Overwritten })
    });
    let rest = held.into_iter().filter(|message| message.seq >= first);
    gap.into_iter().chain(rest.cloned().map(Seen::Message)).collect()
}

#[test]
fn a_lagging_reader_gets_each_message_or_the_exact_gap() {
    for_seeds(20, |rng| {
        let mut readers = Vec::new();
        over_many_laps(rng, |ring, ledger, rng| {
            if readers.len() < 4 {
                readers.push(Reading::new(ring, Start::Now));
                assert_eq!(
                    readers.last().unwrap().bookmark().seq.get(),
                    ledger.messages.len() as u64
                );
            }
            for (reader, laziness) in readers.iter_mut().zip([1, 2, 5, 12]) {
                if rng.u32(..laziness) == 0 {
                    let expected = expected_from(reader.bookmark().seq + 1, ring, ledger);
                    assert_eq!(reader.drain(ring), expected);
                }
            }
        });
    });
}

#[test]
fn a_bookmark_from_any_event_resumes_at_the_next_message_or_its_gap() {
    for_seeds(10, |rng| {
        let mut slow = None;
        over_many_laps(rng, |ring, ledger, rng| {
            let slow = slow.get_or_insert_with(|| Reading::new(ring, Start::Oldest));
            for _ in 0..rng.u32(..12) {
                let first = slow.bookmark().seq + 1;
                ledger.check(first, slow.next(ring).unwrap().as_slice());
            }
            for bookmark in [slow.bookmark(), Reading::new(ring, Start::Now).bookmark()] {
                let resumed = Reading::new(ring, Start::After(bookmark)).drain(ring);
                assert_eq!(resumed, expected_from(bookmark.seq + 1, ring, ledger));
            }
        });
    });
}

#[test]
fn a_reader_starts_at_the_oldest_at_a_number_or_at_a_time() {
    for_seeds(10, |rng| {
        over_many_laps(rng, |ring, ledger, rng| {
            let (held, next) = (ledger.held(ring.floor()), ring.next_seq().unwrap());
            let oldest = held.first().map_or(next, |oldest| oldest.seq);
            let seq = Seq::new(rng.u64(oldest.get().saturating_sub(20).max(1)..=next.get()));
            let near = ledger.messages.get(&seq).map_or(u64::MAX / 2, |it| it.time.nanos());
            let time = Time::from_nanos(near + rng.u64(..3) - 1);
            // Unless an earlier message is held, any that is overwritten may have been as late.
            let earlier = held.iter().rfind(|message| message.time < time);
            let since = earlier.map_or(Seq::FIRST, |message| message.seq + 1);
            for (start, first) in
                [(Start::Oldest, oldest), (Start::At(seq), seq), (Start::Since(time), since)]
            {
                let seen = Reading::new(ring, start).drain(ring);
                assert_eq!(seen, expected_from(first, ring, ledger), "{start:?}");
            }
        });
    });
}

#[test]
fn the_last_n_are_counted_among_the_selected() {
    for_seeds(6, |rng| {
        over_many_laps(rng, |ring, ledger, rng| {
            let pattern = rng.choice(["", "^pick", "é", "absent"]).unwrap();
            let selection = Selection::matching(pattern).unwrap();
            let count = rng.choice([0, 1, 2, 7, 40, u64::MAX]).unwrap();
            let mut selected = ledger.held(ring.floor());
            selected.retain(|message| selection.selects_type(&message.content.0));
            let seen = Reading::selecting(ring, Start::Last(count), selection).unwrap().drain(ring);
            assert_eq!(messages(&seen), selected[selected.len().saturating_sub(count as usize)..]);
            assert_eq!(gaps(&seen), []);
        });
    });
}

#[test]
fn the_summary_describes_exactly_what_is_held() {
    for_seeds(10, |rng| {
        over_many_laps(rng, |ring, ledger, _| {
            let (summary, held) = (ring.summary().unwrap(), ledger.held(ring.floor()));
            let stamp = |message: &&Stored| (message.seq, message.time);
            assert_eq!(summary.oldest_seq.zip(summary.oldest_time), held.first().map(stamp));
            assert_eq!(summary.newest_seq.zip(summary.newest_time), held.last().map(stamp));
            assert_eq!(summary.messages, held.len() as u64);
            assert_eq!(summary.next_seq.get(), ledger.messages.len() as u64 + 1);
            let used =
                held.first().map_or(0, |oldest| end(ring) - ledger.places[&oldest.seq].start);
            assert_eq!((summary.used, summary.fenced), (used, 0));
        });
    });
}

#[test]
fn a_bookmark_from_another_ring_or_history_or_the_future_is_refused() {
    let machine = Machine::new(header(CAPACITY, 0));
    let ring = machine.serve();
    let good = Writer::new(machine.open()).send(filling(1, 1)).bookmark;
    for (bookmark, kind) in [
        (Bookmark { ring: RingId(8), ..good }, ErrorKind::ForeignBookmark),
        (Bookmark { guard: Time::from_nanos(2), ..good }, ErrorKind::ForeignBookmark),
        (Bookmark { seq: good.seq + 1, ..good }, ErrorKind::AheadOfRing),
        (Bookmark { seq: Seq::new(u64::MAX), ..good }, ErrorKind::AheadOfRing),
    ] {
        assert_eq!(ring.seek(Start::After(bookmark), &Selection::all()).unwrap_err().kind(), kind);
    }
}

#[test]
fn a_seek_copies_a_logarithmic_number_of_frames() {
    const FRAMES: u64 = 1 << 12;
    let machine = Machine::new(header(FRAMES * 2 * LINE, 0));
    let (ring, mut writer) = (machine.serve(), Writer::new(machine.open()));
    let sent = FRAMES * 3 / 2;
    for nanos in 1..=sent {
        append(&mut writer.appender, &writer.ring, filling(2, 1), nanos).unwrap();
    }
    let points = (1..sent).step_by(97);
    let starts = points.flat_map(|n| [Start::At(Seq::new(n)), Start::Since(Time::from_nanos(n))]);
    for start in starts.chain([Start::Oldest, Start::Last(3)]) {
        let (copies, operations) = (Cell::new(0), Cell::new(0));
        let counted = watched(&ring, |op| {
            copies.set(copies.get() + u32::from(op == Op::Read));
            operations.set(operations.get() + 1);
        });
        assert!(Reading::new(&counted, start).next(&counted).unwrap().is_some());
        assert!(copies.get() <= 3 * FRAMES.ilog2(), "{start:?} copies {copies:?}");
        assert!(operations.get() <= 40 * FRAMES.ilog2(), "{start:?} takes {operations:?}");
    }
}

#[test]
fn a_knock_that_nobody_follows_up_holds_back_one_append_only() {
    let machine = Machine::new(header(CAPACITY, 1));
    let (ring, mut ledger) = (machine.serve(), Ledger::default());
    let mut writer = Writer::new(machine.open());
    ledger.send(&mut writer, filling(1, 1));
    ring.knock();
    ledger.send(&mut writer, filling(1, 2));
    assert!(!ring.is_knocked_at());
    assert_eq!(messages(&ledger.audit(&ring)).len(), 2);
}
