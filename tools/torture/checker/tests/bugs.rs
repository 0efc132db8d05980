//! The checker passes a faithful run, and catches each bug that is seeded into its records.

use super::*;
use crate::checker::history::WINDOW;
use crate::record::{Cause, Forgery};

#[test]
fn a_faithful_run_passes() {
    Run::faithful(60).passes();
}

#[test]
fn a_lost_message_is_caught() {
    seeded(READER, (9, 9), &[]).shows(Breach::Lost);
    seeded(PICKY, (10, 10), &[]).shows(Breach::Lost);
    seeded(PICKY, (60, 60), &[Told::Marked(60)]).shows(Breach::Lost);
}

#[test]
fn a_party_that_never_gets_a_message_is_left_outstanding() {
    assert_eq!(seeded(READER, (60, 60), &[]).verdict().1, ["party 1 is at 59 of 60"]);
    assert_eq!(seeded(WORKER, (9, 9), &[]).verdict().1, ["the subscriber of channel 0 lacks 9"]);
    assert_eq!(seeded(FAR_READER, (60, 60), &[]).verdict().1, ["channel 1 lacks its last message"]);
}

#[test]
fn a_message_that_is_read_twice_or_out_of_order_is_caught() {
    seeded(READER, (9, 9), &reads([9, 9])).shows(Breach::Duplicated);
    seeded(READER, (9, 10), &reads([10, 9])).shows(Breach::Reordered);
}

#[test]
fn a_corrupted_invented_or_unselected_message_is_caught() {
    for wrong in [Sighting { digest: 0, ..seen(9) }, Sighting { id: (8, 9), ..seen(9) }] {
        seeded(READER, (9, 9), &[Told::Read(wrong)]).shows(Breach::Corrupted);
        seeded(WORKER, (9, 9), &[Told::Took(wrong)]).shows(Breach::Corrupted);
    }
    seeded(PICKY, (10, 10), &reads([9, 10])).shows(Breach::Unselected);
}

/// Messages 1 to 4 are sent, nothing is confirmed, and a reader gets these from number 1 on.
fn unconfirmed(is_batch: bool, messages: &[u64]) -> Run {
    let mut run = Run::empty();
    run.add(READER, Told::Opened { after: 0, kinds: Kinds::ALL });
    run.add(PUBLISHER, sending(1, 4, is_batch));
    for (&n, seq) in messages.iter().zip(1..) {
        run.add(READER, Told::Read(Sighting { seq, time: None, ..seen(n) }));
    }
    run
}

#[test]
fn a_message_that_is_stored_twice_or_out_of_order_is_caught() {
    assert_eq!(unconfirmed(false, &[1, 2, 4]).verdict().0, []);
    unconfirmed(false, &[1, 2, 2]).shows(Breach::Duplicated);
    unconfirmed(false, &[1, 3, 2]).shows(Breach::Reordered);
}

#[test]
fn a_batch_that_is_stored_in_part_is_caught() {
    let mut run = unconfirmed(true, &[1, 2]);
    run.add(PUBLISHER, sending(5, 5, false));
    run.add(READER, Told::Read(Sighting { seq: 3, ..seen(5) })).shows(Breach::Reused);
}

#[test]
fn a_confirmed_message_that_is_nowhere_is_caught() {
    let confirmed = Told::Stored { last: (7, 4), count: 4, seq: 3, micros: 0 };
    unconfirmed(false, &[1, 2, 4]).add(PUBLISHER, confirmed).shows(Breach::Lost);
}

#[test]
fn a_refused_message_that_is_stored_is_caught() {
    let refused = Told::Refused { last: (7, 1), count: 1 };
    unconfirmed(false, &[1]).add(PUBLISHER, refused.clone()).shows(Breach::Stowaway);
    let mut run = unconfirmed(false, &[]);
    run.add(PUBLISHER, refused).add(READER, Told::Read(seen(1))).shows(Breach::Stowaway);
}

#[test]
fn a_number_that_is_reused_or_leapt_over_is_caught() {
    for (seq, breach) in [(60, Breach::Reused), (62, Breach::Leapt)] {
        let mut run = Run::faithful(60);
        run.add(PUBLISHER, sending(61, 61, false));
        run.add(PUBLISHER, Told::Stored { last: (7, 61), count: 1, seq, micros: 0 }).shows(breach);
    }
}

#[test]
fn time_that_goes_back_or_differs_between_readers_is_caught() {
    for (party, time) in [(READER, 89), (PICKY, 101)] {
        let wrong = Told::Read(Sighting { time: Some(time), ..seen(10) });
        seeded(party, (10, 10), &[wrong]).shows(Breach::Time);
    }
}

#[test]
fn a_gap_must_cover_exactly_what_is_missed() {
    let with_gap = |span| seeded(READER, (9, 20), &[Told::Missed(span, Cause::Overwritten)]);
    with_gap((9, 20)).passes();
    with_gap((9, 19)).shows(Breach::Lost);
    with_gap((10, 20)).shows(Breach::Lost);
    with_gap((7, 20)).shows(Breach::Reordered);
    with_gap((9, 21)).shows(Breach::Duplicated);
}

#[test]
fn a_gap_must_have_the_cause_that_it_names() {
    let with_gap = |span, cause| seeded(READER, span, &[Told::Missed(span, cause)]);
    with_gap((50, 57), Cause::Overwritten).shows(Breach::WrongGap);
    with_gap((9, 12), Cause::PowerCut).shows(Breach::WrongGap);
    with_gap((9, 12), Cause::Damaged).shows(Breach::WrongGap);
    with_gap((9, 9), Cause::Upstream((1, 2))).shows(Breach::WrongGap);
}

#[test]
fn damage_may_cost_only_its_frame() {
    let with_gap =
        |span| seeded(READER, span, &[Told::Damaging((9, 12)), Told::Missed(span, Cause::Damaged)]);
    with_gap((9, 12)).passes();
    with_gap((9, 16)).shows(Breach::WrongGap);
}

#[test]
fn a_bookmark_must_resume_at_the_next_message() {
    let resumed = |after, next| {
        let opened = Told::Opened { after, kinds: Kinds::ALL };
        let told =
            Vec::from_iter([opened].into_iter().chain((next..=12).map(seen).map(Told::Read)));
        seeded(READER, (10, 12), &told)
    };
    resumed(5, 6).passes();
    resumed(5, 5).shows(Breach::Duplicated);
    resumed(5, 7).shows(Breach::Lost);
    resumed(10, 11).shows(Breach::WrongBookmark);
    Run::faithful(60).add(READER, Told::Marked(59)).shows(Breach::WrongBookmark);
}

#[test]
fn a_forged_bookmark_must_be_refused_with_its_cause() {
    let forged = |refused_as| Told::Forged { forgery: Forgery::Ahead, refused_as };
    Run::faithful(60).add(READER, forged(Some(Forgery::Ahead))).passes();
    Run::faithful(60).add(READER, forged(Some(Forgery::OtherRing))).shows(Breach::WrongBookmark);
    Run::faithful(60).add(READER, forged(None)).shows(Breach::WrongBookmark);
}

#[test]
fn a_redelivery_is_caught_only_after_a_confirmed_acknowledgement() {
    let twice = |verdict| {
        let took = Told::Took(seen(9));
        seeded(WORKER, (9, 9), &[took.clone(), verdict, Told::Taking, took])
    };
    twice(Told::Acking(vec![9])).passes();
    twice(Told::Acked(vec![9])).shows(Breach::Redelivered);
}

#[test]
fn a_subscriber_has_no_gap_in_a_ring_that_waits() {
    let mut run = seeded(WORKER, (9, 20), &[Told::TookGap((9, 20), Cause::Overwritten)]);
    run.passes();
    run.rules.waits = true;
    run.shows(Breach::WrongGap);
}

#[test]
fn a_join_must_carry_or_report_each_selected_message_once() {
    let ending_with = |told: &[Told]| seeded(FAR_READER, (10, 60), told);
    let at = |seq, n| Told::Read(Sighting { seq, ..copied(n) });
    let notice = |lost| Told::Missed((5, 5), Cause::Upstream(lost));
    assert_eq!(ending_with(&[notice((9, 21)), at(6, 22)]).verdict().0, []);
    ending_with(&[notice((9, 19)), at(6, 22)]).shows(Breach::Lost);
    ending_with(&[notice((9, 59)), at(6, 60)]).shows(Breach::WrongGap);
    ending_with(&[at(5, 12)]).shows(Breach::Lost);
    ending_with(&[at(5, 8)]).shows(Breach::Duplicated);
    ending_with(&[at(5, 9)]).shows(Breach::Unselected);
}

#[test]
fn a_long_run_is_checked_in_bounded_memory() {
    let mut run = Run::faithful(60).replace(WORKER, (9, 9), &[]);
    let (mut checker, mut found, mut sizes) = (run.checker(), Vec::new(), Vec::new());
    run.round(61, 64);
    for first in (65..WINDOW * 3 / 2).step_by(4) {
        found.extend(run.records.drain(..).flat_map(|record| checker.check(record)));
        run.round(first, first + 3);
        run.records.retain(|it| ![PICKY, FAR_READER, READER].contains(&it.party));
        sizes.push(checker.size());
    }
    let (filling, full) = sizes.split_at(sizes.len() * 3 / 4);
    assert!(full.iter().max().unwrap() <= &(filling.iter().max().unwrap() + 100));
    // What a subscriber never got is reported before it is forgotten.
    assert_eq!(Vec::from_iter(found.iter().map(|it| it.breach)), [Breach::Lost]);
}
