//! Flipped and zeroed bytes, anywhere in a ring file.

use std::io::Write;
use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;

use super::kit::*;
use super::machine::{Handle, Machine};
use crate::ErrorKind;
use crate::message::{Batch, Body, Gap, GapReason, Selection, Seq, Shape, Start, Time};
use crate::ring::layout::{self, CURSOR, DATA, FRONTIER, FRONTIER_COPY, LINE, PAGE, Slot};
use crate::ring::{Blocked, Memory, Position, Ring};

const CAPACITY: u64 = 8192;

/// A ring in its first lap or a later one, and where the damage to it lies.
struct Victim {
    machine: Rc<Machine>,
    ledger: Ledger,
    floor: Position,
    harm: Range<u64>,
}

impl Victim {
    fn new(rng: &mut Rng, capacity: u64, sealed: bool) -> Self {
        let machine = Machine::new(header(capacity, rng.u64(..)));
        let (ring, mut ledger) = (machine.serve(), Ledger::default());
        ring.memory.write(0, &ring.header.encode());
        ring.memory.write(layout::file_bytes(capacity) - PAGE, &ring.header.encode());
        ledger.fill(&mut Writer::new(machine.open()), rng.u64(capacity / 4..capacity * 2), rng);
        if sealed {
            ring.seal(machine.incarnation).unwrap();
        }
        ring.sync().unwrap();
        let (floor, harm) = (ring.floor(), harm(&ring, &ledger, rng));
        ring.memory.sync().unwrap();
        Self { machine, ledger, floor, harm }
    }

    /// Checks that all is accounted for, and that each frame that the damage spared is read.
    fn check<M: Memory>(&self, ring: &Ring<M>, seen: &[Seen]) {
        self.ledger.check(Seq::FIRST, seen);
        let found = messages(seen);
        for message in self.ledger.held(self.floor) {
            let place = &self.ledger.places[&message.seq];
            let start = ring.offset(place.start);
            let touched =
                self.harm.start < start + (place.end - place.start) && start < self.harm.end;
            assert!(touched || found.contains(&message), "{:?} cost {message:?}", self.harm);
        }
    }

    /// Starts a server, and checks what it finds and that the ring works for another lap.
    fn restart(&mut self, rng: &mut Rng) {
        let ring = self.machine.serve();
        self.check(&ring, &self.ledger.audit(&ring));
        self.ledger.fill(&mut Writer::new(self.machine.open()), CAPACITY, rng);
        self.ledger.audit(&ring);
    }
}

/// Flips a byte or zeroes a stretch, most often where it matters. Says where.
fn harm(ring: &Ring<Handle>, ledger: &Ledger, rng: &mut Rng) -> Range<u64> {
    let (length, capacity) = (ring.memory.len(), ring.header.capacity);
    let newest = ledger.places.values().next_back().unwrap().start;
    let places = [
        DATA + rng.u64(..capacity / 8) * 8,
        DATA + rng.u64(..capacity / LINE) * LINE,
        ring.offset(newest),
        layout::headers(length)[rng.usize(..2)],
        layout::checkpoints(capacity)[rng.usize(..2)] + rng.u64(..12) * 8,
        CURSOR,
        CURSOR + rng.u64(..6) * 2 * LINE,
        Slot(rng.u64(..2)).mark_position() + rng.u64(..24) * 8,
    ];
    let start = rng.choice(places).unwrap();
    if rng.bool() {
        let flip = u64::from(rng.u8(1..)) << (8 * rng.u32(..8));
        ring.memory.store(start, ring.memory.load(start, Relaxed) ^ flip, Relaxed);
        return start..start + 8;
    }
    let end = length.min(start + rng.choice([8, LINE, 512, PAGE]).unwrap());
    ring.memory.write(start, &vec![0; (end - start) as usize]);
    start..end
}

#[test]
fn damage_to_a_stopped_ring_costs_only_the_frames_that_it_touches() {
    for_seeds(600, |rng| {
        let sealed = rng.bool();
        let mut victim = Victim::new(rng, CAPACITY, sealed);
        if rng.u32(..3) == 0 {
            victim.machine = victim.machine.reboot();
        }
        victim.restart(rng);
    });
}

#[test]
fn damage_to_a_live_ring_is_passed_over_or_refused_until_a_restart() {
    for_seeds(600, |rng| {
        let mut victim = Victim::new(rng, CAPACITY, false);
        let mut writer = Writer::new(victim.machine.open());
        let read = |ring: &Ring<Handle>, start| {
            Reading::selecting(ring, start, Selection::all())?.try_drain(ring)
        };
        let hits_control = victim.harm.start < DATA && victim.harm.end > CURSOR;
        match read(&writer.ring, Start::At(Seq::FIRST)) {
            Ok(seen) => victim.check(&writer.ring, &seen),
            Err(error) => assert!(hits_control && error.kind() == ErrorKind::Damaged, "{error}"),
        }
        for start in [Start::Oldest, Start::Last(5), Start::Since(Time::from_nanos(2))] {
            assert!(read(&writer.ring, start).is_ok() || hits_control);
        }
        assert!(writer.ring.summary().is_ok() || hits_control);
        match writer.try_send(filling(1, 1)) {
            Ok(receipt) => victim.ledger.record(&receipt),
            Err(blocked) => assert!(hits_control && blocked != Blocked::Starved, "{blocked:?}"),
        }
        // That append may have expired a line, and the lookahead beyond it.
        if victim.floor.0 > 0 || writer.ring.floor().0 > 0 {
            victim.floor = victim.floor + LINE + CAPACITY / 64;
        }
        victim.restart(rng);
    });
}

#[test]
fn a_damaged_or_cut_copy_can_be_inspected() {
    const CAPACITY: u64 = 64 << 10;
    for_seeds(40, |rng| {
        let sealed = rng.bool();
        let mut victim = Victim::new(rng, CAPACITY, sealed);
        let mut bytes = victim.machine.live.borrow().clone();
        let cut = victim.harm.start >= DATA && rng.bool();
        if cut {
            victim.harm.end = u64::MAX;
            bytes.truncate(victim.harm.start as usize);
        }
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&bytes).unwrap();
        let ring = Ring::inspect(file).unwrap();
        victim.check(&ring, &history(&ring));
        assert!(!ring.faults().unwrap().is_empty() || !(cut || victim.harm.start == 0));
    });
}

#[test]
fn a_frontier_beyond_all_claims_is_an_error_and_no_gap() {
    let machine = Machine::new(header(CAPACITY, 0));
    drop(machine.serve());
    let mut writer = Writer::new(machine.open());
    let mut reading = Reading::new(&writer.ring, Start::Oldest);
    let sent = writer.send(filling(1, 1)).messages;
    writer.ring.advance_frontier(Position(1 << 40));
    assert_eq!(reading.next(&writer.ring).unwrap_err().kind(), ErrorKind::Damaged);
    assert_eq!(messages(&reading.drain(&machine.serve())), [&sent[0]]);
}

#[test]
fn damage_that_raises_a_word_of_the_frontier_expires_nothing() {
    for (word, mask) in [(FRONTIER, 0), (FRONTIER_COPY, u64::MAX)] {
        let machine = Machine::new(header(CAPACITY, 0));
        let (ring, mut ledger) = (machine.serve(), Ledger::default());
        ledger.fill(&mut Writer::new(machine.open()), 2 * CAPACITY, &mut Rng::with_seed(1));
        let before = Reading::new(&ring, Start::Oldest).drain(&ring);
        ring.memory.update(word, |old| ((old ^ mask) + CAPACITY / 2) ^ mask);
        assert_eq!(Reading::new(&ring, Start::Oldest).drain(&ring), before);
    }
}

#[test]
fn a_zeroed_frontier_does_not_send_readers_through_every_lap() {
    let machine = Machine::new(header(CAPACITY, 0));
    let ring = machine.open();
    let mut checkpoint = ring.checkpoint().unwrap();
    let ending = checkpoint.sealed.as_mut().unwrap();
    (ending.position, ending.frontier) = (Position(1 << 50), Position(1 << 50));
    ring.save_checkpoint(&checkpoint).unwrap();
    let (ring, mut ledger) = (machine.serve(), Ledger::default());
    ledger.send(&mut Writer::new(machine.open()), filling(1, 1));
    machine.zero(FRONTIER..FRONTIER + 8);
    assert_eq!(ledger.audit(&ring), Reading::new(&ring, Start::Oldest).drain(&ring));
    assert_eq!(ring.summary().unwrap().messages, 1);
}

#[test]
fn malformed_records_under_a_valid_checksum_become_a_damaged_gap() {
    let mut batch = Batch::new();
    batch.push("t", b"whole").unwrap();
    let good = batch.body().bytes.to_vec();
    let retyped = |byte| good.iter().map(|&old| if old == b't' { byte } else { old }).collect();
    let untyped = [&5u32.to_le_bytes()[..], b"whole"].concat();
    // Each body claims to hold three messages, of which so many can be read.
    for (bytes, readable) in [
        (good.clone(), 1),
        ([&good[..], &good[..good.len() - 1]].concat(), 1),
        ([&good[..], &good, &[0xff; 9]].concat(), 2),
        (untyped.repeat(3), 0),
        (retyped(0xff), 0),
        (retyped(b'\n'), 0),
    ] {
        let machine = Machine::new(header(CAPACITY, 0));
        let (ring, mut writer) = (machine.serve(), Writer::new(machine.open()));
        let shape = Shape::new(bytes.len() as u32, 3, 0);
        let body = Body { bytes: &bytes, shape, crc: crc32fast::hash(&bytes) };
        writer.appender.append(&writer.ring, body, Time::from_nanos(1)).unwrap();
        let next = writer.send(filling(1, 1)).messages;
        for from in 1..=3 {
            let seen = Reading::new(&ring, Start::At(Seq::new(from))).drain(&ring);
            let first = Seq::new(from.max(readable + 1));
            assert_eq!(gaps(&seen), [Gap { first, last: Seq::new(3), reason: GapReason::Damaged }]);
            assert_eq!(seen.len() as u64, first.get() - from + 2);
            assert_eq!(messages(&seen).pop(), next.last());
        }
    }
}
