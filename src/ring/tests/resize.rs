//! Resizes among publishers that lap the copy or freeze, and with damage and power cuts.

use std::cell::RefCell;
use std::rc::Rc;

use fastrand::Rng;

use super::kit::*;
use super::machine::{Handle, Machine, Op, frozen_in_body, watched};
use crate::message::{GapReason, Start};
use crate::ring::layout::{DATA, LINE};
use crate::ring::recover::Recovery;
use crate::ring::{Appender, Blocked, Excess, Header, Memory, Ring, Status, Transfer};
use crate::{ErrorKind, Result, Seq};

const CAPACITY: u64 = 8192;

fn staged(capacity: u64) -> Rc<Machine> {
    Machine::new(header(capacity, 99))
}

fn resize(old: &Ring<Handle>, to: &Rc<Machine>, excess: Excess) -> Result<(Ring<Handle>, u64)> {
    Transfer::begin(old, to.open(), excess)?.finish(to.incarnation)
}

/// The file after a power cut, under the header that the resize gave it.
fn rebooted(machine: &Machine, header: Header) -> Ring<Handle> {
    let bytes = machine.reboot().disk.borrow().bytes.clone();
    Machine::boot(header, bytes, 77).serve()
}

fn held<M: Memory>(ring: &Ring<M>) -> Vec<Seen> {
    Reading::new(ring, Start::Oldest).drain(ring)
}

#[test]
fn whatever_publishers_do_meanwhile_all_is_kept_or_counted_or_the_resize_is_refused() {
    for_seeds(300, |rng| {
        let machine = Machine::new(header(CAPACITY, rng.u64(..)));
        let (old, mut writer) = (machine.serve(), Writer::new(machine.open()));
        let mut ledger = Ledger::default();
        ledger.fill(&mut writer, rng.u64(..2 * CAPACITY), rng);
        let (to, excess) =
            (staged(rng.u64(8..200) * LINE), rng.choice([Excess::Refuse, Excess::DropOldest]));
        let (excess, rarity, bursts) = (excess.unwrap(), rng.u32(20..2000), rng.u32(..5));

        let meanwhile = RefCell::new((&mut ledger, &mut writer, rng.fork(), bursts));
        let publish = |op| {
            let (ledger, writer, rng, bursts) = &mut *meanwhile.borrow_mut();
            if op != Op::Read
                && *bursts > 0
                && rng.u32(..rarity) == 0
                && old.status() == Status::Open
            {
                *bursts -= 1;
                let bytes = rng.choice([LINE, CAPACITY / 4, 2 * CAPACITY]).unwrap();
                ledger.fill(writer, bytes, rng);
            }
        };
        let (unnamed, busy) = (to.open(), watched(&old, publish));
        let resized = Transfer::begin(&busy, watched(&unnamed, publish), excess)
            .and_then(|transfer| transfer.finish(to.incarnation))
            .map(|(new, dropped)| (new.header, dropped));
        drop(busy);
        let (header, dropped) = match resized {
            Err(error) => {
                return assert_eq!((error.kind(), excess), (ErrorKind::WouldDrop, Excess::Refuse));
            }
            Ok(resized) => resized,
        };
        let new = Ring { header, ..unnamed };
        let (before, after) = (held(&old), held(&new));
        assert!(dropped == 0 || excess == Excess::DropOldest);
        assert!(after.ends_with(&before[dropped as usize..]));
        assert!(dropped == 0 || after.len() + dropped as usize == before.len());
        assert!(gaps(&ledger.audit(&new)).iter().all(|gap| gap.reason == GapReason::Overwritten));
        assert_eq!(new.next_seq(), old.next_seq());
    });
}

#[test]
fn a_power_cut_leaves_all_that_was_synced_in_whichever_file_has_the_name() {
    for_seeds(100, |rng: &mut Rng| {
        let machine = Machine::new(header(CAPACITY, rng.u64(..)));
        let (old, mut writer) = (machine.serve(), Writer::new(machine.open()));
        let mut ledger = Ledger::default();
        ledger.fill(&mut writer, rng.u64(LINE..CAPACITY / 2), rng);
        old.sync().unwrap();
        let (synced, to) = (held(&old), staged(2 * CAPACITY));
        let transfer = Transfer::begin(&old, to.open(), Excess::Refuse).unwrap();
        ledger.fill(&mut writer, rng.u64(..CAPACITY / 4), rng);
        machine.disk.borrow_mut().power = rng.u64(1..4);
        let (new, _) = transfer.finish(to.incarnation).unwrap();

        // The name changes only after `finish`, so before that the new file does not count.
        let (before, after) = (machine.reboot().serve(), rebooted(&to, new.header));
        assert!(ledger.audit(&before).starts_with(&synced));
        assert!(ledger.audit(&after).starts_with(&held(&old)));
        for ring in [before, after] {
            assert_eq!(ring.status(), Status::Open);
            assert!(ring.next_seq().unwrap() >= old.checkpoint().unwrap().ceiling);
        }
    });
}

#[test]
fn a_server_that_dies_around_the_rename_leaves_a_ring_that_resumes() {
    let (machine, to) = (Machine::new(header(CAPACITY, 0)), staged(2 * CAPACITY));
    let (old, mut writer) = (machine.serve(), Writer::new(machine.open()));
    writer.send(filling(1, 1));
    drop((resize(&old, &to, Excess::Refuse).unwrap(), old));
    assert_eq!(writer.try_send(filling(1, 2)).unwrap_err(), Blocked::Closed(Status::Moved));
    for machine in [&machine, &to] {
        assert_eq!(machine.open().start(machine.incarnation, Seq::FIRST), Ok(Recovery::Resumed));
    }
    assert_eq!(writer.send(filling(1, 2)).bookmark.seq.get(), 2);
    assert_eq!(Writer::new(to.open()).send(filling(1, 2)).bookmark.seq.get(), 2);
}

#[test]
fn damage_and_leaps_stay_gaps_with_their_reasons() {
    let mut machine = Machine::new(header(CAPACITY, 0));
    for _ in 0..2 {
        let (ring, mut writer) = (machine.serve(), Writer::new(machine.open()));
        (0..5).for_each(|byte| drop(writer.send(filling(1, byte))));
        ring.sync().unwrap();
        machine = machine.reboot();
    }
    let (old, mut writer) = (machine.serve(), Writer::new(machine.open()));
    (0..2).for_each(|byte| drop(writer.send(filling(1, byte))));
    for line in [0, 2, 11] {
        machine.zero(DATA + line * LINE + 8..DATA + line * LINE + 16);
    }
    let (new, dropped) = resize(&old, &staged(CAPACITY / 2), Excess::Refuse).unwrap();
    assert_eq!((gaps(&history(&old)).len(), dropped), (5, 0));
    assert_eq!((history(&new), held(&new)), (history(&old), held(&old)));
}

#[test]
fn a_publisher_frozen_in_the_old_file_stores_nothing_there() {
    let (machine, to) = (Machine::new(header(CAPACITY, 0)), staged(2 * CAPACITY));
    let (old, publisher) = (machine.serve(), machine.open());
    Writer::new(machine.open()).send(filling(1, 1));
    let frozen = frozen_in_body(&publisher, || drop(resize(&old, &to, Excess::Refuse).unwrap()));
    let outcome = append(&mut Appender::attach(&frozen).unwrap(), &frozen, filling(3, 2), 1);
    assert_eq!(outcome.unwrap_err(), Blocked::Closed(Status::Moved));
    assert_eq!((history(&to.serve()), history(&old).len()), (history(&old), 1));
}
