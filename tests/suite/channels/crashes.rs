//! The server is killed in the middle of resizes.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use nix::sys::signal::Signal::SIGKILL;
use ringbus::{ErrorKind, Excess};

use super::*;
use crate::harness::{PATIENCE, numbered, send_numbered, wait_until};

#[test]
fn kills_at_any_point_of_a_resize_lose_nothing_and_attached_clients_go_on() {
    const KILLS: u32 = 30;
    const PER_KILL: u64 = 200;

    let mut site = Site::start("1MiB");
    let realm = realm(&site);
    let (mut publisher, mut reader) = (site.publisher(), site.reader(Start::Oldest));
    publisher.set_timeout(PATIENCE);
    let total = u64::from(KILLS) * PER_KILL;
    let (allowed, is_over) = (AtomicU64::new(0), AtomicBool::new(false));
    // Kills are spread over the time that a resize takes here. Any moment must do.
    let started = std::time::Instant::now();
    realm.resize_channel("main", 2048 * KIB, Excess::Refuse).unwrap();
    let step = started.elapsed().min(Duration::from_millis(50)) * 2 / KILLS;
    thread::scope(|scope| {
        scope.spawn(|| {
            for seq in 1..=total {
                wait_until("the next round", || seq <= allowed.load(SeqCst));
                send_numbered(&mut publisher, seq..=seq);
                thread::sleep(step / 10);
            }
        });
        scope.spawn(|| {
            for expected in numbered(1..=total) {
                assert_eq!(Seen::next(&mut reader, PATIENCE), Some(expected));
            }
        });
        for kill in 0..KILLS {
            allowed.fetch_add(PER_KILL, SeqCst);
            is_over.store(false, SeqCst);
            let resizer = scope.spawn(|| {
                for size in [1024, 2048].iter().cycle().take_while(|_| !is_over.load(SeqCst)) {
                    if let Err(error) = realm.resize_channel("main", size * KIB, Excess::Refuse) {
                        assert_eq!(error.kind(), ErrorKind::NoServer, "{error}");
                    }
                }
            });
            thread::sleep(step * kill);
            site.stop(SIGKILL);
            is_over.store(true, SeqCst);
            resizer.join().unwrap();
            site.serve(&[]);
            assert_eq!(files(&site), ["main.ring", "main.roster"]);
            wait_until("the publisher", || site.summary().messages == allowed.load(SeqCst));
        }
    });
    assert_eq!(site.read(Start::Oldest), numbered(1..=total));
    assert!(!site.log().contains("may have lost"), "{}", site.log());
}
