//! Wrong usage gets exit code 2 and an error that names the cause, and changes nothing.

use super::{Ran, feed, payloads, run};
use crate::harness::Site;

#[test]
fn a_bad_argument_to_a_client_changes_nothing() {
    let site = Site::start("1MiB");
    let long_type = "t".repeat(256);
    let cases: &[(&[&str], &str)] = &[
        (&["pub"], "TYPE is needed"),
        (&["pub", ""], "it is empty"),
        (&["pub", "a\tb", "x"], r#""a\tb""#),
        (&["pub", &long_type], "the limit is 255"),
        (&["pub", "t", "x", "--file", "-"], "cannot be used with"),
        (&["pub", "t", "--format", "jsonl"], "its own type"),
        (&["types", "[a"], "invalid regex"),
        (&["dump", "realm/main.ring", "[a"], "invalid regex"),
        (&["dump", "realm/main.ring", "--verify", "--last=1"], "cannot be used with"),
        (&["publish"], "unrecognized subcommand"),
    ];
    for (arguments, cause) in cases {
        feed(&site, arguments, "line\n").ends(2, cause);
    }
    for (argument, cause) in [
        ("pick(", "pick("),
        ("--reject=pick(", "--reject: invalid regex"),
        ("--from=01/02/2024", "ambiguous"),
        ("--from=1.2.24", "ambiguous"),
        ("--from=2024-02-30", "2024-02-30"),
        ("--from=2024-02-03 04:05 PST", "expected oldest, now"),
        ("--from=2024-02-03T04:05[No/Where]", "expected oldest, now"),
        ("--from=10m", "10m ago"),
        ("--from=soon ago", "10m ago"),
        ("--from=", "expected oldest, now"),
        ("--from=99999999999999999999", "at most"),
        ("--from=0123456789abcdef-1", "invalid bookmark"),
        ("--count=-1", "'-1'"),
        ("--format=xml", "text, jsonl, raw"),
    ] {
        run(&site, &["tail", "--bookmark-file=place", argument]).ends(2, cause);
    }
    assert_eq!(payloads(&site, &[]), "");
    assert!(!site.path("place").exists());
}

#[test]
fn a_bad_setting_of_the_server_creates_nothing() {
    let site = Site::new();
    for (argument, cause) in [
        ("--size=big", "such as 64KiB"),
        ("--size=1KiB", "from 64 KiB to 1 TiB"),
        ("--flush-interval=5", "such as 250ms"),
        ("--flush-interval=2h", "from 1 ms to 1 minute"),
    ] {
        run(&site, &["serve", argument]).ends(2, cause);
    }
    let mut command = site.command(&["serve"]);
    command.env("RINGBUS_LOG", "loud");
    Ran::new(command, b"").ends(2, r#"invalid RINGBUS_LOG "loud""#);
    assert!(!site.dir().exists());
}

#[test]
fn each_command_has_help_with_examples() {
    let site = Site::new();
    for name in ["serve", "pub", "tail", "dump", "stat", "types", "clients"] {
        let help = run(&site, &[name, "--help"]).ok();
        assert!(help.text().contains(&format!("Examples:\n  ringbus {name}")), "{}", help.text());
    }
}
