//! What a channel has imported since its last checkpoint: `CHANNEL.journal`.
//!
//! Mapped publishers go on while a killed server is down, and may overwrite those frames before
//! they are read again. So each is noted here as soon as it is stored. The file is never synced, and
//! is believed only about frames that were overwritten, as a server finds them when it starts.
//!
//! ```text
//! file:  "rbjn", u32 version, then the notes
//! note:  u64 count of words, u64 CRC-32 of the ring's id and the words, then the u64 words:
//!        the frame's last number, join, through, carried, lost, and for each run: epoch, first, count
//! ```

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use super::seen::Name;
use crate::error::{Context, Result};
use crate::message::{RingId, Seq, Stamp};
use crate::server::database::check_version;
use crate::wire::JoinCounts;

type Word = [u8; 8];

const MAGIC: [u8; 4] = *b"rbjn";
const VERSION: u32 = 1;
/// Beyond this, the importer waits for a checkpoint.
const MAX_WORDS: usize = 4 << 20;

#[derive(Debug)]
pub struct Journal {
    file: File,
    ring: RingId,
    /// What the file should hold after its first word, and how much of that it does.
    words: Vec<Word>,
    written: usize,
}

/// One frame that was imported.
pub struct Note<'a> {
    pub last: Seq,
    pub stamp: Stamp,
    pub counts: JoinCounts,
    runs: &'a [[Word; 3]],
}

impl Note<'_> {
    pub fn names(&self) -> impl Iterator<Item = Name> {
        self.runs.iter().map(|run| run.map(u64::from_le_bytes)).flat_map(|[epoch, first, count]| {
            (0..count).map(move |index| Name { epoch, number: first.wrapping_add(index) })
        })
    }
}

impl Journal {
    /// Keeps the notes up to the first that is torn, or not about this ring before `next_seq`.
    pub fn open(path: &Path, ring: RingId, next_seq: Seq) -> Result<Self> {
        let mut options = File::options();
        options.read(true).write(true).create(true).mode(0o600);
        let (mut file, mut bytes) =
            (options.open(path).context("cannot open its journal")?, vec![]);
        file.read_to_end(&mut bytes).context("cannot read its journal")?;
        if let [MAGIC, version, ..] = bytes.as_chunks().0 {
            check_version(u32::from_le_bytes(*version), VERSION)
                .map_err(|error| error.about(format_args!("{path:?}")))?;
        }
        file.write_all_at([MAGIC, VERSION.to_le_bytes()].as_flattened(), 0)
            .context("cannot write its journal")?;
        let words = bytes.as_chunks().0.iter().skip(1).copied().collect();
        let mut journal = Self { file, ring, words, written: 0 };
        let (mut rest, mut last) = (&*journal.words, Seq::default());
        while let Some((note, after)) = split(ring, rest)
            && (last + 1..next_seq).contains(&note.last)
        {
            (rest, last) = (after, note.last);
        }
        journal.words.truncate(journal.words.len() - rest.len());
        journal.forget(0).map(|()| journal)
    }

    pub fn notes(&self) -> impl Iterator<Item = Note<'_>> {
        let next = |words| split(self.ring, words);
        std::iter::successors(next(&self.words), move |(_, rest)| next(rest)).map(|(note, _)| note)
    }

    /// Notes a frame. If that fails, the next call writes this note too.
    pub fn add(
        &mut self,
        last: Seq,
        stamp: Stamp,
        counts: JoinCounts,
        names: &[Name],
    ) -> Result<()> {
        let start = self.words.len();
        let head = [0, 0, last.get(), stamp.producer, stamp.number, counts.carried, counts.lost];
        let follows =
            |a: &Name, b: &Name| a.epoch == b.epoch && a.number.wrapping_add(1) == b.number;
        let runs =
            names.chunk_by(follows).map(|run| [run[0].epoch, run[0].number, run.len() as u64]);
        self.words.extend(head.into_iter().chain(runs.flatten()).map(u64::to_le_bytes));
        let (head, content) = self.words[start..].split_at_mut(2);
        head.copy_from_slice(
            &[content.len() as u64, crc(self.ring, content)].map(u64::to_le_bytes),
        );
        self.write()
    }

    /// Where the next note will go.
    pub fn end(&self) -> usize {
        self.words.len()
    }

    pub fn is_full(&self) -> bool {
        self.words.len() > MAX_WORDS
    }

    /// Drops the notes before `end`, which a checkpoint now covers.
    pub fn forget(&mut self, end: usize) -> Result<()> {
        self.words.drain(..end);
        self.written = 0;
        self.write()?;
        self.file.set_len(self.written_bytes()).context("cannot shorten the journal of imports")
    }

    fn written_bytes(&self) -> u64 {
        8 * (1 + self.written as u64)
    }

    fn write(&mut self) -> Result<()> {
        let (bytes, offset) = (self.words[self.written..].as_flattened(), self.written_bytes());
        self.file.write_all_at(bytes, offset).context("cannot write the journal of imports")?;
        self.written = self.words.len();
        Ok(())
    }
}

/// The first note, if it is intact, and the words after it.
fn split(ring: RingId, words: &[Word]) -> Option<(Note<'_>, &[Word])> {
    let (head, rest) = words.split_first_chunk()?;
    let [length, expected] = head.map(u64::from_le_bytes);
    let (content, rest) = rest.split_at_checked(length as usize)?;
    let (head, runs) = content.split_first_chunk().filter(|_| crc(ring, content) == expected)?;
    let [last, producer, number, carried, lost] = head.map(u64::from_le_bytes);
    let (stamp, counts) = (Stamp { producer, number }, JoinCounts { carried, duplicates: 0, lost });
    Some((Note { last: Seq::new(last), stamp, counts, runs: runs.as_chunks().0 }, rest))
}

fn crc(ring: RingId, words: &[Word]) -> u64 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&ring.0.to_le_bytes());
    hasher.update(words.as_flattened());
    hasher.finalize().into()
}
