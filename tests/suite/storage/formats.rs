//! Realms that earlier versions wrote must stay readable, and newer ones must be left alone.
//!
//! `realm-1.tar.gz` is never made again. A version that changes a format adds its own, with
//! `RINGBUS_STORE_REALM=$PWD/tests/suite/storage/realm-2.tar.gz cargo test --test suite formats`.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use nix::sys::signal::Signal::SIGTERM;
use ringbus::MessageState::{Delayed, Done, Expired, Failed, Waiting};
use ringbus::{
    ChannelOptions, Credentials, DEAD_LETTER_CHANNEL, Event, JoinOptions, JoinState, Metadata,
    Selection, Seq, Start, Time, Value, Wait, WhenFull, Work,
};

use super::{copied, create, options, owner, take, wait_for_copy};
use crate::harness::{
    PATIENCE, Process, Site, assert_says, numbered, send_numbered, wait_for, wait_until,
};

/// In the year 2286.
const FAR_OFF: u64 = 10_000_000_000_000_000_000;
/// So many numbered messages lap `main`. Seven jobs follow them.
const LAPPING: u64 = 600;
const JOBS: [u64; 7] = [601, 602, 603, 604, 605, 606, 607];

fn unpack(name: &str) -> Site {
    let (site, here) =
        (Site::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/suite/storage"));
    let mut tar = Command::new("tar");
    tar.args(["--no-same-owner", "-xzf"]).arg(here.join(name)).current_dir(site.path(""));
    assert!(tar.status().unwrap().success());
    site
}

#[test]
fn a_realm_of_the_first_version_is_read_whole() {
    check(unpack("realm-1.tar.gz"));
}

#[test]
fn a_realm_of_this_version_is_read_whole() {
    let site = make();
    if let Some(archive) = std::env::var_os("RINGBUS_STORE_REALM") {
        let mut tar = Command::new("tar");
        tar.args(["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--mtime=@0"]);
        tar.args(["--sparse", "-czf"]).arg(archive).arg("realm").current_dir(site.path(""));
        assert!(tar.status().unwrap().success());
    }
    check(site);
}

fn make() -> Site {
    let (mut site, mut peer) = (Site::start("64KiB"), Site::over_tcp());
    peer.serve(&["--size", "64KiB"]);
    let (realm, main, copy) = (owner(&site), site.channel(), create(&site, "copy", 64));
    let letters = create(&site, DEAD_LETTER_CHANNEL, 64);
    let waits = ChannelOptions::default().with_size(64 << 10).with_when_full(WhenFull::Wait);
    realm.create_channel("queue", waits).unwrap();
    realm.mount("peer", &peer.tcp_address().to_string(), &Credentials::default()).unwrap();

    let (jobs, mut publisher) = (Selection::matching("^job").unwrap(), site.publisher());
    main.add_subscriber("lapped", &options().selection(&Selection::matching("^num").unwrap()))
        .unwrap();
    send_numbered(&mut publisher, 1..=LAPPING);
    main.add_subscriber("jobs", &options().selection(&jobs)).unwrap();
    realm.add_join("main", "copy", &JoinOptions::new().selection(&jobs).hops(3)).unwrap();
    for seq in JOBS {
        let mut metadata = Metadata::new();
        metadata.set("n", seq as i64).unwrap().set("site", "Zürich").unwrap();
        metadata.set("depth", 1.5).unwrap().set("urgent", true).unwrap();
        match seq {
            605 => metadata.not_before(Time::from_nanos(FAR_OFF)),
            606 => metadata.time_to_live(Duration::ZERO),
            _ => metadata.add_recipient("jobs"),
        }
        .unwrap();
        publisher.send_with("job", &seq.to_le_bytes(), &metadata).unwrap();
    }
    let mut worker = main.subscriber("jobs").unwrap();
    assert_eq!(worker.take(4, PATIENCE).unwrap().len(), 4);
    worker.ack([601, 604].map(Seq::new)).unwrap();
    worker.retry([Seq::new(602)], "busy").unwrap();
    worker.reject([Seq::new(603)], "nonsense").unwrap();
    wait_until("the letters", || letters.status().unwrap().ring.unwrap().messages == 2);

    // Only the record of imports is left to say that these have come.
    wait_for_copy(&copy, 607);
    super::lap(&mut copy.publisher().unwrap());
    realm.pause_join("main", "copy", true).unwrap();
    publisher.send("job.late", b"").unwrap();
    assert!(site.stop(SIGTERM).success());
    site
}

fn check(mut site: Site) {
    site.serve(&[]);
    let realm = owner(&site);
    let channels = realm.channels().unwrap();
    let described =
        channels.iter().map(|it| (&*it.channel, it.ring.as_ref().unwrap().when_full, it.healthy));
    let [overwrite, wait] = [WhenFull::Overwrite, WhenFull::Wait];
    let expected = [
        ("copy", overwrite),
        (DEAD_LETTER_CHANNEL, overwrite),
        ("main", overwrite),
        ("queue", wait),
    ];
    assert!(
        described.eq(expected.map(|(name, when_full)| (name, when_full, true))),
        "{channels:?}"
    );
    let oldest = check_messages(&site);
    check_subscribers(&site, oldest);
    check_join(&site);
    let mounts = realm.mounts().unwrap();
    assert!(matches!(&*mounts, [it] if it.name == "peer" && it.address.starts_with("127.")));
}

/// Returns the number of the oldest.
fn check_messages(site: &Site) -> u64 {
    let all = site.read(Start::Oldest);
    let oldest = 609 - all.len() as u64;
    assert!((2..400).contains(&oldest));
    assert_eq!(all[..all.len() - 8], numbered(oldest..=LAPPING));
    let mut reader = site.reader(Start::At(Seq::new(JOBS[0])));
    for seq in JOBS {
        let Event::Message(job) = reader.next(Wait::No).unwrap() else { panic!("{seq} is gone") };
        assert_eq!((job.seq().get(), job.payload()), (seq, &seq.to_le_bytes()[..]));
        let values =
            ["n", "site", "depth", "urgent"].map(|name| job.properties().get(name).unwrap());
        assert_eq!(values, [Value::Integer(seq as i64), "Zürich".into(), 1.5.into(), true.into()]);
    }
    assert_eq!(site.publisher().send("job.new", b"").unwrap().seq().get(), 609);
    oldest
}

fn check_subscribers(site: &Site, oldest: u64) {
    let main = site.channel();
    let statuses = JOBS.map(|seq| main.message_status("jobs", Seq::new(seq)).unwrap());
    let states = statuses.each_ref().map(|status| status.state);
    assert_eq!(states, [Done, Waiting, Failed, Done, Delayed, Expired, Waiting]);
    assert_eq!((statuses[1].tries, statuses[4].due), (Some(1), Some(Time::from_nanos(FAR_OFF))));
    let info = main.subscribers().unwrap().remove(0);
    assert_eq!((info.ack_wait_ms, info.backoff_ms, info.max_tries), (3_600_000, 0, 1000));
    assert_eq!((info.done, info.failed, info.expired, info.delayed), (2, 1, 1, 1));

    let letters = owner(site).channel(DEAD_LETTER_CHANNEL).unwrap();
    for filter in
        ["dead_seq = 603 AND dead_detail = 'nonsense'", "n = 606 AND dead_reason = 'expired'"]
    {
        let mut reader =
            letters.reader(Selection::all().filtered(filter).unwrap(), Start::Oldest).unwrap();
        assert_eq!(crate::harness::drain(&mut reader).len(), 1, "{filter}");
    }
    assert_eq!(main.requeue("jobs", Some(&[Seq::new(603)])).unwrap(), 1);
    assert_eq!(take(&mut main.subscriber("jobs").unwrap()), [602, 603, 607, 608, 609]);

    let taken = main.subscriber("lapped").unwrap().take(1000, PATIENCE).unwrap();
    assert!(taken.iter().any(|work| matches!(work, Work::Gap(gap) if gap.first == Seq::FIRST)));
    assert!(taken.seqs().next().unwrap().get() >= oldest);
    assert_eq!(taken.seqs().last(), Some(Seq::new(LAPPING)));
}

fn check_join(site: &Site) {
    let (realm, copy) = (owner(site), owner(site).channel("copy").unwrap());
    let join =
        wait_for("its counts", || realm.joins().unwrap().pop().filter(|it| it.counts.carried > 0));
    assert_eq!((join.state, join.hops, join.counts.carried), (JoinState::Paused, Some(3), 7));
    assert_says(&join.selection, &["^job"]);
    assert!(copied(&copy).is_empty());
    realm.pause_join("main", "copy", false).unwrap();
    assert_eq!(wait_for_copy(&copy, 609), [608, 609]);

    // Another join brings them all again, and the channel knows each.
    realm.remove_join("main", "copy").unwrap();
    realm.add_join("main", "copy", &JoinOptions::new().start(Start::At(Seq::new(601)))).unwrap();
    wait_until("the duplicates", || realm.joins().unwrap()[0].counts.duplicates == 9);
    assert_eq!(copied(&copy), [608, 609]);
}

#[test]
fn a_file_of_a_newer_version_is_refused_and_left_as_it_is() {
    let mut site = unpack("realm-1.tar.gz");
    let directory = site.dir();
    let read = |name| fs::read(directory.join(name)).unwrap();
    let json_version = read("joins.json").iter().position(|byte| *byte == b'1').unwrap();
    for (name, offset, version) in [
        ("main.subscribers", 16, 2),
        ("copy.imports", 16, 2),
        ("copy.journal", 4, 2),
        ("joins.json", json_version, b'2'),
    ] {
        let (intact, mut newer) = (read(name), read(name));
        newer[offset] = version;
        fs::write(directory.join(name), &newer).unwrap();
        let log = fs::File::create(site.path("server.log")).unwrap();
        site.server = Some(Process::spawn(site.command(&["serve"]).stderr(log)));
        wait_until("the refusal", || site.log().contains("upgrade ringbus"));
        site.stop(SIGTERM);
        assert_says(&site.log(), &[name, "version 2"]);
        assert!(read(name) == newer, "{name} has changed");
        fs::write(directory.join(name), intact).unwrap();
    }
}
