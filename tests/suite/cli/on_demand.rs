//! Starting the server on demand.

use std::fs::{self, File};
use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getsid};
use ringbus::{Connector, ErrorKind};

use super::configured::{SECRET, under};
use super::{Ran, payloads, run};
use crate::harness::{Process, Site, assert_refused, assert_says, wait_until};

const PROGRAM: &str = env!("CARGO_BIN_EXE_ringbus");

/// A site with a small ring and no server. One that is started there ends with the test.
struct Idle(Site);

impl Idle {
    fn new() -> Self {
        let mut site = Site::start("1MiB");
        site.stop(Signal::SIGKILL);
        Self(site)
    }

    fn server(&self) -> Option<Pid> {
        Some(Pid::from_raw(ringbus::connect(self.0.dir()).ok()?.server().ok()?.pid as i32))
    }

    fn log(&self) -> String {
        fs::read_to_string(self.0.dir().join("server.log")).unwrap_or_default()
    }
}

impl Drop for Idle {
    fn drop(&mut self) {
        self.server().map(|server| kill(server, Signal::SIGKILL));
    }
}

#[test]
fn twenty_racing_clients_all_succeed_with_one_server() {
    let idle = Idle::new();
    let start = |_| Process::spawn(&mut idle.0.command(&["pub", "--start-server", "t", "x"]));
    for mut client in (0..20).map(start).collect::<Vec<_>>() {
        assert!(client.wait().success());
    }
    assert_eq!(payloads(&idle.0, &[]), "x\n".repeat(20));
    assert_eq!(idle.log().matches(" ready ").count(), 1, "{}", idle.log());
}

#[test]
fn the_server_keeps_nothing_of_its_client() {
    let idle = Idle::new();
    fs::remove_dir_all(idle.0.dir()).unwrap();
    let mut client = idle.0.command(&["stat", "--start-server", "--dir", "realm"]);
    client.env("RINGBUS_TOKEN", SECRET);
    // This returns only once nobody holds the client's output open.
    Ran::new(
        under(&["--block-signal=TERM", "sh", "-c", r#"exec "$@" 7>inherited 8>&1"#, "sh"], &client),
        b"",
    )
    .ok();

    let server = idle.server().unwrap();
    let process = Path::new("/proc").join(server.to_string());
    assert_eq!(getsid(Some(server)), Ok(server));
    assert_eq!(process.join("cwd").read_link().unwrap(), Path::new("/"));
    assert!(!fs::read_to_string(process.join("environ")).unwrap().contains(SECRET));
    let mut open =
        fs::read_dir(process.join("fd")).unwrap().flat_map(|it| it.unwrap().path().read_link());
    assert!(!open.any(|file| file.ends_with("inherited")));
    kill(server, Signal::SIGTERM).unwrap();
    wait_until("a clean stop", || idle.log().contains("stopped"));
}

#[test]
fn a_program_that_starts_one_is_left_with_no_child() {
    let idle = Idle::new();
    let connect = || Connector::new().start_server(PROGRAM).connect(idle.0.dir()).unwrap().server();
    assert_eq!(connect().unwrap(), connect().unwrap());
    assert_eq!(fs::read_to_string("/proc/thread-self/children").unwrap(), "");
}

#[test]
fn it_waits_for_a_server_that_still_holds_the_directory() {
    let idle = Idle::new();
    let stopping = File::open(idle.0.dir()).unwrap();
    stopping.lock().unwrap();
    // Each start is counted, so that the directory is released only after one has failed.
    idle.0.write(
        "counted",
        format!("echo >> '{}'; exec '{PROGRAM}' \"$@\"", idle.0.path("starts").display()),
    );
    // Another process makes the executable, since one that this one has had open may be busy.
    let mut install = std::process::Command::new("sh");
    install.args(["-c", "(echo '#!/bin/sh'; cat counted) > program; chmod +x program; : > starts"]);
    assert!(install.current_dir(idle.0.path("")).status().unwrap().success());
    std::thread::scope(|scope| {
        let client = scope
            .spawn(|| Connector::new().start_server(idle.0.path("program")).connect(idle.0.dir()));
        wait_until("a second try", || fs::read(idle.0.path("starts")).unwrap().len() >= 2);
        stopping.unlock().unwrap();
        client.join().unwrap().unwrap();
    });
}

#[test]
fn a_start_that_fails_says_why() {
    let idle = Idle::new();
    let connect = |program| Connector::new().start_server(program).connect(idle.0.dir());
    assert_refused(
        connect("/absent/ringbus"),
        ErrorKind::NotFound,
        &["cannot run", "/absent/ringbus"],
    );
    assert_refused(connect("false"), ErrorKind::NoServer, &["ended without serving", "server.log"]);
    fs::write(idle.0.ring_path(), "something else").unwrap();
    assert_refused(connect(PROGRAM), ErrorKind::NotARing, &["cannot start a server", "main.ring"]);
    wait_until("the log to say so", || idle.log().contains("main.ring"));
    let ran = run(&idle.0, &["stat", "--start-server", "--server", "localhost:0"]).ends(2, "");
    assert_says(&ran.stderr, &["needs a directory"]);
}
