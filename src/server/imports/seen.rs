//! The set of messages that a channel has imported: one bit for each, by its origin.
//!
//! A highest number would not do. Two ways from one origin may select different messages and run at
//! different speeds, so a message may well be new although later ones have come.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::store::Store;
use crate::error::Result;
use crate::message::{Loss, Origin};

/// How many numbers share a row.
pub const CHUNK_BITS: usize = 8192;
/// Beyond this many chunks in memory, those that are on disk as they are get dropped.
const MAX_CACHED: usize = 256;
/// Beyond this many, a checkpoint is due at once.
const CROWD: usize = 16 << 10;

/// An origin's epoch, and which of its chunks.
pub type Key = (u64, u64);

/// What tells a message or a notice from all others, in every channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name {
    pub epoch: u64,
    pub number: u64,
}

impl Name {
    pub fn of_message(origin: Origin) -> Self {
        Self { epoch: origin.epoch.0, number: origin.seq.get() }
    }

    /// Two joins from one ring may lose runs that begin or end alike, so both ends count.
    pub fn of_loss(loss: Loss) -> Self {
        Self { epoch: !loss.epoch.0, number: loss.first.get().rotate_left(32) ^ loss.last.get() }
    }

    fn key(self) -> Key {
        (self.epoch, self.number / CHUNK_BITS as u64)
    }

    fn bit(self) -> usize {
        self.number as usize % CHUNK_BITS
    }
}

/// A chunk as it was at one moment.
#[derive(Clone, Debug)]
pub struct Change {
    pub key: Key,
    pub bits: FixedBitSet,
    version: u64,
}

#[derive(Debug)]
struct Chunk {
    bits: FixedBitSet,
    /// Counts its changes, now and as of the disk.
    version: u64,
    saved: u64,
}

#[derive(Debug)]
pub struct Seen {
    store: Arc<Store>,
    chunks: HashMap<Key, Chunk>,
}

impl Seen {
    pub fn new(store: Arc<Store>) -> Self {
        Self { store, chunks: HashMap::default() }
    }

    /// Adds a name, and says whether it is new.
    pub fn insert(&mut self, name: Name) -> Result<bool> {
        let chunk = match self.chunks.entry(name.key()) {
            std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
            std::collections::hash_map::Entry::Vacant(room) => {
                room.insert(Chunk { bits: self.store.chunk(name.key())?, version: 0, saved: 0 })
            }
        };
        let is_new = !chunk.bits.put(name.bit());
        chunk.version += u64::from(is_new);
        Ok(is_new)
    }

    /// Takes back a name that has just been added, since its message could not be stored.
    pub fn remove(&mut self, name: Name) {
        if let Some(chunk) = self.chunks.get_mut(&name.key()) {
            chunk.bits.remove(name.bit());
        }
    }

    /// How many chunks are in memory, which only a checkpoint makes fewer.
    pub fn is_crowded(&self) -> bool {
        self.chunks.len() > CROWD
    }

    pub fn changes(&self) -> Vec<Change> {
        let changed = self.chunks.iter().filter(|(_, chunk)| chunk.version != chunk.saved);
        changed
            .map(|(key, chunk)| Change {
                key: *key,
                bits: chunk.bits.clone(),
                version: chunk.version,
            })
            .collect()
    }

    pub fn mark_saved(&mut self, changes: &[Change]) {
        for change in changes {
            self.chunks.entry(change.key).and_modify(|chunk| chunk.saved = change.version);
        }
        if self.chunks.len() > MAX_CACHED {
            self.chunks.retain(|_, chunk| chunk.version != chunk.saved);
        }
    }
}
