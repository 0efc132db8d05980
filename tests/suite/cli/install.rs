//! What an installation has beside the program: completions, manual pages, the systemd unit's
//! notifications, and the example configuration.

use std::fs;
use std::os::unix::net::UnixDatagram;
use std::process::{Command, Stdio};

use nix::sys::signal::Signal;
use ringbus::server::Config;

use super::configured::token;
use super::{Ran, run};
use crate::harness::{PATIENCE, Process, Site, assert_says};

const EXAMPLE: &str = include_str!("../../../tools/ringbus.toml");

#[test]
fn bash_completes_commands_flags_and_values() {
    let site = Site::new();
    site.write("script", run(&site, &["completions", "bash"]).ok().stdout);
    let complete = r#"source "$0"; COMP_WORDS=(ringbus "$@"); COMP_CWORD=$#
        _ringbus ringbus "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
    for (typed, offered) in [
        ("ta", "tail take\n"),
        ("tail --book", "--bookmark-file\n"),
        ("channel create --when-full w", "wait\n"),
    ] {
        let mut bash = Command::new("bash");
        bash.args(["--norc", "-c", complete]).arg(site.path("script")).args(typed.split(' '));
        assert_eq!(Ran::new(bash, b"").text(), offered);
    }
    for shell in ["zsh", "fish"] {
        assert_says(run(&site, &["completions", shell]).ok().text(), &["bookmark-file"]);
    }
    run(&site, &["completions", "csh"]).ends(2, "bash");
}

#[test]
fn each_command_has_a_manual_page() {
    let site = Site::new();
    run(&site, &["manual", "man/man1"]).ok();
    let page = |name| fs::read_to_string(site.path(format!("man/man1/{name}.1"))).unwrap();
    assert_says(&page("ringbus"), &[".TH ringbus 1", r"ringbus\-tail(1)", "Exit codes"]);
    assert_says(&page("ringbus-tail"), &[r"\-\-bookmark\-file", r"\-\-dir", "Examples"]);
    assert_says(&page("ringbus-channel-create"), &[r"\-\-when\-full"]);
    assert!(!page("ringbus-serve").contains("detach"));
    run(&site, &["manual", "man/man1/ringbus.1"]).ends(1, "cannot write the manual pages");
}

#[test]
fn the_service_manager_hears_of_readiness_reloads_and_the_stop() {
    let site = Site::new();
    let manager = UnixDatagram::bind(site.path("notify")).unwrap();
    manager.set_read_timeout(Some(PATIENCE)).unwrap();
    let hear = || {
        let mut datagram = [0; 256];
        let length = manager.recv(&mut datagram).unwrap();
        String::from_utf8(datagram[..length].to_vec()).unwrap()
    };
    site.write("ringbus.toml", EXAMPLE.replace("256MiB", "1MiB"));
    let mut serve = site.command(&["serve", "--config", "ringbus.toml"]);
    let mut server =
        Process::spawn(serve.env("NOTIFY_SOCKET", site.path("notify")).stderr(Stdio::null()));
    assert_eq!(hear(), "READY=1\n");
    run(&site, &["pub", "t", "at once"]).ok();

    for text in ["[channels.picks]\nsize = '64KiB'", "no such key = 1"] {
        site.write("ringbus.toml", text);
        server.signal(Signal::SIGHUP);
        assert!(hear().starts_with("RELOADING=1\nMONOTONIC_USEC="));
        assert_eq!(hear(), "READY=1\n");
        run(&site, &["pub", "--channel=picks", "t", "at once"]).ok();
    }
    server.signal(Signal::SIGTERM);
    assert_eq!(hear(), "STOPPING=1\n");
    assert!(server.wait().success());
}

#[test]
fn the_example_configuration_is_valid_with_all_its_settings_in_use() {
    let site = Site::new();
    site.write("ringbus.toml", EXAMPLE);
    run(&site, &["serve", "--config=ringbus.toml", "--check"]).ends(0, "is valid");

    let uncommented = EXAMPLE.lines().map(|line| match line.strip_prefix('#') {
        Some(setting) if !setting.starts_with(' ') => setting,
        _ => line,
    });
    // Few machines have the example's group, and a number needs no entry.
    let text = Vec::from_iter(uncommented).join("\n").replace(r#"group = "ringbus""#, "group = 77");
    site.write("ringbus.toml", text);
    site.certify("localhost");
    for name in ["station.token", "north.token", "mail.password"] {
        site.write(name, token(name));
    }
    run(&site, &["serve", "--config=ringbus.toml", "--dir=realm", "--check"]).ends(0, "is valid");
    let config = Config::load(site.path("ringbus.toml")).unwrap();
    assert_eq!((config.access.len(), config.routes.len(), config.channels.len()), (3, 3, 2));
}
