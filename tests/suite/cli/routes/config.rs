//! Routes, subscribers and `when_full` in the configuration file.

use ringbus::{Wait, WhenFull};

use crate::cli::configured::SECRET;
use crate::cli::run;
use crate::harness::{Site, assert_says};

#[test]
fn a_bad_route_is_refused_with_its_line_and_without_its_secrets() {
    let site = Site::new();
    site.write("password", SECRET);
    let mail = "email = { host = 'mail.example.org', from = 'a@example.org'";
    let to = format!("{mail}, to = 'b@example.org'");
    for (keys, line, cause) in [
        ("".into(), 1, "exactly one of"),
        ("command = 'a'\nwebhook.url = 'http://localhost'".into(), 1, "exactly one of"),
        ("command = []".into(), 2, "empty"),
        ("command = ' '".into(), 2, "empty"),
        ("command = 'a'\nbatch = 0".into(), 3, "invalid batch"),
        ("command = 'a'\ntimeout = '0s'".into(), 3, "invalid timeout"),
        ("command = 'a'\nmax_tries = 0".into(), 3, "tries"),
        ("command = 'a'\nmatch = '('".into(), 3, "regex"),
        ("command = 'a'\nfrom = 'then'".into(), 3, "invalid start"),
        ("command = 'a'\n[subscribers.out]".into(), 1, "keep the route alone"),
        ("command = 'a'\n[subscribers.b]\nbatch = 2".into(), 4, "only [routes.NAME]"),
        ("command = 'a'\n[channels.b]\nwhen_full = 'x'".into(), 4, "overwrite or wait"),
        (format!("webhook.url = 'ftp://a:{SECRET}@localhost'"), 2, "invalid URL"),
        (format!("webhook.url = 'https://localhost:x/{SECRET}'"), 2, "invalid URL"),
        (format!("webhook.url = 'http://a:{SECRET}@example.org'"), 2, "in clear"),
        (format!("webhook = 'https://a:{SECRET}@example.org'"), 2, "url ="),
        (format!("{mail}, to = [] }}"), 2, "0 recipients"),
        (format!("{mail}, to = 'b' }}"), 2, "invalid mail address"),
        (format!("{to}, subject = '{{typo}}' }}"), 2, "invalid subject"),
        (format!("{to}, user = 'a' }}"), 2, "needs both"),
        (format!("{to}, user = 'a', password_file = '{SECRET}' }}"), 2, "password file"),
        (
            format!("{to}, user = 'a', password_file = 'password', security = 'plain' }}"),
            2,
            "clear",
        ),
    ] {
        let keys: String = keys;
        site.write("ringbus.toml", format!("[routes.out]\n{keys}"));
        let ran = run(&site, &["serve", "--config", "ringbus.toml", "--check"]).ends(2, cause);
        assert_says(&ran.stderr, &[&format!("line {line}:")]);
        assert!(!ran.stderr.contains(SECRET), "{}", ran.stderr);
    }
}

#[test]
fn a_declared_subscriber_follows_the_file_and_keeps_its_place() {
    let site = Site::configured("size = '1MiB'");
    for (type_name, place) in [("a", "x"), ("ab", "x"), ("a", "y"), ("c", "x")] {
        site.send_with(type_name, b"", &[("place", place)]);
    }
    let selection = "match = 'a'\nreject = 'b'\nfilter = \"place = 'x'\"";
    site.reload(&format!("[subscribers.job]\nfrom = 'Oldest'\n{selection}\nbackoff = '3s'"));
    assert_eq!((site.route("job").backlog, site.route("job").backoff_ms), (1, 3000));
    let mut worker = site.channel().subscriber("job").unwrap();
    let taken = worker.take(1, Wait::No).unwrap();
    worker.ack(taken.seqs()).unwrap();

    let log = site.reload("[subscribers.job]\nfrom = 1\n[subscribers.lost]\nchannel = 'none'");
    assert_says(&log, &["not as declared", "\"lost\""]);
    let job = site.route("job");
    assert_eq!((job.selection.as_str(), job.backoff_ms, job.done), ("", 1000, 1));
}

#[test]
fn when_full_applies_to_a_new_channel_and_a_difference_is_logged() {
    let site = Site::configured("[channels.main]\nsize = '1MiB'\nwhen_full = 'wait'");
    assert!(!site.log().contains("not as declared"));
    let log = site.reload("[channels.main]\nwhen_full = 'overwrite'");
    assert_says(&log, &["not as declared", "when_full = \"wait\""]);
    assert_eq!(site.summary().when_full, WhenFull::Wait);
}
