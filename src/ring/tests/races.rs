//! The protocol under loom, which tries the interleavings and the stale loads of weak memory.
//!
//! The ring has four lines, so that a few appends make a lap.

use std::collections::HashMap;
use std::io;
use std::rc::Rc;
use std::sync::atomic::Ordering::{self, Relaxed, SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use loom::sync::atomic::{self, AtomicU64};
use loom::thread::{self, JoinHandle};

use super::kit::*;
use super::machine::{Machine, frozen_in_body};
use crate::message::{Frame, GapReason, Seq, Start};
use crate::ring::checkpoint::Incarnation;
use crate::ring::layout::{self, CURSOR, DATA, KNOCK, LINE, PAGE, SYNCED_UNTIL, SYNCING, Slot};
use crate::ring::stored::Probe;
use crate::ring::{Appender, Blocked, Memory, Position, Ring, Status};

const CAPACITY: u64 = 4 * LINE;
const PUBLISHERS: u64 = 2;
/// A value that no word takes.
const NEVER: u64 = 0x0123_4567_89ab_cdef;

/// Loom's atomics for the words that are shared. Checkpoints are plain bytes, and nobody dies.
struct Weak {
    words: HashMap<u64, AtomicU64>,
    checkpoint: Mutex<Vec<u8>>,
    /// The rest of the checkpoint, which no race changes.
    epochs: Vec<u8>,
    notes: Mutex<Notes>,
    loads: Loads,
}

#[derive(Clone, Copy)]
enum Loads {
    /// A load may return any older value that its ordering allows.
    Stale,
    /// A load returns the newest value, which leaves time to explore longer races.
    Fresh,
}

/// A note's first seven words act as one, whose atomic holds an index into `versions`. A note can
/// still be stale, or torn from its check word, but loom is spared the other 252 ways to tear it.
#[derive(Default)]
struct Notes {
    versions: Vec<[u64; 7]>,
    /// The words that are being loaded or stored, in order and with no switch of thread between.
    current: [u64; 7],
}

/// The note that this offset lies in, and which of its first seven words it is.
fn in_note(offset: u64) -> Option<(u64, usize)> {
    let (line, word) = (offset / LINE * LINE, (offset % LINE / 8) as usize);
    let is_note = (0..=PUBLISHERS).any(|slot| [0, 1].map(|n| Slot(slot).note(n)).contains(&line));
    (is_note && word < 7).then_some((line, word))
}

impl Weak {
    fn load_word(&self, offset: u64, order: Ordering) -> u64 {
        let word = &self.words[&offset];
        match self.loads {
            Loads::Stale => word.load(order),
            // A swap that fails reads the newest value.
            Loads::Fresh => word.compare_exchange(NEVER, NEVER, SeqCst, SeqCst).unwrap_err(),
        }
    }
}

impl Memory for Weak {
    fn len(&self) -> u64 {
        layout::file_bytes(CAPACITY)
    }

    fn load(&self, offset: u64, order: Ordering) -> u64 {
        // A knock changes only who waits, and loom tries every order anyway. The frontier's
        // copy is moved and read just as the frontier is, and would only multiply the cases.
        if offset == KNOCK || offset == layout::FRONTIER_COPY {
            return 0;
        }
        let Some((note, word)) = in_note(offset) else { return self.load_word(offset, order) };
        let version = (word == 0).then(|| self.load_word(note, order));
        let mut notes = self.notes.lock().unwrap();
        if let Some(version) = version {
            notes.current = notes.versions[version as usize];
        }
        notes.current[word]
    }

    fn store(&self, offset: u64, value: u64, order: Ordering) {
        if offset == KNOCK || offset == layout::FRONTIER_COPY {
            return;
        }
        let Some((note, word)) = in_note(offset) else {
            return self.words[&offset].store(value, order);
        };
        let mut notes = self.notes.lock().unwrap();
        notes.current[word] = value;
        if word == 6 {
            let (version, words) = (notes.versions.len() as u64, notes.current);
            notes.versions.push(words);
            drop(notes);
            self.words[&note].store(version, order);
        }
    }

    fn swap_if(&self, offset: u64, expected: u64, new: u64) -> bool {
        self.words[&offset].compare_exchange(expected, new, SeqCst, Relaxed).is_ok()
    }

    fn read(&self, offset: u64, into: &mut [u8]) {
        if into.len() as u64 == PAGE {
            return into.copy_from_slice(&self.checkpoint.lock().unwrap());
        }
        if layout::epochs(CAPACITY).contains(&offset) {
            return into.copy_from_slice(&self.epochs[..into.len()]);
        }
        for (chunk, offset) in into.chunks_mut(8).zip((offset..).step_by(8)) {
            chunk.copy_from_slice(&self.load(offset, Relaxed).to_le_bytes()[..chunk.len()]);
        }
    }

    fn write(&self, offset: u64, bytes: &[u8]) {
        if bytes.len() as u64 == PAGE {
            return self.checkpoint.lock().unwrap().copy_from_slice(bytes);
        }
        if layout::epochs(CAPACITY).contains(&offset) {
            return assert!(self.epochs.starts_with(bytes));
        }
        for (chunk, offset) in bytes.chunks(8).zip((offset..).step_by(8)) {
            self.store(offset, u64::from_le_bytes(chunk.try_into().unwrap()), Relaxed);
        }
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }

    fn try_lock(&self, _: u64) -> io::Result<bool> {
        Ok(false)
    }

    fn unlock(&self, _: u64) {}

    fn fence(&self, order: Ordering) {
        atomic::fence(order);
    }

    fn wait_while(&self, _: Duration, _: impl Fn() -> bool) {}
}

/// One run of a race, on a ring whose first line holds a message.
struct Race {
    ring: Arc<Ring<Weak>>,
    appenders: Vec<Appender>,
    ledger: Ledger,
    publishers: Vec<JoinHandle<Vec<Receipt>>>,
}

impl Race {
    fn new(machine: &Rc<Machine>, loads: Loads) -> Self {
        let mut writers = [(); PUBLISHERS as usize].map(|()| Writer::new(machine.open()));
        let mut ledger = Ledger::default();
        ledger.send(&mut writers[0], filling(1, 1));
        let load = |offset| writers[0].ring.memory.load(offset, Relaxed);
        let control = (CURSOR..=SYNCED_UNTIL).step_by(2 * LINE as usize).chain([SYNCING]);
        let data = (DATA..DATA + CAPACITY).step_by(8);
        let mut words: Vec<_> = control.chain(data).map(|offset| (offset, load(offset))).collect();
        let mut notes = Notes::default();
        for slot in (0..=PUBLISHERS).map(Slot) {
            words.extend([slot.mark_position(), slot.mark_length()].map(|at| (at, load(at))));
            for note in [slot.note(0), slot.note(1)] {
                words.extend([(note, notes.versions.len() as u64), (note + 56, load(note + 56))]);
                notes.versions.push(std::array::from_fn(|word| load(note + 8 * word as u64)));
            }
        }
        let memory = Weak {
            words: words.into_iter().map(|(offset, word)| (offset, AtomicU64::new(word))).collect(),
            notes: notes.into(),
            loads,
            checkpoint: machine.live.borrow()[PAGE as usize..][..PAGE as usize].to_vec().into(),
            epochs: machine.live.borrow()[layout::epochs(CAPACITY)[0] as usize..DATA as usize]
                .to_vec(),
        };
        Self {
            ring: Arc::new(Ring { memory, header: machine.header }),
            appenders: writers.map(|writer| writer.appender).into(),
            ledger,
            publishers: Vec::new(),
        }
    }

    /// Starts a publisher of frames with so many lines, filled with one byte.
    fn publish(&mut self, frames: &'static [u64], byte: u8) {
        let (ring, mut appender) = (self.ring.clone(), self.appenders.pop().unwrap());
        self.publishers.push(spawn(move || {
            let send = |&lines| match append(&mut appender, &ring, filling(lines, byte), 2) {
                Ok(receipt) => Some(receipt),
                Err(Blocked::Closed(Status::Sealed) | Blocked::NoRoom) => None,
                Err(blocked) => panic!("{blocked:?}"),
            };
            frames.iter().filter_map(send).collect()
        }));
    }

    /// Waits for the publishers, and checks that the ring holds just what they were told.
    fn finish(&mut self) {
        for publisher in self.publishers.drain(..) {
            publisher.join().unwrap().iter().for_each(|receipt| self.ledger.record(receipt));
        }
        let seen = self.ledger.audit(&self.ring);
        self.check_reasons(&seen);
        assert_eq!(self.ring.next_seq().unwrap(), Seq::FIRST + self.ledger.messages.len() as u64);
        let floor = self.ring.floor().0;
        let held = (floor..end(&self.ring).0).step_by(LINE as usize).map(Position);
        let committed = |&at: &_| self.ring.state(self.ring.offset(at)) == self.ring.committed(at);
        assert_eq!(held.filter(committed).count(), messages(&seen).len());
    }

    fn check_reasons(&self, seen: &[Seen]) {
        assert!(gaps(seen).iter().all(|gap| gap.reason == GapReason::Overwritten), "{seen:?}");
    }
}

fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    thread::Builder::new().stack_size(1 << 15).spawn(work).unwrap()
}

fn explore(loads: Loads, preemptions: usize, scenario: fn(Race)) {
    let machine = Machine::new(header(CAPACITY, 0));
    drop(machine.serve());
    let (header, started) = (machine.header, Arc::new(machine.live.take()));
    let mut builder = loom::model::Builder::new();
    (builder.preemption_bound, builder.max_branches) = (Some(preemptions), 10_000);
    builder.check(move || {
        let started = started.clone();
        let run = move || scenario(Race::new(&Machine::boot(header, started.to_vec(), 1), loads));
        spawn(run).join().unwrap();
    });
}

#[test]
fn racing_publishers_each_store_their_message_once() {
    explore(Loads::Stale, 2, |mut race| {
        race.publish(&[1], 2);
        race.publish(&[1], 3);
        race.finish();
        assert_eq!(race.ledger.messages.len(), 3);
    });
}

#[test]
fn a_publisher_that_thaws_a_lap_later_damages_nothing() {
    explore(Loads::Fresh, 2, |mut race| {
        race.publish(&[1, 2, 2], 0);
        race.publish(&[2, 1, 2], 3);
        race.finish();
    });
}

/// The zeros repeat the old state word, and come to lie where the fencer would swap it.
#[test]
fn a_fencer_that_thaws_a_lap_later_damages_nothing() {
    explore(Loads::Stale, 1, |mut race| {
        let (ring, mut appender) = (race.ring.clone(), race.appenders.pop().unwrap());
        let ring = frozen_in_body(&ring, || {
            race.publish(&[1], 3);
            thread::yield_now();
        });
        let receipts = [3, 4].map(|lines| append(&mut appender, &ring, filling(lines, 0), 2));
        drop(ring);
        receipts.iter().flatten().for_each(|receipt| race.ledger.record(receipt));
        race.finish();
    });
}

#[test]
fn a_reader_that_is_lapped_while_it_copies_gets_the_message_or_an_overwritten_gap() {
    explore(Loads::Stale, 2, |mut race| {
        let mut reading = Reading::new(&race.ring, Start::Oldest);
        race.publish(&[3, 1], 2);
        let mut seen = reading.drain(&race.ring);
        race.finish();
        seen.extend(reading.drain(&race.ring));
        assert_eq!(race.ledger.check(Seq::FIRST, &seen), Seq::new(4));
        race.check_reasons(&seen);
    });
}

#[test]
fn a_frame_that_is_being_overwritten_is_never_taken_for_damaged() {
    explore(Loads::Stale, 2, |mut race| {
        race.publish(&[3, 1], 2);
        assert_ne!(race.ring.probe(Position(0), &mut Frame::default()), Probe::Damaged);
        race.finish();
    });
}

#[test]
fn a_note_that_is_being_rewritten_is_never_taken_for_damaged() {
    explore(Loads::Stale, 2, |mut race| {
        race.publish(&[1, 1, 1], 2);
        // Loom sees no race in loads that come before all of a publisher's own, so they go second.
        let ring = race.ring.clone();
        let reader = spawn(move || ring.last_claim().is_ok());
        assert!(reader.join().unwrap());
        race.finish();
    });
}

#[test]
fn a_seal_counts_exactly_the_appends_that_are_confirmed() {
    explore(Loads::Stale, 3, |mut race| {
        race.publish(&[1, 1], 2);
        race.ring.seal(Incarnation::default()).unwrap();
        race.finish();
        let sealed = race.ring.checkpoint().unwrap().sealed.unwrap();
        assert_eq!(
            (sealed.next_seq, sealed.position),
            (race.ring.next_seq().unwrap(), end(&race.ring))
        );
    });
}
