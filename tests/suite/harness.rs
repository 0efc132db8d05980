//! What all tests share: processes that end with the test, a served directory, and waiting.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use ringbus::{Channel, Event, Gap, Reader, Wait};
use tempfile::TempDir;

/// How long anything may take before a test fails. No test measures time against it.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `probe` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// A child process that is killed when it is dropped.
pub struct Process(pub Child);

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.0.id() as i32), signal).unwrap();
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_for("a process to exit", || self.0.try_wait().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A scratch directory with a realm in it, and that realm's server while one runs.
pub struct Site {
    pub server: Option<Process>,
    scratch: TempDir,
}

impl Site {
    /// A site with no server yet.
    pub fn new() -> Self {
        Self { server: None, scratch: tempfile::tempdir().unwrap() }
    }

    /// A site whose server runs, with a main ring of this size.
    pub fn start(size: &str) -> Self {
        let mut site = Self::new();
        site.serve(&["--size", size]);
        site
    }

    /// Starts the server with these arguments, and waits until it answers.
    pub fn serve(&mut self, arguments: &[&str]) {
        let log = File::options().create(true).append(true).open(self.path("server.log")).unwrap();
        let mut server = Process::spawn(self.command(&["serve"]).args(arguments).stderr(log));
        wait_until("the server to answer", || {
            assert_eq!(server.0.try_wait().unwrap(), None, "{}", self.log());
            ringbus::connect(self.dir()).is_ok()
        });
        self.server = Some(server);
    }

    /// Ends the server with this signal.
    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        let mut server = self.server.take().unwrap();
        server.signal(signal);
        server.wait()
    }

    /// The program, set to use this site's realm.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ringbus"));
        command
            .env_clear()
            .env("RINGBUS_DIR", self.dir())
            .current_dir(&self.scratch)
            .args(arguments);
        command
    }

    pub fn channel(&self) -> Channel {
        ringbus::connect(self.dir()).unwrap().channel("main").unwrap()
    }

    /// A path in the scratch directory.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// The realm's directory.
    pub fn dir(&self) -> PathBuf {
        self.path("realm")
    }

    pub fn ring_path(&self) -> PathBuf {
        self.dir().join("main.ring")
    }

    /// All that its servers have logged.
    pub fn log(&self) -> String {
        fs::read_to_string(self.path("server.log")).unwrap()
    }
}

/// An event that owns its bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Seen {
    /// Number, type and payload.
    Message(u64, String, Vec<u8>),
    Gap(Gap),
}

impl Seen {
    /// The reader's next event, or `None` if it stays idle for this long.
    pub fn next(reader: &mut Reader, wait: impl Into<Wait>) -> Option<Self> {
        match reader.next(wait).unwrap() {
            Event::Message(message) => Some(Self::Message(
                message.seq().get(),
                message.type_name().to_owned(),
                message.payload().to_owned(),
            )),
            Event::Gap(gap) => Some(Self::Gap(gap)),
            Event::Idle => None,
        }
    }
}

/// All that a reader has until it has caught up.
pub fn drain(reader: &mut Reader) -> Vec<Seen> {
    std::iter::from_fn(|| Seen::next(reader, Wait::No)).collect()
}
