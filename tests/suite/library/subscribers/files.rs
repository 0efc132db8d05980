//! A file of subscribers that cannot be used costs the channel its subscribers' service, and no more.

use std::fs;
use std::path::{Path, PathBuf};

use nix::sys::signal::Signal::SIGTERM;
use ringbus::ErrorKind::{self, Damaged, ForeignBookmark, Unsupported};

use super::*;
use crate::harness::{assert_refused, assert_says, numbered, wait_until};

fn stopped_site() -> (Site, PathBuf) {
    let (mut site, ..) = site_with(&options(), 1);
    site.stop(SIGTERM);
    let path = site.dir().join("main.subscribers");
    (site, path)
}

#[track_caller]
fn check(spoil: impl FnOnce(&Path), kind: ErrorKind, cause: &str) {
    let (mut site, path) = stopped_site();
    let intact = fs::read(&path).unwrap();
    spoil(&path);
    site.serve(&[]);
    let (channel, words) = (site.mapped_channel(), ["main.subscribers", cause]);
    assert_says(&wait_for("the problem", || channel.status().unwrap().problem), &words);
    assert_refused(site.channel().subscriber("jobs"), kind, &words);
    assert_refused(channel.add_subscriber("new", &options()), kind, &words);
    send_numbered(&mut site.publisher(), 2..=2);
    assert_eq!(site.read(Start::Oldest), numbered(1..=2));

    fs::write(site.path("copy"), intact).unwrap();
    fs::rename(site.path("copy"), path).unwrap();
    assert_eq!(counts(&channel), "2 backlog");
    wait_until("it to be healthy", || channel.status().unwrap().healthy);
    assert!(!site.log().contains("panicked"), "{}", site.log());
}

#[test]
fn a_damaged_file_is_refused_until_a_copy_is_put_back() {
    let spoilers: [fn(&mut Vec<u8>); 5] = [
        Vec::clear,
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.fill(b'x'),
        |bytes| bytes[4096..].fill(0xff),
        |bytes| {
            bytes[4096..].iter_mut().filter(|byte| **byte == b'j').for_each(|byte| *byte = b'm')
        },
    ];
    for spoiler in spoilers {
        let spoil = |path: &Path| {
            let mut bytes = fs::read(path).unwrap();
            spoiler(&mut bytes);
            fs::write(path, bytes).unwrap();
        };
        check(spoil, Damaged, "damaged");
    }
}

#[test]
fn the_file_of_another_ring_is_refused() {
    let (_other, foreign) = stopped_site();
    check(|path| _ = fs::copy(foreign, path).unwrap(), ForeignBookmark, "another ring");
}

#[test]
fn a_file_of_a_newer_version_is_refused() {
    let spoil = |path: &Path| {
        let mut bytes = fs::read(path).unwrap();
        bytes[16] = 2;
        fs::write(path, bytes).unwrap();
    };
    check(spoil, Unsupported, "version 2");
}

#[test]
fn a_file_that_loses_its_name_stops_the_subscribers_until_it_is_back() {
    let (site, channel, _worker) = site_with(&options(), 1);
    let (path, aside) = (site.dir().join("main.subscribers"), site.path("aside"));
    let words = ["main.subscribers", "deleted or replaced"];
    fs::rename(&path, &aside).unwrap();
    assert_says(&channel.status().unwrap().problem.unwrap(), &words);
    wait_until("it to be logged", || site.log().contains(words[1]));
    assert_refused(channel.add_subscriber("new", &options()), Damaged, &words);
    fs::copy(&aside, &path).unwrap();
    assert_refused(site.channel().subscriber("jobs"), Damaged, &words);

    fs::rename(aside, path).unwrap();
    assert_eq!(counts(&channel), "1 backlog");
    wait_until("it to be healthy", || channel.status().unwrap().healthy);
}
