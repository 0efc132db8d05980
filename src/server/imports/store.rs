//! The checkpoint of what a channel has imported: one redb file, `CHANNEL.imports`.
//!
//! | table    | key               | value                                                     |
//! |----------|-------------------|-----------------------------------------------------------|
//! | `state`  | nothing           | JSON: ring id, next number, epoch, each join's progress   |
//! | `chunks` | epoch, index      | 8,192 bits, lowest first; empty if all are set            |
//! | `counts` | epoch             | its count of chunks, and the next number at its newest    |

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use fixedbitset::FixedBitSet;
use redb::{
    Database, ReadableDatabase, ReadableTable, ReadableTableMetadata, Table, TableDefinition,
};
use serde::{Deserialize, Serialize};

use super::seen::{CHUNK_BITS, Change, Key};
use super::writers::Writers;
use crate::error::{Error, Result, error};
use crate::message::{Epoch, RingId, Seq};
use crate::ring::Ring;
use crate::server::{database, lock};

const VERSION: u32 = 1;
/// How many chunks of one epoch are kept, which is at least its last thousand million messages.
const MAX_CHUNKS: u64 = 1 << 17;
/// Beyond this many epochs, the tenth that had a new chunk longest ago is forgotten.
const MAX_ORIGINS: u64 = 100_000;

const STATE: TableDefinition<(), &[u8]> = TableDefinition::new("state");
const CHUNKS: TableDefinition<Key, &[u8]> = TableDefinition::new("chunks");
const COUNTS: TableDefinition<u64, (u64, u64)> = TableDefinition::new("counts");

#[derive(Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    pub ring: RingId,
    /// It covers all messages of the ring before this one.
    pub next_seq: Seq,
    /// The epoch of the last of those.
    pub epoch: Epoch,
    pub writers: Writers,
    #[serde(skip)]
    pub chunks: Vec<Change>,
}

#[derive(Debug)]
pub struct Store {
    path: PathBuf,
    /// `None` after a failure, since redb then refuses all until it is opened again.
    database: Mutex<Option<Arc<Database>>>,
}

impl Store {
    /// Opens the file of a ring. If there is none yet, or it is about another ring, the ring has
    /// imported nothing.
    pub fn open(path: &Path, ring: &Ring) -> Result<(Self, Checkpoint)> {
        if !path.exists() {
            database::create(path, VERSION, |_| Ok(()))?;
        }
        let (store, id) =
            (Self { path: path.to_owned(), database: Mutex::default() }, ring.header.id);
        let transaction = store.with(|database| Ok(database.begin_write()?))?;
        let stored = transaction
            .open_table(STATE)?
            .get(())?
            .map(|json| serde_json::from_slice::<Checkpoint>(json.value()).map_err(damaged));
        match stored.transpose()? {
            Some(checkpoint)
                if checkpoint.ring == id
                    && ring.has_passed(checkpoint.epoch, checkpoint.next_seq.previous())? =>
            {
                transaction.abort()?;
                return Ok((store, checkpoint));
            }
            Some(checkpoint) if checkpoint.ring == id => {
                return Err(error!(Damaged, "it is from a later state of the ring"));
            }
            _ => {}
        }
        transaction.delete_table(CHUNKS)?;
        transaction.delete_table(COUNTS)?;
        transaction.commit()?;
        // With no checkpoint, all that the ring holds is read again.
        let checkpoint = Checkpoint {
            ring: id,
            next_seq: Seq::FIRST,
            epoch: Epoch::default(),
            writers: Writers::default(),
            chunks: Vec::new(),
        };
        store.save(&checkpoint).map(|()| (store, checkpoint))
    }

    pub fn chunk(&self, key: Key) -> Result<FixedBitSet> {
        self.with(|database| Self::read(database, key))
    }

    pub fn save(&self, checkpoint: &Checkpoint) -> Result<()> {
        self.with(|database| Self::write(database, checkpoint))
    }

    fn with<T>(&self, work: impl FnOnce(&Database) -> Result<T>) -> Result<T> {
        let database = match &mut *lock(&self.database) {
            Some(database) => database.clone(),
            closed => closed.insert(Arc::new(database::open(&self.path, VERSION)?)).clone(),
        };
        work(&database).inspect_err(|_| {
            lock(&self.database).take_if(|current| Arc::ptr_eq(current, &database));
        })
    }

    fn read(database: &Database, key: Key) -> Result<FixedBitSet> {
        let mut bits = FixedBitSet::with_capacity(CHUNK_BITS);
        match database.begin_read()?.open_table(CHUNKS)?.get(key)?.as_ref().map(|row| row.value()) {
            None => {}
            Some([]) => bits.insert_range(..),
            Some(bytes) => bits
                .as_mut_slice()
                .iter_mut()
                .zip(bytes.as_chunks().0)
                .for_each(|(word, bytes)| *word = usize::from_le_bytes(*bytes)),
        }
        Ok(bits)
    }

    fn write(database: &Database, checkpoint: &Checkpoint) -> Result<()> {
        let transaction = database.begin_write()?;
        {
            let (mut chunks, mut counts) =
                (transaction.open_table(CHUNKS)?, transaction.open_table(COUNTS)?);
            for Change { key, bits, .. } in &checkpoint.chunks {
                let words = if bits.is_full() { &[] } else { bits.as_slice() };
                let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
                if chunks.insert(key, &*bytes)?.is_some() {
                    continue;
                }
                let count = counts.get(key.0)?.map_or(0, |row| row.value().0);
                if count >= MAX_CHUNKS {
                    chunks.extract_if(all_of(key.0), |_, _| true)?.next().transpose()?;
                }
                counts.insert(key.0, (MAX_CHUNKS.min(count + 1), checkpoint.next_seq.get()))?;
            }
            if counts.len()? > MAX_ORIGINS {
                forget_oldest(&mut chunks, &mut counts)?;
            }
            transaction
                .open_table(STATE)?
                .insert((), &*serde_json::to_vec(checkpoint).map_err(damaged)?)?;
        }
        Ok(transaction.commit()?)
    }
}

fn damaged(cause: serde_json::Error) -> Error {
    error!(Damaged, "the file is damaged: {cause}")
}

fn all_of(epoch: u64) -> RangeInclusive<Key> {
    (epoch, 0)..=(epoch, u64::MAX)
}

fn forget_oldest(
    chunks: &mut Table<Key, &[u8]>,
    counts: &mut Table<u64, (u64, u64)>,
) -> Result<()> {
    let rows = counts.iter()?.map(|row| row.map(|(epoch, row)| (row.value().1, epoch.value())));
    let mut by_age = rows.collect::<std::result::Result<Vec<_>, _>>()?;
    by_age.sort_unstable();
    for (_, epoch) in &by_age[..by_age.len() - (MAX_ORIGINS - MAX_ORIGINS / 10) as usize] {
        chunks.retain_in(all_of(*epoch), |_, _| false)?;
        counts.remove(epoch)?;
    }
    Ok(())
}
