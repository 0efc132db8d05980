//! A summary's table of types, and the tallies that its stretches keep of them.
//!
//! Messages are counted into *open* tallies, which are then closed into the [`Entries`] of one
//! stretch. A type's totals are always the sum of its entries.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::{Held, Mark, Tally};
use crate::message::{Message, check_type};

/// What a type costs beside its name: its row here, its place in the indexes, and its row in a list.
const TYPE_BYTES: usize = size_of::<Row>() + size_of::<Held>() + 64;

/// A type's place in the table. It is good for as long as any entry or open tally has it.
#[derive(Clone, Copy, Debug)]
pub(super) struct TypeId(u32);

/// One tally for each type in a stretch.
#[derive(Debug, Default)]
#[must_use = "entries count in the totals until they are reopened or discarded"]
pub(super) struct Entries(Box<[(TypeId, Tally)]>);

#[derive(Debug, Default)]
struct Row {
    name: Box<str>,
    open: Tally,
    /// A ring loses its oldest messages first, so this stays true while any of the type is held.
    newest: Mark,
    count: u64,
    bytes: u64,
}

#[derive(Debug, Default)]
pub(super) struct Tallies {
    rows: Vec<Row>,
    vacant: Vec<TypeId>,
    by_name: HashTable<TypeId>,
    hasher: RandomState,
    /// In the order of their names, but for those that are new since the last list.
    order: Vec<TypeId>,
    /// Those with an open tally.
    open: Vec<TypeId>,
    type_bytes: usize,
    entries: usize,
}

impl TypeId {
    #[inline]
    fn index(self) -> usize {
        self.0 as usize
    }
}

impl Tallies {
    /// The memory that the types take, in the table and in one list.
    pub fn type_bytes(&self) -> usize {
        self.type_bytes
    }

    /// The memory that all entries take.
    pub fn entry_bytes(&self) -> usize {
        self.entries * size_of::<(TypeId, Tally)>()
    }

    /// Finds a type or adds it; `None` if it is no valid type.
    #[inline]
    pub fn look_up(&mut self, name: &[u8]) -> Option<TypeId> {
        let hash = self.hasher.hash_one(name);
        let known = self.by_name.find(hash, |id| self.rows[id.index()].name.as_bytes() == name);
        known.copied().or_else(|| self.learn(name, hash))
    }

    #[cold]
    fn learn(&mut self, name: &[u8], hash: u64) -> Option<TypeId> {
        let name = str::from_utf8(name).ok().filter(|name| check_type(name).is_ok())?;
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.rows.push(Row::default());
            TypeId(self.rows.len() as u32 - 1)
        });
        self.rows[id.index()].name = name.into();
        let rehash = |id: &TypeId| self.hasher.hash_one(self.rows[id.index()].name.as_bytes());
        self.by_name.insert_unique(hash, id, rehash);
        self.order.push(id);
        self.type_bytes += TYPE_BYTES + 2 * name.len();
        Some(id)
    }

    /// Counts a message that is newer than all in the open tallies.
    #[inline]
    pub fn add(&mut self, id: TypeId, message: Message<'_>) {
        let row = &mut self.rows[id.index()];
        if row.open.count == 0 {
            self.open.push(id);
        }
        row.open.add(message);
        if message.seq() > row.newest.seq {
            row.newest = Mark::of(message);
        }
    }

    pub fn close(&mut self) -> Entries {
        self.entries += self.open.len();
        let entries = self.open.drain(..).map(|id| {
            let row = &mut self.rows[id.index()];
            row.count += row.open.count;
            row.bytes += row.open.bytes;
            (id, std::mem::take(&mut row.open))
        });
        Entries(entries.collect())
    }

    /// Adds entries to the open tallies, whose messages must be older.
    pub fn reopen(&mut self, entries: Entries) {
        for &(id, tally) in &entries.0 {
            let open = &mut self.rows[id.index()].open;
            if open.count == 0 {
                self.open.push(id);
                open.oldest = tally.oldest;
            }
            open.count += tally.count;
            open.bytes += tally.bytes;
        }
        self.discard(entries);
    }

    pub fn discard(&mut self, entries: Entries) {
        self.entries -= entries.0.len();
        for (id, tally) in entries.0 {
            let row = &mut self.rows[id.index()];
            row.count -= tally.count;
            row.bytes -= tally.bytes;
        }
    }

    /// Forgets the types that have no entry. No tally may be open.
    pub fn forget_absent(&mut self) {
        self.by_name.retain(|id| self.rows[id.index()].count > 0);
        for id in self.order.extract_if(.., |id| self.rows[id.index()].count == 0) {
            self.vacant.push(id);
            self.type_bytes -= TYPE_BYTES + 2 * self.rows[id.index()].name.len();
        }
        self.vacant.iter().for_each(|id| self.rows[id.index()] = Row::default());
    }

    /// Each type in the order of names, given the entries of all stretches from the oldest on.
    pub fn list<'a>(&mut self, stretches: impl Iterator<Item = &'a Entries>) -> Vec<Held> {
        let mut oldest = vec![None; self.rows.len()];
        let mut missing = self.rows.iter().filter(|row| row.count > 0).count();
        for (id, tally) in stretches.flat_map(|entries| &entries.0) {
            if missing == 0 {
                break;
            }
            oldest[id.index()].get_or_insert_with(|| {
                missing -= 1;
                &tally.oldest
            });
        }
        // This sort takes linear time over what is in order already.
        self.order.sort_by_key(|id| &self.rows[id.index()].name);
        let mut list = Vec::with_capacity(self.order.len());
        list.extend(self.order.iter().filter_map(|id| {
            let Row { ref name, count, bytes, newest, .. } = self.rows[id.index()];
            let tally = Tally { count, bytes, oldest: *oldest[id.index()]? };
            Some(tally.held(name.to_string(), newest))
        }));
        list
    }
}
