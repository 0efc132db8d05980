//! The background policy: `send` queues, and the account of what is unconfirmed is exact.

use std::ops::RangeInclusive;
use std::time::Duration;
use std::{fs, thread};

use nix::sys::signal::Signal::SIGTERM;
use ringbus::ErrorKind::{InvalidInput, NotFound, TimedOut, TooLarge};
use ringbus::{BackgroundPublisher, Backlog, MAX_PAYLOAD_BYTES, Start, Wait};

use crate::harness::{
    PATIENCE, Seen, Site, assert_refused, numbered, numbered_payload, take, wait_for, wait_until,
};

const MOMENT: Duration = Duration::from_millis(20);

fn open(site: &Site) -> BackgroundPublisher {
    site.channel().background_publisher(Backlog::default()).unwrap()
}

#[track_caller]
fn queue_numbered(publisher: &mut BackgroundPublisher, tickets: RangeInclusive<u64>) {
    for ticket in tickets {
        assert_eq!(publisher.send("numbered", &numbered_payload(ticket)), Ok(ticket));
    }
}

#[test]
fn messages_of_any_size_and_type_are_stored_once_and_in_order() {
    let site = Site::start("64MiB");
    let (mut publisher, mut random) = (open(&site), fastrand::Rng::with_seed(3));
    assert_eq!(publisher.flush(Wait::No), Ok(None));
    let sent = Vec::from_iter((1..=20_000).map(|seq| {
        let length = match seq % 2000 {
            0 => MAX_PAYLOAD_BYTES,
            1..4 => random.usize(65_500..65_560),
            _ => random.usize(..130),
        };
        let (type_name, payload) =
            (["a", "a", "a", "b.c"][random.usize(..4)], vec![seq as u8; length]);
        assert_eq!(publisher.send(type_name, &payload), Ok(seq));
        if random.u32(..500) == 0 {
            assert_eq!(publisher.flush(PATIENCE).unwrap().unwrap().seq().get(), seq);
        }
        Seen::Message(seq, type_name.into(), payload)
    }));
    assert_eq!(publisher.close(PATIENCE).unwrap().unwrap().seq().get(), 20_000);
    assert!(site.read(Start::Oldest) == sent);
}

#[test]
fn a_lone_message_leaves_without_a_flush() {
    let site = Site::start("1MiB");
    let (mut publisher, mut reader) = (open(&site), site.reader(Start::Now));
    for seq in 1..=200 {
        queue_numbered(&mut publisher, seq..=seq);
        assert_eq!(take(&mut reader, 1), numbered(seq..=seq));
        // The next one finds the courier at work, about to sleep, or asleep.
        assert_eq!(Seen::next(&mut reader, Duration::from_micros(seq * 20)), None);
    }
}

#[test]
fn a_refused_message_takes_no_ticket_and_stops_nothing() {
    let site = Site::start("64KiB");
    let mut publisher = open(&site);
    queue_numbered(&mut publisher, 1..=1);
    assert_refused(publisher.send("", b""), InvalidInput, &["empty"]);
    assert_refused(publisher.send("a", &[0; 9000]), TooLarge, &["use a larger ring"]);
    queue_numbered(&mut publisher, 2..=300);
    drop(publisher);
    assert_eq!(site.read(Start::Oldest), numbered(1..=300), "dropping it has flushed it");
    let no_room = Backlog { messages: 0, ..Backlog::default() };
    assert_refused(site.channel().background_publisher(no_room), InvalidInput, &["backlog"]);
}

#[test]
fn either_limit_refuses_the_sender_once_its_timeout_has_run_out() {
    let brief = Backlog { timeout: MOMENT.into(), ..Backlog::default() };
    // One of these messages takes 44 bytes, and 9 more if it starts a batch.
    for backlog in [Backlog { messages: 4, ..brief }, Backlog { bytes: 4 * 53, ..brief }] {
        let mut site = Site::start("1MiB");
        let mut publisher = site.channel().background_publisher(backlog).unwrap();
        site.stop(SIGTERM);
        queue_numbered(&mut publisher, 1..=4);
        let error = publisher.send("numbered", &numbered_payload(0)).unwrap_err();
        assert_eq!((error.kind(), error.unconfirmed()), (TimedOut, Some(1..=4)));
        site.serve(&[]);
        publisher.flush(PATIENCE).unwrap();
        queue_numbered(&mut publisher, 5..=5);
        publisher.close(PATIENCE).unwrap();
        assert_eq!(site.read(Start::Oldest), numbered(1..=5));
    }
}

#[test]
fn a_blocked_sender_goes_on_when_the_server_is_back() {
    let mut site = Site::start("1MiB");
    let backlog = Backlog { messages: 10, ..Backlog::default() };
    let mut publisher = site.channel().background_publisher(backlog).unwrap();
    site.stop(SIGTERM);
    queue_numbered(&mut publisher, 1..=10);
    let sending = thread::spawn(move || queue_numbered(&mut publisher, 11..=1000));
    site.serve(&[]);
    wait_until("the sender to finish", || sending.is_finished());
    assert_eq!(site.read(Start::Oldest), numbered(1..=1000));
}

#[test]
fn flush_and_close_name_exactly_the_unconfirmed_tickets() {
    let mut site = Site::start("1MiB");
    let mut publisher = open(&site);
    queue_numbered(&mut publisher, 1..=3);
    publisher.flush(PATIENCE).unwrap();
    site.stop(SIGTERM);
    queue_numbered(&mut publisher, 4..=6);
    assert_eq!(publisher.flush(MOMENT).unwrap_err().unconfirmed(), Some(4..=6));
    queue_numbered(&mut publisher, 7..=7);
    assert_refused(publisher.close(MOMENT), TimedOut, &["messages 4 to 7 are unconfirmed"]);
}

#[test]
fn a_permanent_failure_surfaces_on_a_send_and_on_every_call_after_it() {
    let site = Site::start("1MiB");
    let mut publisher = open(&site);
    queue_numbered(&mut publisher, 1..=3);
    publisher.flush(PATIENCE).unwrap();
    fs::remove_file(site.ring_path()).unwrap();
    assert!(!site.channel().status().unwrap().healthy);
    let mut last = 3;
    let error =
        wait_for("the failure", || publisher.send("a", b"").map(|ticket| last = ticket).err());
    assert_eq!((error.kind(), error.unconfirmed()), (NotFound, Some(4..=last)), "{error}");
    assert_eq!(publisher.send("a", b""), Err(error.clone()));
    assert_eq!(publisher.close(PATIENCE), Err(error));
}

#[test]
fn sending_allocates_for_buffers_and_not_for_messages() {
    let site = Site::start("16MiB");
    let backlog = Backlog { bytes: 256 << 10, ..Backlog::default() };
    let mut publisher = site.channel().background_publisher(backlog).unwrap();
    let counted = allocation_counter::measure(|| {
        (0..200_000).for_each(|_| assert!(publisher.send("a", &[0; 32]).is_ok()));
    });
    assert!(counted.count_total < 500, "{counted:?}");
}
