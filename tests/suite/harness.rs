//! What all tests share: processes that end with the test, a served directory, and waiting.

mod proxy;

use std::fs::{self, File};
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use ringbus::{
    Channel, ErrorKind, Event, Gap, GapReason, Publisher, Reader, Realm, RingSummary, Selection,
    Seq, Start, Wait,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tempfile::TempDir;

pub use proxy::{Flow, Proxy};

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

    /// How many entries it has in this folder of `/proc`, such as `fd` or `task`.
    pub fn count(&self, what: &str) -> usize {
        fs::read_dir(format!("/proc/{}/{what}", self.0.id())).unwrap().count()
    }

    /// The memory that it has apart from mapped files.
    pub fn memory_kib(&self) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        let mut words = status.split_whitespace().skip_while(|word| *word != "RssAnon:");
        words.nth(1).unwrap().parse().unwrap()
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
///
/// In a test below a module named `over_tcp`, the server listens and the site's clients use TCP.
pub struct Site {
    pub server: Option<Process>,
    /// More for the environment of its programs.
    pub variables: Vec<(&'static str, PathBuf)>,
    /// Where its servers listen, if they do. The first one picks the port.
    address: Option<SocketAddr>,
    scratch: TempDir,
}

impl Site {
    /// A site with no server yet.
    pub fn new() -> Self {
        let test = thread::current();
        let is_remote = test.name().unwrap().split("::").any(|module| module == "over_tcp");
        Self {
            server: None,
            variables: Vec::new(),
            address: is_remote.then(own_loopback_address),
            scratch: tempfile::tempdir().unwrap(),
        }
    }

    /// A site with no server yet, whose clients use TCP wherever the test is.
    pub fn over_tcp() -> Self {
        Self { address: Some(own_loopback_address()), ..Self::new() }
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
        let listen = self.address.map(|address| format!("--listen={address}"));
        let mut server =
            Process::spawn(self.command(&["serve"]).args(arguments).args(listen).stderr(log));
        let info = wait_for("the server to answer", || {
            assert_eq!(server.0.try_wait().unwrap(), None, "{}", self.log());
            ringbus::connect(self.dir()).and_then(|realm| realm.server()).ok()
        });
        if let Some(address) = &mut self.address {
            *address = *info.listening.iter().find(|bound| bound.ip() == address.ip()).unwrap();
        }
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
            .envs(self.variables.clone())
            .env("RINGBUS_DIR", self.dir())
            .current_dir(&self.scratch)
            .args(arguments);
        command
    }

    /// Kills the server, and starts another in its place.
    pub fn crash(&mut self) {
        self.stop(Signal::SIGKILL);
        self.serve(&[]);
    }

    /// Copies the files of its realm over those of another, which is stopped.
    pub fn copy_to(&self, other: &Self) {
        std::fs::create_dir_all(other.dir()).unwrap();
        let mode = self.dir().metadata().unwrap().permissions();
        std::fs::set_permissions(other.dir(), mode).unwrap();
        let entries = self.dir().read_dir().unwrap().map(Result::unwrap);
        for file in entries.filter(|entry| entry.file_type().unwrap().is_file()) {
            std::fs::copy(file.path(), other.dir().join(file.file_name())).unwrap();
        }
    }

    pub fn process(&self) -> &Process {
        self.server.as_ref().unwrap()
    }

    pub fn tcp_address(&self) -> SocketAddr {
        self.address.expect("only a site below `over_tcp` listens")
    }

    /// Its channel, mapped, whatever its other clients use.
    pub fn mapped_channel(&self) -> Channel {
        ringbus::connect(self.dir()).unwrap().channel("main").unwrap()
    }

    /// What its clients connect to: an address, or the realm's directory.
    pub fn target(&self) -> PathBuf {
        self.address.map_or(self.dir(), |address| address.to_string().into())
    }

    pub fn realm(&self) -> Realm {
        ringbus::connect(self.target()).unwrap()
    }

    pub fn channel(&self) -> Channel {
        self.realm().channel("main").unwrap()
    }

    pub fn publisher(&self) -> Publisher {
        self.channel().publisher().unwrap()
    }

    /// A reader of all types.
    pub fn reader(&self, start: Start) -> Reader {
        self.channel().reader(Selection::all(), start).unwrap()
    }

    /// All that a new reader gets from `start` on.
    pub fn read(&self, start: Start) -> Vec<Seen> {
        drain(&mut self.reader(start))
    }

    pub fn summary(&self) -> RingSummary {
        self.channel().status().unwrap().ring.unwrap()
    }

    /// Runs the calling test again in a process of its own, under `wrapper` if that names a
    /// program. There, [`parent_channel`] tells the test to play its other part.
    pub fn rerun(&self, wrapper: &[&str]) -> Process {
        let mut command = Command::new("env");
        command.args(wrapper).arg(std::env::current_exe().unwrap());
        command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]);
        command.env(PARENT_REALM, self.target()).current_dir(&self.scratch);
        Process::spawn(command.stdout(std::process::Stdio::null()))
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

/// The usual soft limit on open files is only 1,024.
pub fn raise_descriptor_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
}

/// An address that no other test uses, so that a port stays free while its server is down.
pub fn own_loopback_address() -> SocketAddr {
    ([127, fastrand::u8(1..255), fastrand::u8(..), fastrand::u8(..)], 0).into()
}

const PARENT_REALM: &str = "RINGBUS_TEST_PARENT_REALM";

/// In a process that [`Site::rerun`] started, that site's channel.
pub fn parent_channel() -> Option<Channel> {
    std::env::var_os(PARENT_REALM)
        .map(|dir| ringbus::connect(dir).unwrap().channel("main").unwrap())
}

/// Checks that a call failed with this kind, and with all these words in its message.
#[track_caller]
pub fn assert_refused<T>(result: ringbus::Result<T>, kind: ErrorKind, words: &[&str]) {
    let error = result.err().expect("the call should have been refused");
    assert_eq!(error.kind(), kind, "{error}");
    assert_says(&error.to_string(), words);
}

#[track_caller]
pub fn assert_says(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in: {text}");
    }
}

/// The payload of the numbered message `seq`. A ring of 64 KiB holds 512 such messages at most.
pub fn numbered_payload(seq: u64) -> Vec<u8> {
    format!("message {seq:032}").into()
}

/// Sends messages that tell their own numbers, and checks that they get those numbers.
#[track_caller]
pub fn send_numbered(publisher: &mut Publisher, seqs: RangeInclusive<u64>) -> ringbus::Bookmark {
    let mut last = None;
    for seq in seqs {
        let bookmark = last.insert(publisher.send("numbered", &numbered_payload(seq)).unwrap());
        assert_eq!(bookmark.seq().get(), seq);
    }
    last.unwrap()
}

/// What a reader gets of [`send_numbered`].
pub fn numbered(seqs: RangeInclusive<u64>) -> Vec<Seen> {
    seqs.map(|seq| Seen::Message(seq, "numbered".into(), numbered_payload(seq))).collect()
}

/// A gap from `first` up to the numbered messages `then`, and those messages.
pub fn gap_then(first: u64, reason: GapReason, then: RangeInclusive<u64>) -> Vec<Seen> {
    let gap = Gap { first: Seq::new(first), last: Seq::new(then.start() - 1), reason };
    [vec![Seen::Gap(gap)], numbered(then)].concat()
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
        Self::of(reader.next(wait).unwrap())
    }

    pub fn of(event: Event<'_>) -> Option<Self> {
        match event {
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

/// The reader's next `count` events, however long they take.
#[track_caller]
pub fn take(reader: &mut Reader, count: usize) -> Vec<Seen> {
    Vec::from_iter((0..count).map(|_| Seen::next(reader, PATIENCE).expect("nothing came")))
}

/// All that a reader has until it has caught up.
pub fn drain(reader: &mut Reader) -> Vec<Seen> {
    std::iter::from_fn(|| Seen::next(reader, Wait::No)).collect()
}
