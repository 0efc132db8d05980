//! `ringbus serve`, and how commands find it.

use std::fs;
use std::process::{Command, Stdio};

use nix::sys::signal::Signal;

use super::{Ran, payloads, run};
use crate::harness::{Process, Site, wait_until};

#[test]
fn either_signal_stops_it_cleanly_and_the_messages_stay() {
    let mut site = Site::start("1MiB");
    for signal in [Signal::SIGTERM, Signal::SIGINT] {
        run(&site, &["pub", "t", signal.as_str()]).ok();
        assert_eq!(site.stop(signal).code(), Some(0));
        site.serve(&["--flush-interval", "250ms"]);
    }
    assert_eq!(payloads(&site, &[]), "SIGTERM\nSIGINT\n");
    assert_eq!(site.channel().status().unwrap().flush_interval_ms, 250);
    assert!(site.log().contains("stopped") && !site.log().contains('\x1b'), "{}", site.log());
}

#[test]
fn with_no_arguments_it_serves_the_state_directory() {
    for (variable, directory) in
        [("HOME", "h/.local/state/ringbus"), ("XDG_STATE_HOME", "h/ringbus")]
    {
        let site = Site::new();
        let command = |name| {
            let mut command = site.command(&[name]);
            command.env_remove("RINGBUS_DIR").env(variable, site.path("h"));
            command
        };
        let _server = Process::spawn(command("serve").stderr(Stdio::null()));
        wait_until("the server to answer", || ringbus::connect(site.path(directory)).is_ok());
        assert!(Ran::new(command("stat"), b"").ok().text().contains("256.0 MiB"));
    }
}

#[test]
fn dir_and_channel_may_stand_before_or_after_the_command() {
    let (site, elsewhere) = (Site::start("1MiB"), Site::new());
    let dir = format!("--dir={}", site.dir().display());
    run(&elsewhere, &[&dir, "--channel", "main", "pub", "t", "before"]).ok();
    run(&elsewhere, &["pub", "t", "after", &dir, "--channel", "main"]).ok();
    run(&site, &["pub", "t", "lost", "--channel", "absent"]).ends(1, "absent");
    assert_eq!(payloads(&site, &[]), "before\nafter\n");
}

#[test]
fn with_no_server_each_command_says_how_to_start_one() {
    let site = Site::new();
    for arguments in [&["pub", "t", "x"][..], &["tail"], &["stat"], &["types"], &["clients"]] {
        run(&site, arguments).ends(1, "start one with: ringbus serve");
    }
}

#[test]
fn it_raises_its_descriptor_limit_and_logs_at_the_level_asked_for() {
    let site = Site::new();
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -Sn 64 && exec "$0" serve --size 1MiB"#]);
    shell.arg(env!("CARGO_BIN_EXE_ringbus")).env("RINGBUS_DIR", site.dir());
    let mut server = Process::spawn(shell.env("RINGBUS_LOG", "ERROR").stderr(Stdio::piped()));
    wait_until("the server to answer", || ringbus::connect(site.dir()).is_ok());

    let limits = fs::read_to_string(format!("/proc/{}/limits", server.0.id())).unwrap();
    let files = limits.lines().find_map(|line| line.strip_prefix("Max open files")).unwrap();
    let soft_and_hard: Vec<_> = files.split_whitespace().collect();
    assert_eq!(soft_and_hard[0], soft_and_hard[1]);

    server.signal(Signal::SIGTERM);
    assert_eq!(std::io::read_to_string(server.0.stderr.take().unwrap()).unwrap(), "");
}
