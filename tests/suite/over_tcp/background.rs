//! A background publisher on a network that fails.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use nix::sys::signal::Signal::SIGTERM;
use ringbus::{Backlog, ErrorKind, Event, Start, Wait};

use crate::harness::Flow::{Pass, Swallow};
use crate::harness::{PATIENCE, Proxy, Site, drain, numbered, numbered_payload, wait_until};

#[test]
fn streaming_through_cuts_and_kills_stores_every_message_once_and_in_order() {
    let mut site = Site::start("256MiB");
    let (proxy, has_ended) = (Proxy::to(&site), AtomicBool::new(false));
    let backlog = Backlog { messages: 3000, timeout: PATIENCE.into(), ..Backlog::default() };
    let mut publisher = proxy.channel().background_publisher(backlog).unwrap();
    let mut random = fastrand::Rng::with_seed(2);
    let sent = thread::scope(|scope| {
        let streaming = scope.spawn(|| {
            let mut sent = 0u64;
            while !has_ended.load(Relaxed) {
                sent = publisher.send("n", &(sent + 1).to_le_bytes()).unwrap();
            }
            assert_eq!(publisher.close(PATIENCE).unwrap().unwrap().seq().get(), sent);
            sent
        });
        for round in 0..40 {
            let goal = proxy.bytes()[0] + random.usize(1000..100_000);
            wait_until("the stream to flow", || proxy.bytes()[0] > goal || streaming.is_finished());
            // Frames then get stored that are never confirmed.
            proxy.set(Pass, if random.bool() { Swallow } else { Pass });
            match round % 8 {
                1 | 3 | 5 => site.crash(),
                7 => {
                    site.stop(SIGTERM);
                    site.serve(&[]);
                }
                _ => {}
            }
            proxy.go_down();
            proxy.mend();
        }
        has_ended.store(true, Relaxed);
        streaming.join().unwrap()
    });
    let mut reader = site.reader(Start::Oldest);
    for seq in 1..=sent {
        let Event::Message(message) = reader.next(Wait::No).unwrap() else { panic!("no {seq}") };
        assert_eq!(message.payload(), seq.to_le_bytes());
    }
    assert_eq!(drain(&mut reader), []);
}

#[test]
fn messages_that_are_stored_stay_unconfirmed_until_the_server_is_heard() {
    let mut site = Site::start("1MiB");
    let proxy = Proxy::to(&site);
    let mut publisher = proxy.channel().background_publisher(Backlog::default()).unwrap();
    proxy.set(Pass, Swallow);
    (1..=5).for_each(|seq| assert_eq!(publisher.send("numbered", &numbered_payload(seq)), Ok(seq)));
    wait_until("them to be stored", || site.summary().messages == 5);
    let error = publisher.flush(Duration::from_millis(10)).unwrap_err();
    assert_eq!((error.kind(), error.unconfirmed()), (ErrorKind::TimedOut, Some(1..=5)));
    site.crash();
    proxy.go_down();
    proxy.mend();
    assert_eq!(publisher.close(PATIENCE).unwrap().unwrap().seq().get(), 5);
    assert_eq!(site.read(Start::Oldest), numbered(1..=5));
}

#[test]
fn thousands_of_frames_that_an_outage_has_piled_up_are_all_stored() {
    let site = Site::start("1MiB");
    let proxy = Proxy::to(&site);
    let mut publisher = proxy.channel().background_publisher(Backlog::default()).unwrap();
    proxy.go_down();
    for seq in 1..=3000 {
        publisher.send("numbered", &numbered_payload(seq)).unwrap();
        // Each flush cuts a frame.
        assert_eq!(publisher.flush(Wait::No).unwrap_err().unconfirmed(), Some(1..=seq));
    }
    proxy.mend();
    publisher.close(PATIENCE).unwrap();
    assert!(site.read(Start::Oldest) == numbered(1..=3000));
}
