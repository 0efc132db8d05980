//! What keeps the disk off a publisher's path. The stalls that remain are for benchmarks to measure.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use nix::sys::signal::Signal;
use rustix::fs::{Advice, fadvise};

use crate::harness::{Site, send_numbered, wait_until};

fn bytes_in_memory(file: &Path) -> u64 {
    let mut fincore = Command::new("fincore");
    let output = fincore.args(["--bytes", "--noheadings", "--output=RES"]).arg(file).output();
    String::from_utf8(output.unwrap().stdout).unwrap().trim().parse().unwrap()
}

#[test]
fn the_way_ahead_is_read_into_memory_once_a_publisher_attaches() {
    const SIZE: u64 = 64 << 20;
    // The directory for temporary files may itself be in memory.
    let (disk, mut site) =
        (tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), Site::new());
    symlink(disk.path(), site.dir()).unwrap();
    site.serve(&["--size", &SIZE.to_string()]);
    site.stop(Signal::SIGTERM);
    fadvise(File::open(site.ring_path()).unwrap(), 0, None, Advice::DontNeed).unwrap();

    site.serve(&["--flush-interval=10ms"]);
    assert!(bytes_in_memory(&site.ring_path()) < SIZE / 2);
    let _publisher = site.publisher();
    wait_until("the pages", || bytes_in_memory(&site.ring_path()) >= SIZE);
}

#[test]
fn a_publisher_maps_the_ring_once_and_leaves_syncing_to_the_server() {
    let mut site = Site::new();
    site.serve(&["--size=64KiB", "--flush-interval=1m"]);
    let (mut publisher, ring) = (site.publisher(), site.ring_path());
    let mappings = || {
        let maps = fs::read_to_string("/proc/self/maps").unwrap();
        Vec::from_iter(
            maps.lines().filter(|it| it.ends_with(ring.to_str().unwrap())).map(str::to_owned),
        )
    };
    let syncs = || site.channel().status().unwrap().syncs;
    let (before, syncs_before) = (mappings(), syncs());
    send_numbered(&mut publisher, 1..=5000);
    assert_eq!((before.len(), mappings()), (1, before));
    // The server's first flush may have come meanwhile. The count includes a publisher's own.
    let syncs_after = syncs();
    assert!(syncs_after <= syncs_before + 1, "{syncs_after} syncs");
    send_numbered(&mut publisher, 5001..=5001);
    publisher.sync().unwrap();
    assert!(syncs() > syncs_after);
}
