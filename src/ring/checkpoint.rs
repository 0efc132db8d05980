//! The little that must be true on disk after a power cut. Only the ring's owner writes it.
//!
//! Both copies are written and synced in turn before anything relies on the change, so either
//! copy that is intact may be believed. A copy is a page of 64-bit words:
//!
//! ```text
//! 0    CRC-32 of the rest of the page     7  position     where the ring ended,
//! 1-2  boot id                            8  next number  if it is sealed
//! 3    inode number                       9  last time
//! 4    file creation time                10  frontier
//! 5    ceiling                           11  count of leaps
//! 6    1 if sealed                       32- start and end of each leap
//! ```

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;

use byteorder::{ByteOrder, LE};

use super::control::Ending;
use super::layout::{self, PAGE, Position};
use super::leaps::{Leaps, MAX_LEAPS};
use super::{Memory, Ring};
use crate::error::{Context, Result};
use crate::message::{Seq, Time};

const WORDS: usize = PAGE as usize / 8;
const LEAPS_AT: usize = 32;
const _: () = assert!(LEAPS_AT + 2 * MAX_LEAPS == WORDS);

/// One file during one boot. As long as this stays the same, no write to the file has been lost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Incarnation(pub [u64; 4]);

impl Incarnation {
    pub fn of(file: &File) -> Result<Self> {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id")
            .and_then(|id| {
                u128::from_str_radix(&id.trim().replace('-', ""), 16).map_err(io::Error::other)
            })
            .context("cannot read the boot id")?;
        let metadata = file.metadata().context("cannot examine the file")?;
        // Inode numbers are reused, so the creation time counts too, where the file system has one.
        let created = metadata.created().map_or(0, |time| Time::from(time).nanos());
        Ok(Self([(boot >> 64) as u64, boot as u64, metadata.ino(), created]))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Checkpoint {
    pub incarnation: Incarnation,
    /// No message has had a number from this one on.
    pub ceiling: Seq,
    /// Where the ring ended, if it was stopped cleanly with all its frames on disk.
    pub sealed: Option<Ending>,
    pub leaps: Leaps,
}

impl Checkpoint {
    fn encode(&self) -> [u8; PAGE as usize] {
        let mut words = [0; WORDS];
        words[1..5].copy_from_slice(&self.incarnation.0);
        words[5] = self.ceiling.get();
        if let Some(Ending { position, next_seq, time, frontier }) = self.sealed {
            words[6..11].copy_from_slice(&[
                1,
                position.0,
                next_seq.get(),
                time.nanos(),
                frontier.0,
            ]);
        }
        words[11] = self.leaps.0.len() as u64;
        for (pair, leap) in words[LEAPS_AT..].chunks_exact_mut(2).zip(&self.leaps.0) {
            pair.copy_from_slice(&[leap.start.get(), leap.end.get()]);
        }
        let mut bytes = [0; PAGE as usize];
        LE::write_u64_into(&words, &mut bytes);
        let crc = crc32fast::hash(&bytes[8..]);
        LE::write_u64(&mut bytes, crc.into());
        bytes
    }

    fn decode(bytes: &[u8; PAGE as usize]) -> Option<Self> {
        let mut words = [0; WORDS];
        LE::read_u64_into(bytes, &mut words);
        let ending = Ending {
            position: Position(words[7]),
            next_seq: Seq::new(words[8]),
            time: Time::from_nanos(words[9]),
            frontier: Position(words[10]),
        };
        let leaps = words[LEAPS_AT..].chunks_exact(2).take(words[11] as usize);
        let checkpoint = Self {
            incarnation: Incarnation([words[1], words[2], words[3], words[4]]),
            ceiling: Seq::new(words[5]),
            sealed: (words[6] == 1).then_some(ending),
            leaps: Leaps(leaps.map(|pair| Seq::new(pair[0])..Seq::new(pair[1])).collect()),
        };
        let intact = words[0] == u64::from(crc32fast::hash(&bytes[8..]))
            && checkpoint.ceiling.max(ending.next_seq) < Seq::LIMIT
            && ending.position.is_sane()
            && ending.frontier.is_sane();
        intact.then_some(checkpoint)
    }
}

impl<M: Memory> Ring<M> {
    /// The first copy that is present and intact.
    pub(super) fn checkpoint(&self) -> Option<Checkpoint> {
        let copies = layout::checkpoints(self.header.capacity);
        copies.into_iter().find_map(|offset| self.checkpoint_at(offset))
    }

    fn checkpoint_at(&self, offset: u64) -> Option<Checkpoint> {
        if offset + PAGE > self.memory.len() {
            return None;
        }
        let mut bytes = [0; PAGE as usize];
        self.memory.read(offset, &mut bytes);
        Checkpoint::decode(&bytes)
    }

    /// A copy that is torn already goes first, so that a power cut cannot tear the only good one.
    pub(super) fn save_checkpoint(&self, checkpoint: &Checkpoint) -> Result<()> {
        let bytes = checkpoint.encode();
        let mut copies = layout::checkpoints(self.header.capacity);
        copies.sort_by_key(|&offset| self.checkpoint_at(offset).is_some());
        copies.into_iter().try_for_each(|offset| {
            self.memory.write(offset, &bytes);
            self.sync()
        })
    }

    /// Writes both copies with one sync, for a file that nothing relies on yet.
    pub(super) fn save_first_checkpoint(&self, checkpoint: &Checkpoint) -> Result<()> {
        for offset in layout::checkpoints(self.header.capacity) {
            self.memory.write(offset, &checkpoint.encode());
        }
        self.sync()
    }

    pub fn leaps(&self) -> Leaps {
        self.checkpoint().unwrap_or_default().leaps
    }
}
