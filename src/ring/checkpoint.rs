//! The little that must be true on disk after a power cut. Only the ring's owner writes it.
//!
//! Both copies are written and synced in turn before anything relies on the change, so either
//! copy that is intact may be believed. A copy is a page of 64-bit words, and elsewhere a list
//! with the id and the first number of each epoch:
//!
//! ```text
//! 0    CRC-32 of the rest, and the list   7  position     where the ring ended,
//! 1-2  boot id                            8  next number  if it is sealed
//! 3    inode number                       9  last time
//! 4    file creation time                10  frontier
//! 5    ceiling                           11  count of leaps
//! 6    1 if sealed                       12  count of epochs
//!                                        32- start and end of each leap
//! ```

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;

use byteorder::{ByteOrder, LE};

use super::control::Ending;
use super::layout::{self, PAGE, Position};
use super::leaps::{Leaps, MAX_LEAPS};
use super::{Memory, Ring};
use crate::error::{Context, Result, error};
use crate::message::{Epoch, Epochs, MAX_EPOCHS, Seq, Time};

const WORDS: usize = PAGE as usize / 8;
const LEAPS_AT: usize = 32;
const _: () = assert!(LEAPS_AT + 2 * MAX_LEAPS == WORDS);
const EPOCH_COUNT_AT: usize = 12;
const EPOCH_BYTES: usize = 16;
const _: () = assert!(MAX_EPOCHS * EPOCH_BYTES == layout::EPOCHS_BYTES as usize);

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
    pub epochs: Epochs,
}

impl Checkpoint {
    /// The page, and then the list of epochs.
    fn encode(&self) -> Vec<u8> {
        let mut words = vec![0; WORDS];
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
        words[EPOCH_COUNT_AT] = self.epochs.0.len() as u64;
        words.extend(self.epochs.0.iter().flat_map(|(epoch, first)| [epoch.0, first.get()]));
        let mut bytes = vec![0; 8 * words.len()];
        LE::write_u64_into(&words, &mut bytes);
        let crc = crc32fast::hash(&bytes[8..]);
        LE::write_u64(&mut bytes, crc.into());
        bytes
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let mut words = vec![0; bytes.len() / 8];
        LE::read_u64_into(bytes, &mut words);
        let ending = Ending {
            position: Position(words[7]),
            next_seq: Seq::new(words[8]),
            time: Time::from_nanos(words[9]),
            frontier: Position(words[10]),
        };
        let leaps = words[LEAPS_AT..WORDS].chunks_exact(2).take(words[11] as usize);
        let epochs = words[WORDS..].chunks_exact(2);
        let checkpoint = Self {
            incarnation: Incarnation([words[1], words[2], words[3], words[4]]),
            ceiling: Seq::new(words[5]),
            sealed: (words[6] == 1).then_some(ending),
            leaps: Leaps(leaps.map(|pair| Seq::new(pair[0])..Seq::new(pair[1])).collect()),
            epochs: Epochs(epochs.map(|pair| (Epoch(pair[0]), Seq::new(pair[1]))).collect()),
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
        (0..2).find_map(|copy| self.checkpoint_in(copy))
    }

    /// Where a copy's page and its list of epochs are.
    fn checkpoint_offsets(&self, copy: usize) -> [u64; 2] {
        [layout::checkpoints, layout::epochs].map(|offsets| offsets(self.header.capacity)[copy])
    }

    fn checkpoint_in(&self, copy: usize) -> Option<Checkpoint> {
        let ([page, list], mut bytes) = (self.checkpoint_offsets(copy), Vec::new());
        let read_more = |bytes: &mut Vec<u8>, offset: u64, length: usize| {
            let start = bytes.len();
            bytes.resize(start + length, 0);
            (offset + length as u64 <= self.memory.len())
                .then(|| self.memory.read(offset, &mut bytes[start..]))
        };
        read_more(&mut bytes, page, PAGE as usize)?;
        let count = (LE::read_u64(&bytes[8 * EPOCH_COUNT_AT..]) as usize).min(MAX_EPOCHS);
        read_more(&mut bytes, list, count * EPOCH_BYTES)?;
        Checkpoint::decode(&bytes)
    }

    fn write_checkpoint(&self, copy: usize, bytes: &[u8]) {
        let [page, list] = self.checkpoint_offsets(copy);
        self.memory.write(page, &bytes[..PAGE as usize]);
        self.memory.write(list, &bytes[PAGE as usize..]);
    }

    /// A copy that is torn already goes first, so that a power cut cannot tear the only good one.
    pub(super) fn save_checkpoint(&self, checkpoint: &Checkpoint) -> Result<()> {
        let (bytes, mut copies) = (checkpoint.encode(), [0, 1]);
        copies.sort_by_key(|&copy| self.checkpoint_in(copy).is_some());
        copies.into_iter().try_for_each(|copy| {
            self.write_checkpoint(copy, &bytes);
            self.sync()
        })
    }

    /// Writes both copies with one sync, for a file that nothing relies on yet.
    pub(super) fn save_first_checkpoint(&self, checkpoint: &Checkpoint) -> Result<()> {
        (0..2).for_each(|copy| self.write_checkpoint(copy, &checkpoint.encode()));
        self.sync()
    }

    pub fn leaps(&self) -> Leaps {
        self.checkpoint().unwrap_or_default().leaps
    }

    /// Whether state that has got to `seq`, in `epoch`, fits this ring. It does not if the ring is
    /// an old copy that is yet to give that number, or has given it to another message.
    pub fn has_passed(&self, epoch: Epoch, seq: Seq) -> Result<bool> {
        let epochs = self.epochs()?;
        let is_forgotten = epochs.0.first().is_some_and(|(_, first)| seq < *first);
        let is_leapt = self.leaps().count(seq..seq + 1) == 0;
        Ok(seq < self.next_seq()? && (epochs.at(seq) == epoch || is_leapt || is_forgotten))
    }

    /// They stay the same while one server has the ring.
    pub fn epochs(&self) -> Result<Epochs> {
        match self.checkpoint() {
            Some(Checkpoint { epochs, .. }) if !epochs.0.is_empty() => Ok(epochs),
            _ => Err(error!(Damaged, "the ring's checkpoint is damaged; restart the server")),
        }
    }
}
