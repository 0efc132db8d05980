//! Records that one thread appends while another may copy out those that are finished.
//!
//! It is a mapping, since that is memory which two threads may use at once without a lock. Its
//! first word says how many records and bytes are finished. Those never change until a rewind,
//! which only the writer does, and only under the ledger's lock.

use std::fs::File;
use std::sync::atomic::Ordering::{Acquire, Release};

use rustix::fs::{MemfdFlags, memfd_create};

use crate::error::{Context, Result};
use crate::message::{Batch, Space};
use crate::ring::{Access, Mapping, Memory};

/// Large enough to spread the cost of a frame, and small enough to stay in the cache.
pub const BYTES: usize = 64 << 10;
const FINISHED: u64 = 0;
const RECORDS: u64 = 64;

#[derive(Debug)]
pub struct Spool(Mapping);

impl Spool {
    pub fn new() -> Result<Self> {
        let map = || {
            let file = File::from(memfd_create("ringbus-spool", MemfdFlags::CLOEXEC)?);
            file.set_len(RECORDS + BYTES as u64)?;
            Mapping::new(file, Access::Write)
        };
        map().map(Self).context("cannot make a publisher's buffer")
    }

    /// Its first `room` bytes, for the writer.
    #[inline(always)]
    pub fn space(&self, room: usize) -> impl Space {
        self.0.region(RECORDS, room)
    }

    /// Release: pairs with the load in `finished`.
    #[inline(always)]
    pub fn publish(&self, count: u32, bytes: usize) {
        self.0.store(FINISHED, u64::from(count) << 32 | bytes as u64, Release);
    }

    /// How many records and bytes are finished.
    pub fn finished(&self) -> (u32, usize) {
        let word = self.0.load(FINISHED, Acquire);
        ((word >> 32) as u32, word as u32 as usize)
    }

    pub fn copy_to(&self, batch: &mut Batch, (count, bytes): (u32, usize)) {
        self.0.read(RECORDS, batch.adopt(count, bytes));
    }
}
