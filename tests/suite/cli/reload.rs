//! SIGHUP, and the channels that the file declares.

use nix::sys::signal::Signal;
use ringbus::{ErrorKind, Selection, Start};

use super::configured::{LOOPBACK, rule, token};
use crate::harness::{
    PATIENCE, Process, Seen, Site, assert_refused, assert_says, numbered, send_numbered, wait_until,
};

fn size_of(site: &Site, name: &str) -> u64 {
    let channel = ringbus::connect(site.dir()).unwrap().channel(name).unwrap();
    channel.status().unwrap().ring.unwrap().size
}

#[test]
fn declared_channels_are_created_and_resized_but_never_lose_messages() {
    let declare = |main, other| {
        format!("[channels.main]\nsize = '{main}'\n[channels.{other}]\nsize = '64KiB'")
    };
    let mut site = Site::configured(&declare("1MiB", "first"));
    assert_eq!((size_of(&site, "main"), size_of(&site, "first")), (1 << 20, 64 << 10));
    send_numbered(&mut site.publisher(), 1..=2000);

    site.reload(&declare("2MiB", "second"));
    assert_eq!(
        ["main", "first", "second"].map(|it| size_of(&site, it)),
        [2 << 20, 64 << 10, 64 << 10]
    );
    assert_says(&site.reload(&declare("64KiB", "third")), &["not as declared", "\"main\""]);
    assert_eq!((size_of(&site, "main"), size_of(&site, "third")), (2 << 20, 64 << 10));

    for (text, size) in
        [(declare("64KiB", "first"), 2), (declare("3MiB", "first"), 3), ("size = '4MiB'".into(), 3)]
    {
        site.stop(Signal::SIGTERM);
        site.serve_file(&[], &text);
        assert_eq!(size_of(&site, "main"), size << 20, "{text}");
    }
    assert_eq!(site.read(Start::Oldest), numbered(1..=2000));
}

#[test]
fn a_revoked_token_stops_running_clients_and_the_others_miss_nothing() {
    let [kept, revoked] =
        ["kept", "revoked"].map(|name| rule(name, "rights = ['read', 'publish']"));
    let site = Site::configured(&format!("{LOOPBACK}{kept}{revoked}"));
    let channel = |name| site.connect_as(name).unwrap().channel("main").unwrap();
    let mut reader = channel("kept").reader(Selection::all(), Start::Now).unwrap();
    let [mut publisher, mut ousted] =
        ["kept", "revoked"].map(|it| channel(it).publisher().unwrap());
    let mut command = site.command(&["tail", "--format=raw", "--server", &site.address()]);
    command.env("RINGBUS_TOKEN", token("revoked"));
    let out = std::fs::File::create(site.path("out")).unwrap();
    let mut tail = Process::spawn(command.stdout(out.try_clone().unwrap()).stderr(out));
    wait_until("tail to read", || site.channel().status().unwrap().readers == 2);

    site.reload(&format!("{LOOPBACK}{kept}"));
    send_numbered(&mut publisher, 1..=3);
    assert_eq!(tail.wait().code(), Some(1));
    super::wait_for_output(&site, "ringbus: access denied: the server does not know this token\n");
    assert_says(&ousted.send("t", b"").unwrap_err().to_string(), &["does not know this token"]);
    assert_eq!([(); 3].map(|()| Seen::next(&mut reader, PATIENCE).unwrap())[..], numbered(1..=3));
    assert_eq!(site.summary().messages, 3);
    site.assert_log_has_no_token();
}

#[test]
fn an_invalid_or_unchanged_file_leaves_connections_and_rules_alone() {
    let (open, rules) = ("size = '1MiB'\nlisten = ['0.0.0.0:0']\n", rule("a", "rights = ['read']"));
    let site = Site::configured(&format!("{open}{rules}"));
    let channel = site.connect_as("a").unwrap().channel("main").unwrap();
    let _reader = channel.reader(Selection::all(), Start::Now).unwrap();
    let clients = site.channel().clients().unwrap();

    let broken = format!("{open}[channels.new]\n{}", rule("b", "rights = ['raed']"));
    assert_says(&site.reload(&broken), &["not reloaded", "line 6"]);
    // The open listener needs rules, whether the file still names it or not.
    for emptied in [open, "[channels.new]"] {
        assert_says(&site.reload(emptied), &["not reloaded", "without access rules"]);
    }
    let log =
        site.reload(&format!("workers = 99\nflush_interval = '3s'\ndirectory = 'new'\n{rules}"));
    for setting in ["workers", "flush_interval", "directory", "listen"] {
        assert_says(&log, &[&format!("{setting} needs a restart")]);
    }
    assert!(!log.contains("checked again"), "{log}");
    assert_eq!(site.channel().clients().unwrap(), clients);
    assert!(site.connect_as("a").is_ok() && !site.dir().join("new.ring").exists());
    assert_refused(site.connect_as("b"), ErrorKind::Denied, &["token"]);
    site.assert_log_has_no_token();
}

#[test]
fn without_a_file_sighup_is_logged_and_harmless() {
    let mut site = Site::start("1MiB");
    site.server.as_ref().unwrap().signal(Signal::SIGHUP);
    wait_until("the log to say so", || site.log().contains("nothing to reload"));
    assert_eq!(site.stop(Signal::SIGTERM).code(), Some(0));
}
