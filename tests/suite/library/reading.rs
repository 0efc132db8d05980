//! Selecting, waiting, the callback form, and fetching one message.

use std::ops::ControlFlow::{Break, Continue};
use std::thread;
use std::time::{Duration, Instant};

use ringbus::{Batch, ErrorKind, Event, GapReason, Selection, Seq, Start, Wait};

use crate::harness::{
    PATIENCE, Seen, Site, assert_refused, drain, numbered, numbered_payload, send_numbered,
};

#[test]
fn a_selection_searches_the_type_as_grep_does() {
    let site = Site::start("1MiB");
    let types = ["pick.CI.PAS", "pick.CI.TEST", "repick", "wave.CI.PAS", "Pick"];
    let mut publisher = site.publisher();
    for type_name in types {
        publisher.send(type_name, b"pick").unwrap();
    }
    let matching = |pattern| Selection::matching(pattern).unwrap();
    for (selection, seqs) in [
        (matching(""), &[1, 2, 3, 4, 5][..]),
        (matching("pick"), &[1, 2, 3]),
        (matching("(?i)^pick"), &[1, 2, 5]),
        (matching("^pick").rejecting("TEST$").unwrap(), &[1]),
        (Selection::all().rejecting(r"\.CI\.").unwrap(), &[3, 5]),
        (matching("nothing"), &[]),
    ] {
        let mut reader = site.channel().reader(selection.clone(), Start::Oldest).unwrap();
        let message = |&seq| Seen::Message(seq, types[seq as usize - 1].into(), b"pick".into());
        assert_eq!(drain(&mut reader), Vec::from_iter(seqs.iter().map(message)), "{selection}");
        assert_eq!(reader.bookmark().seq().get(), 5, "it has looked at all");
    }
}

#[test]
fn an_invalid_regex_is_refused_and_repeated() {
    assert_refused(Selection::matching("pick("), ErrorKind::InvalidInput, &["pick(", "unclosed"]);
    assert_refused(Selection::all().rejecting("[z-a]"), ErrorKind::InvalidInput, &["[z-a]"]);
}

#[test]
fn selection_stays_right_with_more_types_than_a_reader_remembers() {
    const TYPES: u64 = 70_000;
    let site = Site::start("16MiB");
    let mut batch = Batch::new();
    (1..=TYPES).for_each(|n| batch.push(&n.to_string(), b"").unwrap());
    site.publisher().send_batch(&batch).unwrap();
    site.publisher().send_batch(&batch).unwrap();
    let selection = Selection::matching("7$").unwrap();
    let seen = drain(&mut site.channel().reader(selection, Start::Oldest).unwrap());
    let wanted = (7..2 * TYPES).step_by(10);
    assert!(wanted.map(|seq| Seen::Message(seq, (seq % TYPES).to_string(), vec![])).eq(seen));
}

#[test]
fn a_reader_is_idle_only_once_its_wait_has_run_out() {
    let site = Site::start("1MiB");
    let mut reader =
        site.channel().reader(Selection::matching("^a$").unwrap(), Start::Now).unwrap();
    assert_eq!(Seen::next(&mut reader, Wait::No), None);
    assert_eq!(Seen::next(&mut reader, Duration::ZERO), None);
    send_numbered(&mut site.publisher(), 1..=1);
    let (started, wait) = (Instant::now(), Duration::from_millis(120));
    assert_eq!(Seen::next(&mut reader, wait), None);
    assert!(started.elapsed() >= wait);
}

#[test]
fn a_waiting_reader_gets_each_message_as_it_comes() {
    for wait in [Wait::For(PATIENCE), Wait::For(Duration::MAX), Wait::Forever] {
        let site = Site::start("1MiB");
        // Each side sends only once it has the other's message, so each has to wait.
        let rally = |parity| {
            let (mut publisher, mut reader) = (site.publisher(), site.reader(Start::Oldest));
            for seq in 1..=100 {
                if seq % 2 == parity {
                    send_numbered(&mut publisher, seq..=seq);
                }
                assert_eq!(Seen::next(&mut reader, wait), numbered(seq..=seq).pop());
            }
        };
        thread::scope(|scope| {
            scope.spawn(|| rally(0));
            rally(1);
        });
    }
}

#[test]
fn the_callback_gets_gaps_messages_and_idleness_until_it_breaks() {
    let site = Site::start("64KiB");
    send_numbered(&mut site.publisher(), 1..=1000);
    let (mut reader, mut missed, mut got) = (site.reader(Start::At(Seq::FIRST)), 0, 0);
    let stopped_at = reader.for_each(Wait::No, |event| match event {
        Event::Message(message) => Break(message.seq().get()),
        Event::Gap(gap) => {
            missed += gap.count().unwrap();
            Continue(())
        }
        Event::Idle => Break(0),
    });
    assert_eq!(stopped_at, Ok(missed + 1));
    let idle = reader.for_each(Wait::No, |event| {
        got += u64::from(matches!(event, Event::Message(_)));
        if matches!(event, Event::Idle) { Break(()) } else { Continue(()) }
    });
    assert_eq!((idle, missed + 1 + got), (Ok(()), 1000));
}

#[test]
fn fetch_returns_any_held_message_selected_or_not_and_goes_on_after_it() {
    let site = Site::start("1MiB");
    let mut batch = Batch::new();
    (1..=5).for_each(|seq| batch.push("numbered", &numbered_payload(seq)).unwrap());
    site.publisher().send_batch(&batch).unwrap();
    send_numbered(&mut site.publisher(), 6..=8);
    let nothing = site.channel().reader(Selection::matching("^$").unwrap(), Start::Now).unwrap();
    for (mut reader, rest) in [(nothing, vec![]), (site.reader(Start::Now), numbered(4..=8))] {
        for seq in [8, 1, 5, 6, 3] {
            assert_eq!(
                reader.fetch(Seq::new(seq)).unwrap().unwrap().payload(),
                numbered_payload(seq)
            );
        }
        assert_eq!(drain(&mut reader), rest);
    }
}

#[test]
fn fetch_tells_what_is_gone_from_what_is_yet_to_come() {
    let site = Site::start("64KiB");
    send_numbered(&mut site.publisher(), 1..=1000);
    let (mut reader, oldest) = (site.reader(Start::Now), site.summary().oldest_seq.unwrap());
    let gap = reader.fetch(Seq::new(2)).unwrap().unwrap_err();
    assert_eq!((gap.first.get(), gap.last + 1, gap.reason), (2, oldest, GapReason::Overwritten));
    assert_refused(reader.fetch(Seq::new(1001)), ErrorKind::AheadOfRing, &["1001", "1000"]);
    assert_refused(reader.fetch(Seq::new(u64::MAX)), ErrorKind::AheadOfRing, &["1000"]);
    assert_refused(reader.fetch(Seq::new(0)), ErrorKind::InvalidInput, &["start at 1"]);
    assert_eq!(drain(&mut reader), numbered(oldest.get()..=1000));
}
