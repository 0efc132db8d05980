//! Real processes on a real file, killed or frozen at each step of the protocol.
//!
//! A child is the same test in a new process, told its part by an environment variable.

use std::cell::Cell;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::sync::atomic::Ordering::Relaxed;
use std::{env, io, thread};

use nix::sys::signal::Signal::{self, SIGCONT, SIGKILL, SIGSTOP};
use nix::sys::signal::{kill, raise};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::kit::*;
use super::machine::{frozen_in_body, watched};
use crate::message::{Seq, Start};
use crate::ring::checkpoint::Incarnation;
use crate::ring::layout::{self, LINE, SLOTS_USED, Slot};
use crate::ring::recover::Recovery;
use crate::ring::{Access, Blocked, Mapping, Memory, Ring};

const CAPACITY: u64 = 32 * LINE;
const PART: &str = "RINGBUS_TEST_PART";
/// What fills the messages of a child, and of the publisher that it fences.
const CHILD: u8 = 0xc1;
const FENCED: u8 = 0xfe;

#[derive(Serialize, Deserialize)]
enum Part {
    /// Starts the ring, stops itself to say so, and when continued serves until it is killed.
    Server,
    /// Appends a frame of so many lines, and raises the signal before that step, or else midway
    /// through the body.
    Publisher { lines: u64, signal: i32, step: Option<u32> },
}

fn open(path: &Path) -> Ring {
    let file = File::options().read(true).write(true).open(path).unwrap();
    Ring { memory: Mapping::new(file, Access::Write).unwrap(), header: header(CAPACITY, 0) }
}

fn start(ring: &Ring) -> Recovery {
    ring.start(Incarnation::of(ring.memory.file()).unwrap(), crate::Seq::default()).unwrap()
}

fn play(path: &Path, part: Part) {
    let ring = open(path);
    let Part::Publisher { lines, signal, step } = part else {
        start(&ring);
        raise(SIGSTOP).unwrap();
        io::stdin().read_to_end(&mut Vec::new()).unwrap();
        return;
    };
    let Writer { ring, mut appender } = Writer::new(ring);
    let (steps, strike) = (Cell::new(0), || raise(Signal::try_from(signal).unwrap()).unwrap());
    let ring = match step {
        None => frozen_in_body(&ring, strike),
        Some(step) => watched(&ring, move |_| {
            if steps.replace(steps.get() + 1) == step {
                strike();
            }
        }),
    };
    append(&mut appender, &ring, filling(lines, CHILD), 1).unwrap();
}

/// A child process, which is killed when this is dropped.
struct Child(process::Child);

impl Child {
    fn spawn(path: &Path, part: Part) -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", "--nocapture", thread::current().name().unwrap()]);
        command.env(PART, serde_json::to_string(&(path, part)).unwrap());
        Self(command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap())
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.0.id() as i32)
    }

    /// Waits until it is stopped or gone, and says whether a signal did that.
    fn is_struck(&self) -> bool {
        let flags = WaitPidFlag::WEXITED | WaitPidFlag::WSTOPPED | WaitPidFlag::WNOWAIT;
        match waitid(Id::Pid(self.pid()), flags).unwrap() {
            WaitStatus::Exited(_, 0) => false,
            WaitStatus::Stopped(_, SIGSTOP) | WaitStatus::Signaled(_, SIGKILL, _) => true,
            other => panic!("the child failed: {other:?}"),
        }
    }

    fn thaw(&self) {
        kill(self.pid(), SIGCONT).unwrap();
    }

    fn finish(&mut self) {
        self.thaw();
        assert!(self.0.wait().unwrap().success());
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// A ring with a server, a healthy publisher, and a reader that keeps up.
struct Stage {
    file: NamedTempFile,
    server: Option<Child>,
    writer: Writer<Mapping>,
    reading: Reading,
    ledger: Ledger,
    seen: Vec<Seen>,
}

impl Stage {
    /// In a child, this plays its part and does not return.
    fn new() -> Self {
        if let Ok(part) = env::var(PART) {
            let (path, part): (PathBuf, Part) = serde_json::from_str(&part).unwrap();
            play(&path, part);
            process::exit(0);
        }
        let file = NamedTempFile::new().unwrap();
        file.as_file().set_len(layout::file_bytes(CAPACITY)).unwrap();
        open(file.path()).format().unwrap();
        let server = Child::spawn(file.path(), Part::Server);
        assert!(server.is_struck());
        server.thaw();
        let writer = Writer::new(open(file.path()));
        let reading = Reading::new(&writer.ring, Start::Oldest);
        let (ledger, seen) = Default::default();
        Self { file, server: Some(server), writer, reading, ledger, seen }
    }

    fn publisher(&self, lines: u64, signal: Signal, step: Option<u32>) -> Child {
        Child::spawn(self.file.path(), Part::Publisher { lines, signal: signal as i32, step })
    }

    fn read(&mut self) {
        self.seen.extend(self.reading.drain(&self.writer.ring));
    }

    /// Its payloads are zeros, which a late swap would take for the state word that it expects.
    fn send(&mut self, lines: u64) {
        self.ledger.send(&mut self.writer, filling(lines, 0));
        self.read();
    }

    fn lap(&mut self, laps: u64) {
        let until = end(&self.writer.ring) + laps * CAPACITY;
        while end(&self.writer.ring) < until {
            self.send(3);
        }
    }

    fn go_to_line(&mut self, line: u64) {
        while end(&self.writer.ring).0 % CAPACITY != line * LINE {
            self.send(1);
        }
    }

    /// Checks that the reader has missed nothing and that all that is held is intact. Returns how
    /// many messages have come from children since the last call.
    fn settle(&mut self, lines: u64) -> usize {
        self.read();
        let seen = std::mem::take(&mut self.seen);
        assert_eq!(gaps(&seen), []);
        let mut unconfirmed = messages(&seen);
        unconfirmed.retain(|message| !self.ledger.messages.contains_key(&message.seq));
        for &message in &unconfirmed {
            assert!(message.content == filling(lines, CHILD)[0], "a partial message: {message:?}");
            self.ledger.messages.insert(message.seq, message.clone());
        }
        let ring = &self.writer.ring;
        let first = messages(&seen).first().map_or(Seq::FIRST, |message| message.seq);
        assert_eq!(self.ledger.check(first, &seen), ring.next_seq().unwrap());
        let held = self.ledger.audit(ring);
        let intact = messages(&held);
        assert!(self.ledger.held(ring.floor()).iter().all(|message| intact.contains(message)));
        unconfirmed.len()
    }

    fn marks_below_the_end(&self) -> usize {
        let ring = &self.writer.ring;
        let slots = (0..ring.memory.load(SLOTS_USED, Relaxed)).map(Slot);
        slots.filter(|slot| ring.memory.load(slot.mark_position(), Relaxed) < end(ring).0).count()
    }
}

/// Strikes a publisher before each step of an append that begins at this line of the ring, and
/// has the others go round three times.
fn at_every_step(line: u64, behind_a_stalled_claim: bool) {
    let mut stage = Stage::new();
    let mut stalled = Writer::new(open(stage.file.path()));
    for _with_and_without_the_server in 0..2 {
        for signal in [SIGKILL, SIGSTOP] {
            let mut outcomes = Vec::new();
            let mut struck = true;
            while struck {
                stage.go_to_line(line);
                let mut child = None;
                let mut strike = || {
                    let spawned = stage.publisher(4, signal, Some(outcomes.len() as u32));
                    struck = child.insert(spawned).is_struck();
                };
                if behind_a_stalled_claim {
                    let ring = frozen_in_body(&stalled.ring, strike);
                    let receipt = append(&mut stalled.appender, &ring, filling(2, FENCED), 1);
                    drop(ring);
                    stage.ledger.record(&receipt.unwrap());
                } else {
                    strike();
                }
                stage.read();
                stage.lap(3);
                if signal == SIGSTOP {
                    child.unwrap().finish();
                }
                outcomes.push(stage.settle(4));
                assert_eq!(stage.marks_below_the_end(), 0);
            }
            // A killed publisher's message is stored from its commit on, and a frozen one's always.
            assert!(outcomes.len() > 30 && outcomes.is_sorted(), "{outcomes:?}");
            assert_eq!((outcomes[0], outcomes.pop()), (usize::from(signal == SIGSTOP), Some(1)));
        }
        stage.server = None;
    }
    assert_eq!(start(&open(stage.file.path())), Recovery::Resumed);
    stage.lap(1);
    assert_eq!(stage.settle(4), 0);
}

#[test]
fn a_publisher_may_die_or_freeze_at_every_step_of_an_append() {
    at_every_step(4, false);
}

#[test]
fn a_publisher_may_die_or_freeze_at_every_step_of_a_jump() {
    at_every_step(CAPACITY / LINE - 2, false);
}

#[test]
fn a_publisher_may_die_or_freeze_at_every_step_of_a_fence() {
    at_every_step(4, true);
}

#[test]
fn without_room_between_frozen_publishers_an_append_fails_and_expires_nothing() {
    let mut stage = Stage::new();
    let mut frozen = [0, 8, 16, 24].map(|line| {
        stage.go_to_line(line);
        let child = stage.publisher(4, SIGSTOP, None);
        assert!(child.is_struck());
        child
    });
    stage.send(4);
    let held = stage.ledger.audit(&stage.writer.ring);
    assert_eq!(stage.writer.try_send(filling(5, 1)).unwrap_err(), Blocked::NoRoom);
    assert_eq!(stage.ledger.audit(&stage.writer.ring), held);
    stage.lap(2);
    for child in &mut frozen {
        child.finish();
        stage.read();
    }
    stage.send(5);
    assert_eq!(stage.settle(4), frozen.len());
}

#[test]
fn the_heir_to_a_dead_publishers_slot_leaves_no_gap() {
    let mut stage = Stage::new();
    assert!(stage.publisher(4, SIGKILL, None).is_struck());
    stage.writer = Writer::new(open(stage.file.path()));
    stage.send(1);
    assert_eq!((stage.settle(4), stage.ledger.messages.len()), (0, 1));
}
