//! A resize keeps all that users hold: messages, bookmarks and attached clients.

use std::os::unix::fs::symlink;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;

use nix::sys::signal::Signal::SIGTERM;
use ringbus::ErrorKind::{TooLarge, WouldDrop};
use ringbus::GapReason::Overwritten;
use ringbus::{Excess, Seq};

use super::*;
use crate::harness::{
    PATIENCE, assert_refused, assert_says, gap_then, numbered, send_numbered, wait_until,
};

#[test]
fn messages_times_id_and_bookmarks_survive_growing_and_shrinking() {
    let mut site = Site::start("64KiB");
    let (realm, mut publisher) = (realm(&site), site.publisher());
    let lapped = send_numbered(&mut publisher, 1..=10);
    let held = send_numbered(&mut publisher, 11..=900);
    let newest = send_numbered(&mut publisher, 901..=1000);
    let all = |site: &Site| {
        let starts = [lapped, held, newest].map(Start::After);
        let printed = run(site, &["tail", "--no-follow", "--format", "jsonl"]);
        (starts.map(|start| site.read(start)), printed)
    };
    let before = all(&site);
    for size in [68 * KIB, 1024 * KIB, 64 * KIB] {
        assert_eq!(realm.resize_channel("main", size, Excess::Refuse).unwrap().dropped, 0);
        assert_eq!((site.summary().size, all(&site)), (size, before.clone()));
        site.stop(SIGTERM);
        site.serve(&[]);
        assert_eq!(all(&site), before);
    }
    assert_eq!(run(&site, &["dump", "--verify", "realm/main.ring"]).0, 0);
    send_numbered(&mut publisher, 1001..=3000);
    let server = site.server.as_ref().unwrap().0.id();
    assert!(![server, std::process::id()].iter().any(|pid| holds_unnamed_file(&site, *pid)));
}

#[test]
fn held_messages_are_dropped_only_when_allowed_and_then_are_an_exact_gap() {
    let site = Site::start("256KiB");
    let realm = realm(&site);
    send_numbered(&mut site.publisher(), 1..=1000);
    let refused = realm.resize_channel("main", 64 * KIB, Excess::Refuse);
    assert_refused(refused, WouldDrop, &["oldest 488 of its 1000", "at least 128000"]);
    assert_eq!(files(&site), ["main.ring", "main.roster"]);

    let mut attached = site.reader(Start::Oldest);
    assert_eq!(realm.resize_channel("main", 64 * KIB, Excess::DropOldest).unwrap().dropped, 488);
    assert_eq!(site.read(Start::At(Seq::new(7))), gap_then(7, Overwritten, 489..=1000));
    assert_eq!(site.read(Start::Oldest), numbered(489..=1000));
    assert_eq!(drain(&mut attached), numbered(1..=1000));
}

#[test]
fn a_frame_beyond_the_new_limit_is_kept_if_the_ring_has_room_for_it() {
    let site = Site::start("2MiB");
    let realm = realm(&site);
    let large = vec![7; 100_000];
    site.publisher().send("large", &large).unwrap();
    realm.resize_channel("main", 128 * KIB, Excess::Refuse).unwrap();
    assert_eq!(site.read(Start::Oldest), [Seen::Message(1, "large".into(), large.clone())]);
    assert_refused(site.publisher().send("large", &large), TooLarge, &[]);

    assert_refused(realm.resize_channel("main", 64 * KIB, Excess::Refuse), WouldDrop, &[]);
    assert_eq!(realm.resize_channel("main", 64 * KIB, Excess::DropOldest).unwrap().dropped, 1);
    send_numbered(&mut site.publisher(), 2..=2);
    assert_eq!(site.read(Start::At(Seq::FIRST)), gap_then(1, Overwritten, 2..=2));
}

#[test]
fn mapped_and_remote_clients_stream_through_resizes() {
    const SIZES: [u64; 6] = [4096, 2048, 3000, 8192, 2052, 2048];
    const PER_RESIZE: u64 = 1000;

    let site = Site::new();
    let (_server, address) = listening(&site, 2048 * KIB, vec![]);
    let channels = [site.channel(), ringbus::connect(address).unwrap().channel("main").unwrap()];
    let (resizes, total) = (&AtomicU64::new(0), PER_RESIZE * (SIZES.len() as u64 + 1));
    thread::scope(|scope| {
        for (channel, name) in channels.iter().zip(["0", "1"]) {
            let mut reader = channel.reader(Selection::all(), Start::Oldest).unwrap();
            scope.spawn(move || {
                let mut counts = [0_u64; 2];
                for expected in 1..=2 * total {
                    let seen = Seen::next(&mut reader, PATIENCE);
                    let Some(Seen::Message(seq, name, payload)) = seen else { panic!("{seen:?}") };
                    let count = &mut counts[name.parse::<usize>().unwrap()];
                    assert_eq!((seq, payload), (expected, count.to_le_bytes().into()));
                    *count += 1;
                }
            });
            scope.spawn(move || {
                let mut publisher = channel.publisher().unwrap();
                for count in 0..total {
                    wait_until("a resize to begin", || count / PER_RESIZE <= resizes.load(SeqCst));
                    publisher.send(name, &count.to_le_bytes()).unwrap();
                }
            });
        }
        for size in SIZES {
            resizes.fetch_add(1, SeqCst);
            realm(&site).resize_channel("main", size * KIB, Excess::Refuse).unwrap();
            assert_eq!(site.channel().status().unwrap().problem, None);
            let sent = 2 * PER_RESIZE * (resizes.load(SeqCst) + 1);
            wait_until("the publishers", || site.summary().messages == sent);
        }
    });
}

#[test]
fn a_ring_behind_a_link_is_resized_where_it_lies() {
    let mut site = Site::start("64KiB");
    send_numbered(&mut site.publisher(), 1..=3);
    site.stop(SIGTERM);
    fs::rename(site.ring_path(), site.path("elsewhere")).unwrap();
    symlink(site.path("elsewhere"), site.ring_path()).unwrap();
    site.serve(&[]);
    realm(&site).resize_channel("main", 1024 * KIB, Excess::Refuse).unwrap();
    assert!(site.path("elsewhere").metadata().unwrap().len() > 1024 * KIB);
    assert_eq!(site.read(Start::Oldest), numbered(1..=3));
}

#[test]
fn a_full_disk_changes_nothing() {
    let site = Site::new();
    fs::create_dir(site.dir()).unwrap();
    let script = r#"mount -t tmpfs -o size=4m none "$1" || exit
        export RINGBUS_DIR="$1"
        timeout 60 "$0" serve --size 64KiB 2> /dev/null &
        until "$0" pub t before 2> /dev/null; do kill -0 $! || exit; done
        "$0" channel resize main --size 8MiB; "$0" channel create picks --size 64KiB
        "$0" pub t after; "$0" tail --no-follow --format raw; kill $!; wait; ls -A "$1""#;
    let output = Command::new("unshare")
        .args(["--map-root-user", "--mount", "sh", "-c", script, env!("CARGO_BIN_EXE_ringbus")])
        .arg(site.dir())
        .output()
        .unwrap();
    assert_says(&String::from_utf8_lossy(&output.stderr), &["needs 8.2 MiB", "needs 2.0 MiB"]);
    assert_eq!(String::from_utf8_lossy(&output.stdout), "before\nafter\nmain.ring\nmain.roster\n");
}
