//! Scratch directories, and real servers in them. Nothing here outlives the benchmark.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use ringbus::{Channel, Publisher, Reader, Realm, RingSummary, Selection, ServerInfo, Start};
use tempfile::{Builder, TempDir};

use crate::measure::{timed, wait_for};

pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;
pub const DEFAULT_SIZE: u64 = 256 * MIB;

const LISTENERS: &str = "listen = ['127.0.0.1:0']\nhttp = ['127.0.0.1:0']\n";

#[derive(Clone, Copy)]
pub enum Medium {
    Memory,
    Disk,
}

/// A directory on each medium, and a janitor: a shell that leads the process group of all our
/// children. When we end, even by SIGKILL, its input closes, and it removes files and group alike.
pub struct Scratch {
    roots: [PathBuf; 2],
    janitor: Child,
}

impl Scratch {
    pub fn new() -> Self {
        let roots = ["/dev/shm", "/var/tmp"]
            .map(|parent| Builder::new().prefix("ringbus-").tempdir_in(parent).unwrap().keep());
        let mut janitor = Command::new("sh");
        janitor.args(["-c", r#"read _; rm -rf "$@"; kill -KILL 0"#, "janitor"]).args(&roots);
        Self { janitor: janitor.stdin(Stdio::piped()).process_group(0).spawn().unwrap(), roots }
    }

    /// A server with a main ring of this size, which listens for TCP and HTTP on loopback.
    pub fn site(&self, medium: Medium, size: u64) -> Site {
        self.site_with(medium, size, "")
    }

    /// The same, with more lines in its configuration.
    pub fn site_with(&self, medium: Medium, size: u64, settings: &str) -> Site {
        let directory = tempfile::tempdir_in(&self.roots[medium as usize]).unwrap();
        let mut site = Site { server: None, directory, group: self.janitor.id() as i32 };
        fs::write(site.path("ringbus.toml"), format!("size = '{size}'\n{LISTENERS}{settings}"))
            .unwrap();
        site.restart();
        site
    }

    /// Makes a small file, and returns its path.
    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.roots[Medium::Memory as usize].join(name);
        fs::write(&path, text).unwrap();
        path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.janitor.wait();
    }
}

/// A child process that is killed when it is dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Site {
    server: Option<Process>,
    directory: TempDir,
    group: i32,
}

impl Site {
    /// Kills the server if there is one, and returns how long a new one takes to serve its ring.
    pub fn restart(&mut self) -> Duration {
        self.server = None;
        let mut command = self.command("serve --config ringbus.toml");
        command.stderr(File::create(self.path("server.log")).unwrap());
        let (server, took) = timed(|| {
            let mut server = Process(command.spawn().unwrap());
            wait_for(Duration::from_micros(100), || {
                if let Some(status) = server.0.try_wait().unwrap() {
                    panic!("{status}: {}", fs::read_to_string(self.path("server.log")).unwrap());
                }
                ringbus::connect(self.path("realm")).ok()?.channel("main").ok()?.status().ok()?.ring
            });
            server
        });
        self.server = Some(server);
        took
    }

    /// The program, set to use this site's realm. The arguments are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ringbus"));
        command.args(arguments.split(' ')).env_clear().env("RINGBUS_DIR", self.path("realm"));
        command.current_dir(&self.directory).process_group(self.group);
        command.stdin(Stdio::null()).stderr(Stdio::inherit());
        command
    }

    /// Runs the program, which must succeed, and returns what it printed.
    pub fn output(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "`{arguments}`: {}", output.status);
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn realm(&self) -> Realm {
        ringbus::connect(self.path("realm")).unwrap()
    }

    pub fn info(&self) -> ServerInfo {
        self.realm().server().unwrap()
    }

    pub fn channel(&self) -> Channel {
        self.realm().channel("main").unwrap()
    }

    pub fn tcp_channel(&self) -> Channel {
        ringbus::connect(self.info().listening[0].to_string()).unwrap().channel("main").unwrap()
    }

    pub fn publisher(&self) -> Publisher {
        self.channel().publisher().unwrap()
    }

    pub fn summary(&self) -> RingSummary {
        self.channel().status().unwrap().ring.unwrap()
    }

    /// Times `work`, and checks that it stored as many messages as it says.
    pub fn storing(&self, work: impl FnOnce() -> u64) -> (u64, Duration) {
        let first = self.summary().next_seq;
        let (count, took) = timed(work);
        assert_eq!(self.summary().next_seq - first, count, "messages stored");
        (count, took)
    }
}

/// Readers of all that is yet to come.
pub fn new_readers(channel: &Channel, count: u64) -> Vec<Reader> {
    Vec::from_iter((0..count).map(|_| channel.reader(Selection::all(), Start::Now).unwrap()))
}
