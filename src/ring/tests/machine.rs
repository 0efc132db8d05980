//! Stand-ins for a mapped file: a machine whose disk lags its memory, and a memory that is watched.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use fastrand::Rng;

use crate::ring::checkpoint::Incarnation;
use crate::ring::{Header, Memory, Ring, layout};

pub const SECTOR: usize = 512;

/// One ring file during one boot.
pub struct Machine {
    pub header: Header,
    pub incarnation: Incarnation,
    pub live: RefCell<Vec<u8>>,
    pub disk: RefCell<Disk>,
    /// Which handle has the lock on each byte.
    locks: RefCell<BTreeMap<u64, u32>>,
    handles: Cell<u32>,
}

/// Any sector may be written back after any write to it, so the disk mixes all moments since the
/// last sync.
pub struct Disk {
    pub bytes: Vec<u8>,
    dirty: BTreeSet<usize>,
    rng: Rng,
    /// The chance that a dirty sector is written back when it could be.
    eagerness: f64,
    /// How many more writes and syncs there is power for.
    pub power: u64,
    pub refuses_syncs: bool,
}

impl Disk {
    fn write_back(&mut self, live: &[u8], sector: usize, chance: f64) {
        if self.power > 0 && self.rng.f64() < chance && self.dirty.remove(&sector) {
            let bytes = sector * SECTOR..live.len().min((sector + 1) * SECTOR);
            self.bytes[bytes.clone()].copy_from_slice(&live[bytes]);
        }
    }

    fn write_back_all(&mut self, live: &[u8], chance: f64) {
        for sector in self.dirty.clone() {
            self.write_back(live, sector, chance);
        }
    }

    /// Uses up the power for one operation. The last of it writes some sectors and not others.
    fn spend(&mut self, live: &[u8]) {
        if self.power == 1 {
            self.write_back_all(live, self.eagerness);
        }
        self.power = self.power.saturating_sub(1);
    }
}

impl Machine {
    /// A machine with an empty, sealed ring.
    pub fn new(header: Header) -> Rc<Self> {
        let machine = Self::boot(header, vec![0; layout::file_bytes(header.capacity) as usize], 1);
        machine.open().format().unwrap();
        machine
    }

    pub fn boot(header: Header, bytes: Vec<u8>, boot_id: u64) -> Rc<Self> {
        let mut rng = Rng::with_seed(header.secret ^ boot_id);
        let eagerness = rng.choice([0.0, 0.02, 0.3, 0.9]).unwrap();
        Rc::new(Self {
            header,
            incarnation: Incarnation([boot_id, 0, 0, 0]),
            live: RefCell::new(bytes.clone()),
            disk: RefCell::new(Disk {
                bytes,
                dirty: BTreeSet::new(),
                rng,
                eagerness,
                power: u64::MAX,
                refuses_syncs: false,
            }),
            locks: RefCell::default(),
            handles: Cell::new(0),
        })
    }

    /// Cuts the power, unless it has run out already, and boots from what the disk holds.
    pub fn reboot(&self) -> Rc<Self> {
        let mut disk = self.disk.borrow_mut();
        disk.power = disk.power.min(1);
        disk.spend(&self.live.borrow());
        Self::boot(self.header, disk.bytes.clone(), self.incarnation.0[0] + 1)
    }

    /// Without power the code runs on, but nothing that it does or is told counts.
    pub fn has_power(&self) -> bool {
        self.disk.borrow().power > 0
    }

    /// Opens the file as another process would. Dropping the ring is that process's death.
    pub fn open(self: &Rc<Self>) -> Ring<Handle> {
        let id = self.handles.replace(self.handles.get() + 1);
        Ring { memory: Handle { machine: self.clone(), id }, header: self.header }
    }

    /// Starts a server.
    pub fn serve(self: &Rc<Self>) -> Ring<Handle> {
        let ring = self.open();
        ring.start(self.incarnation, crate::Seq::default()).unwrap();
        ring
    }

    pub fn zero(self: &Rc<Self>, bytes: Range<u64>) {
        self.open().memory.write(bytes.start, &vec![0; (bytes.end - bytes.start) as usize]);
    }
}

pub struct Handle {
    machine: Rc<Machine>,
    id: u32,
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.machine.locks.borrow_mut().retain(|_, owner| *owner != self.id);
    }
}

impl Memory for Handle {
    fn len(&self) -> u64 {
        self.machine.live.borrow().len() as u64
    }

    fn load(&self, offset: u64, _: Ordering) -> u64 {
        let mut word = [0; 8];
        self.read(offset, &mut word);
        u64::from_le_bytes(word)
    }

    fn store(&self, offset: u64, value: u64, _: Ordering) {
        self.write(offset, &value.to_le_bytes());
    }

    fn swap_if(&self, offset: u64, expected: u64, new: u64) -> bool {
        let equal = self.load(offset, Ordering::SeqCst) == expected;
        if equal {
            self.store(offset, new, Ordering::SeqCst);
            let page = (offset / layout::PAGE * layout::PAGE) as usize;
            let sectors = page / SECTOR..(page + layout::PAGE as usize) / SECTOR;
            self.machine.disk.borrow_mut().dirty.extend(sectors.filter(|_| new == expected));
        }
        equal
    }

    fn read(&self, offset: u64, into: &mut [u8]) {
        into.copy_from_slice(&self.machine.live.borrow()[offset as usize..][..into.len()]);
    }

    fn write(&self, offset: u64, bytes: &[u8]) {
        let (mut live, mut disk) = (self.machine.live.borrow_mut(), self.machine.disk.borrow_mut());
        let (start, end, eagerness) =
            (offset as usize, offset as usize + bytes.len(), disk.eagerness);
        disk.spend(&live);
        live[start..end].copy_from_slice(bytes);
        for sector in start / SECTOR..end.div_ceil(SECTOR) {
            disk.dirty.insert(sector);
            disk.write_back(&live, sector, eagerness);
        }
    }

    fn sync(&self) -> io::Result<()> {
        let (live, mut disk) = (self.machine.live.borrow(), self.machine.disk.borrow_mut());
        if disk.refuses_syncs {
            // As on Linux, what could not be written counts as clean.
            disk.dirty.clear();
            return Err(io::Error::other("the disk is failing"));
        }
        disk.spend(&live);
        disk.write_back_all(&live, 1.0);
        Ok(())
    }

    fn try_lock(&self, offset: u64) -> io::Result<bool> {
        Ok(*self.machine.locks.borrow_mut().entry(offset).or_insert(self.id) == self.id)
    }

    fn unlock(&self, offset: u64) {
        self.machine.locks.borrow_mut().remove(&offset);
    }

    fn wait_while(&self, _: Duration, _: impl Fn() -> bool) {}
}

/// What a watched memory is about to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Read,
    /// The second half of a copy into the memory.
    FinishWrite,
    Other,
}

/// Calls `before` ahead of each operation, and midway through each copy in.
pub struct Watched<'a, M> {
    inner: &'a M,
    before: Box<dyn Fn(Op) + 'a>,
}

pub fn watched<'a, M>(ring: &'a Ring<M>, before: impl Fn(Op) + 'a) -> Ring<Watched<'a, M>> {
    Ring { memory: Watched { inner: &ring.memory, before: Box::new(before) }, header: ring.header }
}

/// A ring whose user stands still in the middle of its first body, until `meanwhile` has run.
pub fn frozen_in_body<'a, M>(
    ring: &'a Ring<M>,
    meanwhile: impl FnOnce() + 'a,
) -> Ring<Watched<'a, M>> {
    let meanwhile = Cell::new(Some(meanwhile));
    watched(ring, move |op| {
        if op == Op::FinishWrite
            && let Some(meanwhile) = meanwhile.take()
        {
            meanwhile();
        }
    })
}

impl<M> Watched<'_, M> {
    fn after(&self, op: Op) -> &M {
        (self.before)(op);
        self.inner
    }
}

impl<M: Memory> Memory for Watched<'_, M> {
    fn len(&self) -> u64 {
        self.inner.len()
    }

    fn load(&self, offset: u64, order: Ordering) -> u64 {
        self.after(Op::Other).load(offset, order)
    }

    fn store(&self, offset: u64, value: u64, order: Ordering) {
        self.after(Op::Other).store(offset, value, order);
    }

    fn swap_if(&self, offset: u64, expected: u64, new: u64) -> bool {
        self.after(Op::Other).swap_if(offset, expected, new)
    }

    fn read(&self, offset: u64, into: &mut [u8]) {
        self.after(Op::Read).read(offset, into);
    }

    fn write(&self, offset: u64, bytes: &[u8]) {
        let (first, second) = bytes.split_at(bytes.len() / 16 * 8);
        self.after(Op::Other).write(offset, first);
        self.after(Op::FinishWrite).write(offset + first.len() as u64, second);
    }

    fn sync(&self) -> io::Result<()> {
        self.after(Op::Other).sync()
    }

    fn try_lock(&self, offset: u64) -> io::Result<bool> {
        self.after(Op::Other).try_lock(offset)
    }

    fn unlock(&self, offset: u64) {
        self.after(Op::Other).unlock(offset);
    }

    fn fence(&self, order: Ordering) {
        self.inner.fence(order);
    }

    /// Gives up at once, so that the count of operations does not depend on a clock.
    fn wait_while(&self, _: Duration, _: impl Fn() -> bool) {}
}
