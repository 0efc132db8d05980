//! What reaches a real pseudo-terminal.

use std::fs::File;
use std::io::Read;
use std::process::Stdio;

use ringbus::{Selection, Start};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

use super::{feed, numbered_lines, run};
use crate::harness::{Process, Site};

/// What a command shows on a terminal that is its standard error, and its output unless redirected.
fn screen(site: &Site, arguments: &[&str], redirected: Option<Stdio>) -> String {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = openpt(flags).unwrap();
    unlockpt(&master).unwrap();
    let terminal = || Stdio::from(ioctl_tiocgptpeer(&master, flags).unwrap());
    let _process = Process::spawn(
        site.command(arguments)
            .env("TERM", "xterm")
            .stdout(redirected.unwrap_or_else(terminal))
            .stderr(terminal()),
    );
    let mut shown = Vec::new();
    let end = File::from(master).read_to_end(&mut shown).unwrap_err();
    assert_eq!(end.raw_os_error(), Some(nix::libc::EIO), "a terminal ends with EIO");
    String::from_utf8(shown).unwrap()
}

#[test]
fn dump_shows_progress_only_where_it_garbles_nothing() {
    let site = Site::start("1MiB");
    feed(&site, &["pub", "t"], numbered_lines(1..=20)).ok();
    let has_bar = |extra: &str, redirected| {
        screen(&site, &["dump", "realm/main.ring", extra], redirected).contains("/20 messages")
    };
    assert!(has_bar("--verify", None));
    assert!(has_bar("t", Some(File::create(site.path("out")).unwrap().into())));
    assert!(!has_bar("t", None));
    assert!(!has_bar("t", Some(Stdio::piped())));
}

#[test]
fn text_from_users_stays_text() {
    let site = Site::start("1MiB");
    let active = "x\x1b]0;title\x07\u{9b}\u{202e}";
    run(&site, &["pub", "x\u{202e}", active]).ok();
    let selection = Selection::matching(&active.replace(']', "")).unwrap();
    let _reader = site.channel().reader(selection, Start::Now).unwrap();
    let bad_regex = format!("({active}");
    for arguments in [
        &["tail", "--no-follow"][..],
        &["tail", "--no-follow", "--format=jsonl"],
        &["dump", "realm/main.ring", "--format=hex"],
        &["types"],
        &["types", "--json"],
        &["clients"],
        &["clients", "--json"],
        &["tail", &bad_regex],
        &["tail", "--from", active],
        &["pub", active],
        &["pub", "t", "--file", active],
        &["dump", active],
        &["stat", "--dir", active],
        &["stat", "--channel", active],
        &[active],
    ] {
        let shown = screen(&site, arguments, None);
        let is_inert = !shown.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']);
        assert!(is_inert && shown.contains("202e"), "{arguments:?} showed {shown:?}");
    }
}
