//! The file under a redb database: a page that names its format, and then redb's own bytes.
//!
//! The version is read before redb writes anything, so a newer file is left as it is. Below redb it
//! also mends what a failed sync leaves, and refuses a file that somebody else has written into.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, MutexGuard};

use redb::{BackendError, StorageBackend};

use super::database::check_version;
use super::lock;
use crate::error::{Context, Result, error};

/// The version follows it, as a `u32`.
const MAGIC: &[u8; 16] = b"ringbus state\n\0\0";
/// Where redb's bytes begin.
const START: u64 = 4096;
/// redb's header, which is another after each commit.
type Head = [u8; 512];

#[derive(Debug)]
pub(super) struct StateFile {
    file: File,
    known: Mutex<Known>,
}

#[derive(Debug)]
struct Known {
    head: Head,
    /// What has been written since the last sync that succeeded.
    unsynced: Vec<Range<u64>>,
}

impl StateFile {
    pub fn create(file: File, version: u32) -> Result<Self> {
        file.write_all_at(&[&MAGIC[..], &version.to_le_bytes()].concat(), 0)
            .and_then(|()| file.set_len(START))
            .context("cannot create the file")?;
        Self::new(file)
    }

    pub fn open(file: File, version: u32) -> Result<Self> {
        let (mut magic, mut found) = ([0; MAGIC.len()], [0; 4]);
        let length = (file.read_at(&mut magic, 0))
            .and_then(|_| file.read_at(&mut found, MAGIC.len() as u64))
            .and_then(|_| file.metadata())
            .context("cannot read the file")?
            .len();
        if magic == *MAGIC {
            check_version(u32::from_le_bytes(found), version)?;
        }
        // Given nothing, redb would begin a new database.
        if magic != *MAGIC || length <= START {
            return Err(error!(Damaged, "the file is damaged: it has lost its start or its end"));
        }
        // A server that was killed may have left a commit that is not on disk yet.
        file.sync_data().context("cannot sync the file")?;
        Self::new(file)
    }

    fn new(file: File) -> Result<Self> {
        let head = read_head(&file).context("cannot read the file")?;
        Ok(Self { file, known: Mutex::new(Known { head, unsynced: Vec::new() }) })
    }

    /// Fails if the file is not as it was left, as when a copy has been written over it.
    fn check(&self) -> io::Result<MutexGuard<'_, Known>> {
        let known = lock(&self.known);
        if read_head(&self.file)? != known.head {
            return Err(io::Error::other("the file was overwritten while in use"));
        }
        Ok(known)
    }

    /// After a failed sync Linux counts the pages as written. So they are written again, or the next
    /// sync would succeed without them.
    fn write_again(&self, range: &Range<u64>) -> io::Result<()> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        let length = self.file.read_at(&mut bytes, range.start)?;
        self.file.write_all_at(&bytes[..length], range.start)
    }
}

/// What lies beyond the end of the file counts as zeros.
fn read_head(file: &File) -> io::Result<Head> {
    let mut head = [0; size_of::<Head>()];
    file.read_at(&mut head, START).map(|_| head)
}

type Outcome<T = ()> = std::result::Result<T, BackendError>;

impl StorageBackend for StateFile {
    fn len(&self) -> Outcome<u64> {
        Ok(self.file.metadata()?.len().saturating_sub(START))
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Outcome {
        let _known = self.check()?;
        Ok(self.file.read_exact_at(out, START.saturating_add(offset))?)
    }

    fn set_len(&self, length: u64) -> Outcome {
        let _known = self.check()?;
        Ok(self.file.set_len(START.saturating_add(length))?)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Outcome {
        let (mut known, start) = (self.check()?, START + offset);
        known.unsynced.push(start..start + bytes.len() as u64);
        self.file.write_all_at(bytes, start)?;
        if offset < size_of::<Head>() as u64 {
            known.head = read_head(&self.file)?;
        }
        Ok(())
    }

    fn sync_data(&self) -> Outcome {
        let unsynced = std::mem::take(&mut self.check()?.unsynced);
        if let Err(cause) = self.file.sync_data() {
            unsynced.iter().try_for_each(|range| self.write_again(range))?;
            return Err(cause.into());
        }
        Ok(self.check().map(drop)?)
    }
}
