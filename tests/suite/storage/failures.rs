//! Disks that fail their syncs, fill up or refuse writes, under a server that is at work.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use ringbus::ErrorKind::{Denied, NoSpace, SyncFailed};
use ringbus::{ChannelOptions, Excess, JoinOptions, Metadata, Seq, Start, Wait};

use super::disk::Disk;
use super::{HOUR, copied, furnish, lap, options, owner, take, wait_for_copy};
use crate::harness::{
    PATIENCE, Process, Site, assert_refused, assert_says, numbered, parent_channel, send_numbered,
    wait_until,
};

fn site_on_disk() -> (Site, Disk) {
    let mut site = Site::over_tcp();
    let disk = Disk::under(&mut site);
    site.serve(&["--size", "64KiB"]);
    (site, disk)
}

/// A site with what was durable, and any of the rest.
fn after_power_cut(disk: &Disk) -> Site {
    let mut site = Site::new();
    disk.lock().platter.cut().leave(&site.dir(), &mut fastrand::Rng::with_seed(1));
    site.serve(&[]);
    site
}

#[test]
fn after_a_failed_sync_no_send_is_confirmed_as_synced_until_a_restart() {
    let (mut site, disk) = site_on_disk();
    let mut remote = site.publisher();
    disk.lock().failing = Some("main.ring");
    assert_refused(remote.send_synced("t", b""), SyncFailed, &["sync"]);
    disk.lock().failing = None;

    assert_refused(remote.sync(), SyncFailed, &["earlier sync"]);
    for mut publisher in [site.publisher(), site.mapped_channel().publisher().unwrap()] {
        assert_refused(publisher.send_synced("t", b""), SyncFailed, &["earlier sync"]);
        assert_refused(publisher.sync(), SyncFailed, &["earlier sync"]);
    }
    assert_refused(owner(&site).resize_channel("main", 1 << 20, Excess::Refuse), SyncFailed, &[]);
    assert!(!site.channel().status().unwrap().healthy);

    site.crash();
    remote.sync().unwrap();
    assert_eq!(after_power_cut(&disk).summary().messages, 3);
}

#[test]
fn a_mapped_publishers_failed_sync_counts_for_all() {
    let mut site = Site::over_tcp();
    let disk = Disk::under(&mut site);
    site.serve(&["--size", "64KiB", "--flush-interval", "1m"]);
    disk.lock().failing = Some("main.ring");
    let output = site.command(&["pub", "t", "text", "--sync"]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_says(&String::from_utf8_lossy(&output.stderr), &["sync"]);
    disk.lock().failing = None;
    assert_refused(site.publisher().send_synced("t", b""), SyncFailed, &["earlier sync"]);
}

#[test]
fn an_acknowledgement_is_confirmed_only_once_a_sync_has_succeeded() {
    let (site, disk) = site_on_disk();
    site.mapped_channel().add_subscriber("jobs", &options()).unwrap();
    send_numbered(&mut site.publisher(), 1..=2);
    site.publisher().send_synced("t", b"").unwrap();
    let mut worker = site.channel().subscriber("jobs").unwrap();
    assert_eq!(take(&mut worker), [1, 2, 3]);

    disk.lock().failing = Some("main.subscribers");
    let acknowledging = std::thread::spawn(move || worker.ack([Seq::new(2)]));
    // By then it has been sent again, to subscribers that were loaded from the unsynced file.
    wait_until("more tries", || disk.lock().failures >= 4 || acknowledging.is_finished());
    assert!(!acknowledging.is_finished());
    assert!(!site.channel().status().unwrap().healthy);
    disk.lock().failing = None;
    acknowledging.join().unwrap().unwrap();

    let after = after_power_cut(&disk);
    assert_eq!(take(&mut after.channel().subscriber("jobs").unwrap()), [1, 3]);
}

#[test]
fn a_joins_progress_is_saved_again_once_syncs_succeed() {
    let (mut site, disk) = site_on_disk();
    let [main, copy] = furnish(&site);
    let mut publisher = main.publisher().unwrap();
    send_numbered(&mut publisher, 1..=1);
    wait_for_copy(&copy, 1);
    disk.lock().failing = Some("copy.imports");
    send_numbered(&mut publisher, 2..=2);
    wait_until("the warning", || site.log().contains("cannot save what it has imported"));
    disk.lock().failing = None;
    wait_for_copy(&copy, 2);

    lap(&mut copy.publisher().unwrap());
    site.stop(SIGTERM);
    fs::remove_file(site.dir().join("copy.journal")).unwrap();
    site.serve(&[]);
    send_numbered(&mut publisher, 3..=3);
    assert_eq!(wait_for_copy(&copy, 3), [3]);
}

#[test]
fn a_resize_whose_sync_fails_changes_nothing() {
    let (site, disk) = site_on_disk();
    let mut publisher = site.mapped_channel().publisher().unwrap();
    send_numbered(&mut publisher, 1..=2);
    disk.lock().failing = Some("main.ring.new");
    assert_refused(owner(&site).resize_channel("main", 1 << 20, Excess::Refuse), SyncFailed, &[]);
    send_numbered(&mut publisher, 3..=3);
    assert_eq!((site.summary().size, site.read(Start::Oldest)), (64 << 10, numbered(1..=3)));
}

/// Whether this is the test's second run, under `wrapper`. The first only waits for that.
fn is_under(wrapper: &[&str]) -> bool {
    parent_channel().is_some() || {
        assert!(Site::start("64KiB").rerun(wrapper).wait().success());
        false
    }
}

#[test]
fn on_a_full_disk_messages_flow_and_the_rest_goes_on_once_there_is_room() {
    if !is_under(&["unshare", "--map-root-user", "--mount"]) {
        return;
    }
    let mut site = Site::new();
    fs::create_dir(site.dir()).unwrap();
    let mut mount = Command::new("mount");
    assert!(
        mount
            .args(["-t", "tmpfs", "-o", "size=16m", "none"])
            .arg(site.dir())
            .status()
            .unwrap()
            .success()
    );
    site.serve(&["--size", "1MiB"]);
    let ([main, copy], realm) = (furnish(&site), owner(&site));
    let mut publisher = main.publisher().unwrap();
    send_numbered(&mut publisher, 1..=1);
    wait_for_copy(&copy, 1);

    let ballast = site.dir().join("ballast");
    let mut file = File::create(&ballast).unwrap();
    while file.write_all(&[1; 4096]).is_ok() {}
    drop(file);
    // The subscriber has to keep a copy of each of these.
    let mut later = Metadata::new();
    later.delay(HOUR).unwrap();
    for _ in 2..=101 {
        publisher.send_with("later", &[2; 4000], &later).unwrap();
    }
    publisher.sync().unwrap();
    wait_until("it to show", || {
        main.status().unwrap().problem.is_some_and(|it| it.contains("No space"))
    });
    assert_refused(realm.resize_channel("main", 2 << 20, Excess::Refuse), NoSpace, &["is free"]);
    assert!(realm.add_join("copy", "main", &JoinOptions::new()).is_err());
    site.stop(SIGKILL);
    site.serve(&[]);
    send_numbered(&mut publisher, 102..=102);

    fs::remove_file(ballast).unwrap();
    assert_eq!(take(&mut main.subscriber("jobs").unwrap()), [1, 102]);
    assert_eq!(main.subscribers().unwrap()[0].delayed, 100);
    let held = wait_for_copy(&copy, 102);
    assert_eq!(held, Vec::from_iter(held[0]..=102));
    assert_eq!(copy.status().unwrap().ring.unwrap().next_seq.get(), 103, "each came once");
    assert_eq!(realm.joins().unwrap().len(), 1);
    site.stop(SIGTERM);
    assert!(Command::new("umount").arg("--lazy").arg(site.dir()).status().unwrap().success());
}

#[test]
fn a_read_only_directory_refuses_new_files_and_a_start_and_loses_nothing() {
    // Permissions do not hold for root.
    if !is_under(&["unshare", "--map-user=1000", "--map-group=1000"]) {
        return;
    }
    let mut site = Site::start("64KiB");
    let ([main, copy], realm, directory) = (furnish(&site), owner(&site), site.dir());
    let set_mode = |mode| fs::set_permissions(&directory, Permissions::from_mode(mode)).unwrap();
    send_numbered(&mut site.publisher(), 1..=1);
    wait_for_copy(&copy, 1);

    set_mode(0o500);
    let denied = ["Permission denied"];
    assert_refused(realm.create_channel("more", ChannelOptions::default()), Denied, &denied);
    assert_refused(realm.resize_channel("main", 1 << 20, Excess::Refuse), Denied, &denied);
    assert_refused(realm.delete_channel("copy"), Denied, &denied);
    assert_refused(realm.remove_join("main", "copy"), Denied, &denied);
    send_numbered(&mut site.publisher(), 2..=2);
    wait_for_copy(&copy, 2);
    let mut worker = main.subscriber("jobs").unwrap();
    let taken = worker.take(9, PATIENCE).unwrap();
    worker.ack(taken.seqs()).unwrap();
    assert!(site.stop(SIGTERM).success());

    let said = File::create(site.path("refusal")).unwrap();
    assert_eq!(Process::spawn(site.command(&["serve"]).stderr(said)).wait().code(), Some(1));
    assert_says(&fs::read_to_string(site.path("refusal")).unwrap(), &["realm", denied[0]]);

    set_mode(0o700);
    site.serve(&[]);
    assert_eq!((site.read(Start::Oldest), copied(&copy)), (numbered(1..=2), vec![1, 2]));
    assert!(main.subscriber("jobs").unwrap().take(9, Wait::No).unwrap().is_empty());
}
