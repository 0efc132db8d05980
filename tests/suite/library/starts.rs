//! Where a reader begins, and where a seek moves it.

use ringbus::GapReason::Overwritten;
use ringbus::{Batch, ErrorKind, Selection, Seq, Start, Time, Wait};

use crate::harness::{
    Seen, Site, assert_refused, drain, gap_then, numbered, send_numbered, wait_until,
};

/// A ring that has been lapped, with messages up to 2000, and the oldest that it holds.
fn lapped() -> (Site, u64) {
    let site = Site::start("64KiB");
    send_numbered(&mut site.publisher(), 1..=2000);
    let oldest = site.summary().oldest_seq.unwrap().get();
    (site, oldest)
}

#[test]
fn oldest_begins_at_the_oldest_held_with_no_gap() {
    let (site, oldest) = lapped();
    assert_eq!(site.read(Start::Oldest), numbered(oldest..=2000));
}

#[test]
fn now_is_fixed_when_the_reader_is_returned() {
    let (site, _) = lapped();
    let mut reader = site.reader(Start::Now);
    send_numbered(&mut site.publisher(), 2001..=2002);
    assert_eq!(drain(&mut reader), numbered(2001..=2002));
}

#[test]
fn a_number_includes_its_message_or_begins_with_the_gap_that_covers_it() {
    let (site, oldest) = lapped();
    let from = |seq| site.read(Start::At(Seq::new(seq)));
    for seq in [oldest, oldest + 1, 1900, 2000, 2001] {
        assert_eq!(from(seq), numbered(seq..=2000));
    }
    for seq in [0, 1, oldest - 1] {
        assert_eq!(from(seq), gap_then(seq.max(1), Overwritten, oldest..=2000));
    }
    let ahead = site.channel().reader(Selection::all(), Start::At(Seq::new(2002)));
    assert_refused(ahead, ErrorKind::AheadOfRing, &["2000"]);
}

#[test]
fn a_time_begins_at_the_first_message_that_is_not_earlier() {
    let (site, _) = lapped();
    let mut publisher = site.publisher();
    let times = [2001, 2002, 2003].map(|seq| {
        let time = send_numbered(&mut publisher, seq..=seq).time().unwrap();
        wait_until("the clock to move", || Time::now().nanos() > time.nanos() + 1_000_000);
        time.nanos()
    });
    let since = |nanos| site.read(Start::Since(Time::from_nanos(nanos)));
    assert_eq!(since(times[1]), numbered(2002..=2003));
    assert_eq!(since(times[1] + 1), numbered(2003..=2003));
    assert_eq!(since(u64::MAX), []);
    let oldest = site.summary().oldest_seq.unwrap().get();
    assert_eq!(since(0), gap_then(1, Overwritten, oldest..=2003));
}

#[test]
fn last_goes_back_as_far_as_the_ring_does() {
    let (site, oldest) = lapped();
    for (count, first) in [(0, 2001), (1, 2000), (100, 1901), (1999, oldest), (u64::MAX, oldest)] {
        assert_eq!(site.read(Start::Last(count)), numbered(first..=2000), "last {count}");
    }
}

#[test]
fn last_counts_only_selected_messages() {
    let site = Site::start("1MiB");
    let mut batch = Batch::new();
    for seq in 1..=1000 {
        batch.push(if seq % 300 == 0 { "rare" } else { "common" }, b"").unwrap();
    }
    site.publisher().send_batch(&batch).unwrap();
    let rare = Selection::matching("rare").unwrap();
    assert_eq!(
        drain(&mut site.channel().reader(rare, Start::Last(2)).unwrap()),
        [600, 900].map(|seq| Seen::Message(seq, "rare".into(), vec![]))
    );
}

#[test]
fn a_seek_moves_either_way_and_a_refused_one_moves_nothing() {
    let (site, oldest) = lapped();
    let mut reader = site.reader(Start::Now);
    for (start, seq) in
        [(Start::Last(2), 1999), (Start::Oldest, oldest), (Start::At(Seq::new(1950)), 1950)]
    {
        reader.seek(start).unwrap();
        assert_eq!(Seen::next(&mut reader, Wait::No), numbered(seq..=seq).pop());
    }
    assert_refused(reader.seek(Start::At(Seq::new(9000))), ErrorKind::AheadOfRing, &[]);
    assert_eq!(drain(&mut reader), numbered(1951..=2000));
}
