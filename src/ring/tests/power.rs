//! Power cuts, after which the disk holds sectors from any moment since the last sync.

use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;

use super::kit::*;
use super::machine::{Machine, SECTOR};
use crate::ErrorKind;
use crate::message::{GapReason, Seq, Start};
use crate::ring::layout::{DATA, LINE, SYNCING};
use crate::ring::recover::Recovery;
use crate::ring::{Memory, Position};

const CAPACITY: u64 = 8192;

/// What the world outside remembers across power cuts.
#[derive(Default)]
struct Witness {
    ledger: Ledger,
    /// The messages that are on disk, and that nothing has begun to overwrite.
    safe: Vec<Stored>,
}

impl Witness {
    /// Recovers, publishes and perhaps seals, for as long as the power lasts.
    fn run(&mut self, machine: &Rc<Machine>, rng: &mut Rng) {
        let ring = machine.serve();
        let mut writer = Writer::new(machine.open());
        let mut unsynced = Vec::new();
        for _ in 0..rng.choice([0, 1, 10, 100]).unwrap() {
            if !machine.has_power() {
                return;
            }
            unsynced.extend(self.ledger.send(&mut writer, random_batch(rng)).messages);
            if rng.u32(..20) == 0 {
                ring.sync().unwrap();
                self.note_sync(machine, &mut unsynced);
            }
            let held = |message: &Stored| self.ledger.places[&message.seq].start >= ring.floor();
            self.safe.retain(held);
            unsynced.retain(held);
        }
        if rng.u32(..3) == 0 {
            let left = machine.disk.borrow().power;
            machine.disk.borrow_mut().power = left.min(rng.u64(1..12));
            ring.seal(machine.incarnation).unwrap();
            self.note_sync(machine, &mut unsynced);
        }
    }

    fn note_sync(&mut self, machine: &Machine, unsynced: &mut Vec<Stored>) {
        if machine.has_power() {
            self.safe.append(unsynced);
        }
    }
}

#[test]
fn power_cuts_in_a_row_keep_synced_messages_and_never_reuse_a_number() {
    for_seeds(150, |rng| {
        let mut machine = Machine::new(header(CAPACITY, rng.u64(..)));
        let mut witness = Witness::default();
        for _ in 0..5 {
            // The least of these end during recovery.
            let most = rng.choice([30, 30, 1000, 5000]).unwrap();
            machine.disk.borrow_mut().power = rng.u64(1..most);
            witness.run(&machine, rng);
            machine = machine.reboot();

            // A copy is audited, so that the next cut can meet an unrecovered ring.
            let seen = witness.ledger.audit(&machine.reboot().serve());
            let found = messages(&seen);
            assert!(witness.safe.iter().all(|message| found.contains(&message)));
            let sent = witness.ledger.messages.len() as u64;
            assert!(gaps(&seen).iter().all(|gap| gap.count().is_none_or(|count| count <= sent)));
        }
        let ring = machine.serve();
        witness.ledger.fill(&mut Writer::new(machine.open()), 2 * CAPACITY, rng);
        witness.ledger.audit(&ring);
    });
}

#[test]
fn a_bookmark_on_a_lost_message_resumes_with_a_gap_of_unknown_size() {
    let machine = Machine::new(header(CAPACITY, 0));
    let (ring, mut writer) = (machine.serve(), Writer::new(machine.open()));
    writer.send(filling(1, 1));
    ring.sync().unwrap();
    machine.disk.borrow_mut().power = 0;
    let lost = writer.send(filling(1, 2)).bookmark;

    let machine = machine.reboot();
    let ring = machine.serve();
    let next = Writer::new(machine.open()).send(filling(1, 3));
    let seen = Reading::new(&ring, Start::After(lost)).drain(&ring);
    let [Seen::Gap(gap), Seen::Message(message)] = &seen[..] else { panic!("{seen:?}") };
    assert_eq!((gap.first, gap.reason, gap.count()), (lost.seq + 1, GapReason::PowerCut, None));
    assert_eq!((gap.last + 1, message), (message.seq, &next.messages[0]));
    assert_eq!(ring.summary().unwrap().messages, 2);
    assert_eq!(messages(&Reading::new(&ring, Start::Last(2)).drain(&ring)).len(), 2);
}

#[test]
fn a_frame_in_the_padding_of_an_older_intact_frame_is_found() {
    let machine = Machine::new(header(CAPACITY, 0));
    let (ring, mut writer) = (machine.serve(), Writer::new(machine.open()));
    let (mut ledger, sector_lines) = (Ledger::default(), SECTOR as u64 / LINE);
    // Its last byte lies in the second sector, and is the same as that of the next lap's state.
    let mut older = filling(sector_lines, 1);
    older[0].1.push(ring.committed(Position(CAPACITY + SECTOR as u64)) as u8);
    ledger.send(&mut writer, older);
    while end(&ring).0 < CAPACITY {
        ledger.send(&mut writer, filling(1, 2));
    }
    let first_sector = machine.live.borrow()[DATA as usize..][..SECTOR].to_vec();
    ledger.send(&mut writer, filling(sector_lines, 3));
    let newest = ledger.send(&mut writer, filling(1, 4));
    ring.memory.write(DATA, &first_sector);
    ring.sync().unwrap();

    let machine = machine.reboot();
    let ring = machine.serve();
    assert_eq!(messages(&ledger.audit(&ring)).pop(), newest.messages.last());
}

#[test]
fn two_torn_writes_in_a_row_leave_a_checkpoint() {
    for_seeds(60, |rng| {
        let mut machine = Machine::new(header(CAPACITY, rng.u64(..)));
        let mut checkpoint = machine.open().checkpoint().unwrap();
        // From the 17th on, a new leap lies in another sector than the checksum.
        for n in 1..50 {
            checkpoint.leaps.add(Seq::new(10 * n)..Seq::new(10 * n + 5));
            if n > 20 {
                machine.disk.borrow_mut().power = rng.u64(1..=4);
            }
            machine.open().save_checkpoint(&checkpoint).unwrap();
            if n > 20 {
                machine = machine.reboot();
                assert!(machine.open().checkpoint().is_some());
            }
        }
    });
}

#[test]
fn a_failed_sync_is_latched_for_all_until_the_server_restarts() {
    let machine = Machine::new(header(CAPACITY, 0));
    let (server, publisher) = (machine.serve(), machine.open());
    machine.disk.borrow_mut().refuses_syncs = true;
    let failure = publisher.sync();
    machine.disk.borrow_mut().refuses_syncs = false;
    for outcome in [failure, publisher.sync(), server.sync(), server.seal(machine.incarnation)] {
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::SyncFailed);
    }
    assert_eq!(server.checkpoint().unwrap().sealed, None);
    drop(server);
    assert_eq!(
        machine.open().start(machine.incarnation, crate::Seq::default()),
        Ok(Recovery::Resumed)
    );
    assert_eq!(publisher.sync(), Ok(()));
}

#[test]
fn what_a_sync_left_out_is_written_again_although_its_process_died_before_it_knew() {
    for seed in 0..8 {
        let machine = Machine::new(header(CAPACITY, seed));
        let (server, mut writer) = (machine.serve(), Writer::new(machine.open()));
        let sent = writer.send(filling(20, 1)).messages;
        machine.disk.borrow_mut().refuses_syncs = true;
        server.memory.store(SYNCING, 1, Relaxed);
        server.memory.sync().unwrap_err();
        machine.disk.borrow_mut().refuses_syncs = false;
        drop(server);

        machine.serve().sync().unwrap();
        let ring = machine.reboot().serve();
        let seen = Reading::new(&ring, Start::Oldest).drain(&ring);
        assert_eq!(seen[0], Seen::Message(sent[0].clone()));
    }
}
