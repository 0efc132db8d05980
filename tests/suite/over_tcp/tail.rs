//! `tail --server` through an outage.

use std::fs::{self, File};
use std::io::{self, Read};
use std::process::Stdio;

use nix::sys::signal::Signal::{SIGKILL, SIGTERM};

use crate::harness::{Process, Proxy, Site, assert_says, wait_until};

fn tail(site: &Site, proxy: &Proxy, arguments: &[&str], out: impl Into<Stdio>) -> Process {
    let mut command = site.command(&["tail", "--format", "raw", "--from", "oldest"]);
    command.env_remove("RINGBUS_DIR").arg(format!("--server={}", proxy.address)).args(arguments);
    Process::spawn(command.stdout(out).stderr(File::create(site.path("err")).unwrap()))
}

fn text(site: &Site, name: &str) -> String {
    fs::read_to_string(site.path(name)).unwrap()
}

#[test]
fn tail_follows_through_an_outage_and_says_so_once() {
    let mut site = Site::start("64KiB");
    let (proxy, mut publisher) = (Proxy::to(&site), site.mapped_channel().publisher().unwrap());
    let mut tail = tail(&site, &proxy, &[], File::create(site.path("out")).unwrap());
    publisher.send("a", b"before").unwrap();
    wait_until("the first message", || text(&site, "out") == "before\n");
    site.stop(SIGKILL);
    publisher.send("a", b"during").unwrap();
    wait_until("the report", || text(&site, "err").contains("reconnecting"));
    site.serve(&[]);
    wait_until("the second message", || text(&site, "out") == "before\nduring\n");
    tail.signal(SIGTERM);
    tail.wait();
    assert_eq!(text(&site, "err").lines().count(), 1);
}

/// Cuts `tail --no-follow` off early in more bytes than all buffers on the way can hold.
/// Returns its exit code, whether it printed all, and what it reported.
fn cut_off(mends: bool) -> (Option<i32>, bool, String) {
    const LINES: u64 = 64;
    let site = Site::start("128MiB");
    let (proxy, mut publisher) = (Proxy::to(&site), site.mapped_channel().publisher().unwrap());
    (0..LINES).for_each(|_| assert!(publisher.send("a", &vec![b'x'; (1 << 20) - 1]).is_ok()));
    let mut tail = tail(&site, &proxy, &["--no-follow"], Stdio::piped());
    let mut out = tail.0.stdout.take().unwrap();
    out.read_exact(&mut [0]).unwrap();
    proxy.go_down();
    let printed = std::thread::spawn(move || 1 + io::copy(&mut out, &mut io::sink()).unwrap());
    wait_until("the report", || text(&site, "err").contains("reconnecting"));
    if mends {
        proxy.mend();
    }
    (tail.wait().code(), printed.join().unwrap() == LINES << 20, text(&site, "err"))
}

#[test]
fn no_follow_prints_all_after_a_short_outage() {
    let (code, is_complete, report) = cut_off(true);
    assert_eq!((code, is_complete), (Some(0), true), "{report}");
}

#[test]
fn no_follow_fails_after_a_long_outage() {
    let (code, is_complete, report) = cut_off(false);
    assert_eq!((code, is_complete), (Some(1), false), "{report}");
    assert_says(&report, &["gave up after 10s"]);
}
