//! Bringing a ring into service, and what its owner does while it serves.

use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;

use super::kit::*;
use super::machine::{Machine, frozen_in_body};
use crate::ErrorKind;
use crate::message::GapReason;
use crate::ring::layout::{CEILING, CURSOR, DATA, PAGE, checkpoints};
use crate::ring::recover::Recovery::{Reopened, Resumed, Surveyed};
use crate::ring::{Blocked, Memory, Status};

const CAPACITY: u64 = 8192;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mishap {
    Sealed,
    Rebooted,
    ControlDamaged,
    CheckpointsDamaged,
    /// The file is a copy, whose frames were taken later than all that comes before them.
    CopiedWhileGrowing,
}

#[test]
fn each_row_of_the_recovery_table_keeps_every_message() {
    use Mishap::*;
    for (mishaps, recovery) in [
        (&[][..], Resumed),
        (&[Sealed], Resumed),
        (&[Sealed, Rebooted], Reopened),
        (&[Sealed, ControlDamaged], Reopened),
        (&[Sealed, CopiedWhileGrowing], Surveyed),
        (&[Rebooted], Surveyed),
        (&[ControlDamaged], Surveyed),
        (&[CopiedWhileGrowing], Surveyed),
        (&[CheckpointsDamaged], Surveyed),
        (&[Sealed, CheckpointsDamaged], Surveyed),
    ] {
        let (mut machine, rng) = (Machine::new(header(CAPACITY, 0)), &mut Rng::with_seed(0));
        let mut ledger = Ledger::default();
        drop(machine.serve());
        ledger.fill(&mut Writer::new(machine.open()), CAPACITY * 3 / 2, rng);
        machine.open().sync().unwrap();
        for mishap in mishaps {
            match mishap {
                Sealed => machine.open().seal(machine.incarnation).unwrap(),
                Rebooted => machine = machine.reboot(),
                ControlDamaged => machine.zero(CURSOR..CURSOR + PAGE),
                CheckpointsDamaged => {
                    checkpoints(CAPACITY).into_iter().for_each(|at| machine.zero(at..at + PAGE));
                }
                CopiedWhileGrowing => {
                    let front = machine.live.borrow()[..DATA as usize].to_vec();
                    drop(machine.serve());
                    ledger.send(&mut Writer::new(machine.open()), filling(1, 1));
                    machine.open().memory.write(0, &front);
                }
            }
        }
        let ring = machine.open();
        assert_eq!(
            ring.start(machine.incarnation, crate::Seq::default()),
            Ok(recovery),
            "{mishaps:?}"
        );
        let seen = ledger.audit(&ring);
        assert_eq!(messages(&seen), ledger.held(ring.floor()), "{mishaps:?}");
        assert!(ring.summary().unwrap().used > CAPACITY * 3 / 4);
        let leapt = gaps(&seen).iter().any(|gap| gap.reason == GapReason::PowerCut);
        assert_eq!(leapt, recovery == Surveyed, "{mishaps:?}");
        ledger.fill(&mut Writer::new(machine.open()), 2 * CAPACITY, rng);
    }
}

#[test]
fn a_ring_has_one_owner() {
    let machine = Machine::new(header(CAPACITY, 0));
    let _first = machine.serve();
    assert_eq!(
        machine.open().start(machine.incarnation, crate::Seq::default()).unwrap_err().kind(),
        ErrorKind::InUse
    );
}

#[test]
fn a_sealed_ring_takes_nothing_until_the_next_start() {
    let machine = Machine::new(header(CAPACITY, 0));
    let (server, mut writer) = (machine.serve(), Writer::new(machine.open()));
    let before = writer.send(filling(1, 1)).bookmark;
    server.seal(machine.incarnation).unwrap();
    assert_eq!(writer.try_send(filling(1, 2)).unwrap_err(), Blocked::Closed(Status::Sealed));
    drop(server);
    let _server = machine.serve();
    assert_eq!(writer.send(filling(1, 2)).bookmark.seq, before.seq + 1);
}

#[test]
fn publishers_stop_at_the_ceiling_until_the_owner_sets_it_right() {
    let machine = Machine::new(header(CAPACITY, 0));
    let (server, mut writer) = (machine.serve(), Writer::new(machine.open()));
    server.memory.store(CEILING, 2, Relaxed);
    writer.send(filling(1, 1));
    assert_eq!(writer.try_send(filling(1, 2)).unwrap_err(), Blocked::Ceiling);
    for wrong in [2, u64::MAX] {
        server.memory.store(CEILING, wrong, Relaxed);
        server.keep_ceiling_ahead(machine.incarnation).unwrap();
        let on_disk = server.checkpoint().unwrap().ceiling;
        assert_eq!(server.memory.load(CEILING, Relaxed), on_disk.get());
        writer.send(filling(1, 2));
    }
}

#[test]
fn a_publisher_that_is_frozen_through_a_survey_damages_nothing() {
    for frames_meanwhile in [0, 3] {
        let machine = Machine::new(header(CAPACITY, 0));
        drop(machine.serve());
        let (mut frozen, mut other) = (Writer::new(machine.open()), Writer::new(machine.open()));
        let mut ledger = Ledger::default();
        ledger.send(&mut other, filling(1, 1));
        let ring = frozen_in_body(&frozen.ring, || {
            machine.zero(CURSOR..CURSOR + 8);
            assert_eq!(
                machine.open().start(machine.incarnation, crate::Seq::default()),
                Ok(Surveyed)
            );
            for _ in 0..frames_meanwhile {
                ledger.send(&mut other, filling(2, 2));
            }
        });
        let thawed = append(&mut frozen.appender, &ring, filling(4, 3), 1).unwrap();
        drop(ring);
        ledger.record(&thawed);
        ledger.send(&mut other, filling(1, 4));
        ledger.send(&mut frozen, filling(1, 5));
        assert_eq!(messages(&ledger.audit(&other.ring)).len(), ledger.messages.len());
    }
}
