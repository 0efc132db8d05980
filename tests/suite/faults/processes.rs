//! Clients that freeze, die, fork, live in a container, or have their clock stepped.
//!
//! Each test runs again in a process of its own, where it takes its first branch.

use std::fs;
use std::os::unix::process::parent_id;
use std::time::{Duration, Instant};

use fork::Fork;
use nix::sys::signal::Signal::{SIGCONT, SIGKILL, SIGSTOP};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;
use ringbus::{ErrorKind, Event, GapReason, Role, Selection, Start, Time};

use crate::harness::{
    PATIENCE, Process, Seen, Site, assert_refused, drain, numbered, parent_channel, send_numbered,
    wait_for, wait_until,
};

fn freeze(process: &Process) {
    process.signal(SIGSTOP);
    waitpid(Pid::from_raw(process.0.id() as i32), Some(WaitPidFlag::WUNTRACED)).unwrap();
}

#[test]
fn a_frozen_reader_holds_up_nobody_and_is_told_its_gap_when_it_thaws() {
    if let Some(channel) = parent_channel() {
        let mut reader = channel.reader(Selection::all(), Start::Oldest).unwrap();
        assert_eq!(Seen::next(&mut reader, PATIENCE), numbered(1..=1).pop());
        let Some(Seen::Gap(gap)) = Seen::next(&mut reader, PATIENCE) else { panic!("no gap") };
        assert_eq!((gap.first.get(), gap.reason), (2, GapReason::Overwritten));
        return assert_eq!(drain(&mut reader), numbered(gap.last.get() + 1..=3000));
    }
    let site = Site::start("64KiB");
    let (mut publisher, mut frozen) = (site.publisher(), site.rerun(&[]));
    send_numbered(&mut publisher, 1..=1);
    wait_until("the reader to catch up", || {
        site.channel().clients().unwrap().iter().any(|client| client.lag == Some(0))
    });
    freeze(&frozen);
    let mut reader = site.reader(Start::Now);
    for seq in 2..=3000 {
        send_numbered(&mut publisher, seq..=seq);
        assert_eq!(drain(&mut reader), numbered(seq..=seq));
    }
    frozen.signal(SIGCONT);
    assert!(frozen.wait().success());
}

#[test]
fn a_frozen_or_killed_publisher_holds_up_nobody_and_damages_nothing() {
    let payload = [0x5a; 7000];
    if let Some(channel) = parent_channel() {
        let mut publisher = channel.publisher().unwrap();
        let parent = parent_id();
        while parent_id() == parent {
            publisher.send("busy", &payload).unwrap();
        }
        return;
    }
    let site = Site::start("64KiB");
    let (mut publisher, busy) = (site.publisher(), site.rerun(&[]));
    let mut take_laps = || {
        let mut reader = site.reader(Start::Now);
        for _ in 0..30 {
            let seq = publisher.send("own", &payload).unwrap().seq().get();
            assert!(drain(&mut reader) == [Seen::Message(seq, "own".into(), payload.into())]);
        }
    };
    let await_traffic = || {
        let before = site.summary().next_seq;
        wait_until("the publisher to send", || site.summary().next_seq > before);
    };
    for _ in 0..20 {
        await_traffic();
        freeze(&busy);
        let whole = |seen: &Seen| matches!(seen, Seen::Message(.., bytes) if *bytes == payload);
        assert!(site.read(Start::Oldest).iter().all(whole));
        take_laps();
        busy.signal(SIGCONT);
    }
    await_traffic();
    drop(busy);
    take_laps();
}

#[test]
fn clients_in_other_pid_namespaces_keep_their_places_while_they_live() {
    if let Some(channel) = parent_channel() {
        let mut reader = channel.reader(Selection::matching("go").unwrap(), Start::Oldest).unwrap();
        let mut publisher = channel.publisher().unwrap();
        assert!(Seen::next(&mut reader, PATIENCE).is_some());
        return (0..500).for_each(|_| _ = publisher.send("contained", b"").unwrap());
    }
    let mut site = Site::start("1MiB");
    let container = ["unshare", "--map-root-user", "--pid", "--kill-child"];
    let mut contained = [(); 2].map(|()| site.rerun(&container));
    let publishers = |site: &Site| {
        let clients = site.channel().clients().unwrap().into_iter();
        Vec::from_iter(
            clients.filter(|client| client.role == Role::Publisher).map(|client| client.pid),
        )
    };
    wait_until("both to attach, each as process 1", || publishers(&site) == [1, 1]);
    site.stop(SIGKILL);
    site.serve(&[]);
    assert_eq!(publishers(&site), [1, 1]);

    let go = site.publisher().send("go", b"").unwrap();
    contained.iter_mut().for_each(|process| assert!(process.wait().success()));
    let wanted = (2..=1001).map(|seq| Seen::Message(seq, "contained".into(), vec![]));
    assert!(wanted.eq(site.read(Start::After(go))));
    wait_until("their places to be free", || publishers(&site).is_empty());
}

#[test]
fn a_forked_child_must_attach_again_and_its_parent_is_unharmed() {
    if let Some(channel) = parent_channel() {
        let mut publisher = channel.publisher().unwrap();
        let mut reader = channel.reader(Selection::all(), Start::Oldest).unwrap();
        send_numbered(&mut publisher, 1..=1);
        let Fork::Parent(child) = fork::fork().unwrap() else {
            assert_refused(publisher.send("a", b""), ErrorKind::Forked, &["make a new one"]);
            assert_eq!(drain(&mut reader), numbered(1..=1));
            drop((publisher, reader));
            send_numbered(&mut channel.publisher().unwrap(), 2..=2);
            std::process::exit(0);
        };
        assert_eq!(fork::waitpid(child).unwrap(), 0);
        let clients = channel.clients().unwrap();
        assert_eq!(
            Vec::from_iter(clients.iter().map(|client| (client.role, client.seq.get()))),
            [(Role::Publisher, 1), (Role::Reader, 0)]
        );
        send_numbered(&mut publisher, 3..=3);
        return assert_eq!(drain(&mut reader), numbered(1..=3));
    }
    let site = Site::start("64KiB");
    assert!(site.rerun(&[]).wait().success());
    assert_eq!(site.read(Start::Oldest), numbered(1..=3));
}

#[test]
fn a_stepped_clock_breaks_neither_order_nor_seeks_nor_timeouts() {
    const DAY: u64 = 86_400_000_000_000;
    if let Some(channel) = parent_channel() {
        let step = |offset: &str| {
            fs::write("clock.new", offset).and_then(|()| fs::rename("clock.new", "clock")).unwrap()
        };
        let mut publisher = channel.publisher().unwrap();
        for (offset, seq) in ["+0", "-2d", "+2d", "+0"].into_iter().zip(1..) {
            step(offset);
            send_numbered(&mut publisher, seq..=seq);
        }
        let mut reader = channel.reader(Selection::all(), Start::Now).unwrap();
        let (started, wait) = (Instant::now(), Duration::from_millis(200));
        return std::thread::scope(|scope| {
            let waiting =
                scope.spawn(|| (Seen::next(&mut reader, wait), started.elapsed() >= wait));
            let mut offsets = ["-9d", "+9d"].into_iter().cycle();
            wait_for("the timeout", || offsets.next().map(step).filter(|()| waiting.is_finished()));
            assert_eq!(waiting.join().unwrap(), (None, true));
        });
    }
    let (site, now) = (Site::start("64KiB"), Time::now().nanos());
    fs::write(site.path("clock"), "+0").unwrap();
    // The wrapper only finds the library. With its variable unset, the file sets the clock.
    let wrapper = "faketime -m --exclude-monotonic -f +0 \
                   env -u FAKETIME FAKETIME_TIMESTAMP_FILE=clock FAKETIME_NO_CACHE=1";
    assert!(site.rerun(&Vec::from_iter(wrapper.split(' '))).wait().success());

    let mut reader = site.reader(Start::Oldest);
    let times = [(); 4].map(|()| match reader.next(PATIENCE).unwrap() {
        Event::Message(message) => message.time().nanos(),
        other => panic!("{other:?}"),
    });
    assert_eq!(times, [times[0], times[0], times[2], times[2]], "a step back is clamped");
    let since = |nanos| site.read(Start::Since(Time::from_nanos(nanos)));
    assert_eq!(since(now - DAY), numbered(1..=4));
    assert_eq!(since(now + DAY), numbered(3..=4));
}
