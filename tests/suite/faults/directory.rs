//! The realm's directory: who owns it, who may enter it, its name and its disk.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::process::Command;

use ringbus::{Selection, Start};

use super::refused_start;
use crate::harness::{Process, Site, assert_says, drain, numbered, send_numbered, wait_for};

#[test]
fn a_second_server_refuses_naming_the_first() {
    let site = Site::start("64KiB");
    let first = format!("process {}", site.server.as_ref().unwrap().0.id());
    // The second refusal shows that the first has removed nothing.
    for seq in 1..=2 {
        assert_says(&refused_start(&site), &["already has a server", &first]);
        send_numbered(&mut site.publisher(), seq..=seq);
    }
}

#[test]
fn a_second_server_refuses_a_ring_that_it_reaches_by_another_name() {
    let (site, other) = (Site::start("64KiB"), Site::new());
    fs::create_dir(other.dir()).unwrap();
    fs::hard_link(site.ring_path(), other.ring_path()).unwrap();
    assert_says(&refused_start(&other), &["another server has this ring open"]);
    send_numbered(&mut site.publisher(), 1..=1);
}

#[test]
fn the_directory_and_its_data_are_for_their_owner_only() {
    let site = Site::start("64KiB");
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(&site.dir()), 0o700);
    for name in ["main.ring", "main.roster", "ringbus.sock"] {
        assert_eq!(mode(&site.dir().join(name)), 0o600, "{name}");
    }
}

#[test]
fn a_very_long_directory_name_works() {
    let site = Site::new();
    let dir = site.path(vec!["é ".repeat(80); 12].join("/"));
    let _server = Process::spawn(
        (site.command(&["serve", "--size", "64KiB"]).env("RINGBUS_DIR", &dir))
            .stderr(File::create(site.path("server.log")).unwrap()),
    );
    let channel = wait_for("the server", || ringbus::connect(&dir).ok()).channel("main").unwrap();
    send_numbered(&mut channel.publisher().unwrap(), 1..=1);
    assert_eq!(
        drain(&mut channel.reader(Selection::all(), Start::Oldest).unwrap()),
        numbered(1..=1)
    );
}

#[test]
fn a_full_disk_is_refused_naming_both_sizes_and_nothing_is_left_behind() {
    // With 3 MiB the ring fits, and the roster does not.
    for (size, needed) in [("8MiB", "needs 8.2 MiB"), ("3MiB", "needs 2.0 MiB")] {
        let site = Site::new();
        fs::create_dir(site.dir()).unwrap();
        let script = r#"mount -t tmpfs -o size=4m none "$1" || exit
            timeout 60 "$0" serve --dir "$1" --size "$2"; echo "exit $?"; ls -A "$1""#;
        let output = Command::new("unshare")
            .args(["--map-root-user", "--mount", "sh", "-c", script, env!("CARGO_BIN_EXE_ringbus")])
            .arg(site.dir())
            .arg(size)
            .output()
            .unwrap();
        assert_says(
            &String::from_utf8_lossy(&output.stderr),
            &["not enough space", needed, "is free"],
        );
        assert_eq!(String::from_utf8_lossy(&output.stdout), "exit 1\n");
    }
}

#[test]
fn all_blocks_are_reserved_at_creation() {
    let site = Site::start("4MiB");
    for name in ["main.ring", "main.roster"] {
        let file = site.dir().join(name).metadata().unwrap();
        assert!(file.blocks() * 512 >= file.len(), "{name} has holes");
    }
}
