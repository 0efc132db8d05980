//! Creating and opening ring files.
//!
//! A file has all its blocks before it gets its name, and its length is checked before it is
//! mapped. So neither a full disk nor a short file can raise `SIGBUS` later.

use std::fs::{self, File};
use std::num::NonZeroU64;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use rustix::fs::{Advice, FallocateFlags, IFlags, fadvise, ioctl_getflags, ioctl_setflags};
use rustix::io::Errno;
use rustix::rand::{GetRandomFlags, getrandom};

use super::header::HEADER_BYTES;
use super::{Access, Header, Mapping, Memory, Position, Ring, check_size, layout};
use crate::error::{Context, Result, error};
use crate::message::RingId;

impl Header {
    /// The header of a new ring of this size.
    pub fn generate(size: u64) -> Result<Self> {
        Ok(Self::new(RingId(random()?), random()?, check_size(size)?))
    }

    /// Reads the header of a ring file, and returns the file's length with it.
    pub(super) fn read(file: &File) -> Result<(Self, u64)> {
        let metadata = file.metadata().context("cannot examine the file")?;
        if !metadata.is_file() {
            return Err(error!(NotARing, "not a ring file: it is no regular file"));
        }
        let mut copies = [[0; HEADER_BYTES]; 2];
        for (copy, offset) in copies.iter_mut().zip(layout::headers(metadata.len())) {
            file.read_at(copy, offset).context("cannot read the file")?;
        }
        Ok((Self::decode(&copies)?, metadata.len()))
    }
}

impl Ring {
    /// Maps a whole ring file.
    pub fn open(file: File, access: Access) -> Result<Self> {
        let (header, length) = Header::read(&file)?;
        let needed = layout::file_bytes(header.capacity);
        if length < needed {
            return Err(error!(
                Damaged,
                "the ring file is cut short: it has {length} of its {needed} bytes; \
                 `ringbus dump` reads what is left"
            ));
        }
        Self::map(file, header, access)
    }

    pub(super) fn map(file: File, header: Header, access: Access) -> Result<Self> {
        Ok(Self { memory: Mapping::new(file, access).context("cannot map the ring")?, header })
    }

    /// Starts to read the pages ahead of the publishers into memory, unless they lie below `done`,
    /// so that no append waits for the disk. Returns how far that reaches.
    pub fn warm_up(&self, done: Position) -> Result<Position> {
        const AHEAD_BYTES: u64 = 256 << 20;
        /// The kernel cuts longer requests short. It answers these with single pages, whose write
        /// faults are much cheaper than those of the large ones that it would read by itself.
        const STEP_BYTES: u64 = 64 << 10;

        let end = self.last_claim()?.decided_until();
        let mut position = done.max(end);
        while position < end + AHEAD_BYTES.min(self.header.capacity) {
            let (offset, length) = (self.offset(position), NonZeroU64::new(STEP_BYTES));
            fadvise(self.memory.file(), offset, length, Advice::WillNeed)
                .context("cannot read ahead")?;
            position = position + STEP_BYTES.min(layout::DATA + self.header.capacity - offset);
        }
        Ok(position)
    }

    /// Whether a reader at `position` can read this many bytes without waiting for the disk.
    pub fn is_in_memory(&self, position: Position, bytes: u64) -> bool {
        /// What was written this recently is taken to be, which spares live readers the question.
        const RECENT_BYTES: u64 = 64 << 10;

        let position = position.max(self.floor());
        let unread = self.last_claim().map_or(0, |last| last.decided_until() - position);
        let offset = self.offset(position);
        let length = bytes.min(unread).min(layout::DATA + self.header.capacity - offset);
        unread <= RECENT_BYTES || self.memory.is_resident(offset, length as usize)
    }
}

impl<M: Memory> Ring<M> {
    /// Writes both copies of the header, which mends one that is damaged.
    pub fn write_headers(&self) {
        for offset in layout::headers(layout::file_bytes(self.header.capacity)) {
            self.memory.write(offset, &self.header.encode());
        }
    }
}

/// A file that is being made under a temporary name. Unless it is installed, it is removed.
#[derive(Debug)]
pub(crate) struct Staged {
    temporary: PathBuf,
    path: PathBuf,
}

impl Staged {
    /// Makes a file of zeros, with all its blocks, that only its owner may open.
    pub fn allocate(path: &Path, bytes: u64) -> Result<(Self, File)> {
        let staged = Self::at(path);
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(true).mode(0o600);
        let file = options.open(&staged.temporary).context("cannot create the file")?;
        // On Btrfs only this keeps blocks reserved once they are written. Others refuse it.
        let _ =
            ioctl_getflags(&file).and_then(|flags| ioctl_setflags(&file, flags | IFlags::NOCOW));
        let disk = rustix::fs::fstatvfs(&file).context("cannot examine the file system")?;
        let free = disk.f_bavail.saturating_mul(disk.f_frsize);
        // Asking first spares other programs a disk that is full for a moment.
        let fits = bytes <= free || disk.f_blocks == 0;
        match if fits {
            rustix::fs::fallocate(&file, FallocateFlags::empty(), 0, bytes)
        } else {
            Err(Errno::NOSPC)
        } {
            Err(Errno::NOSPC | Errno::DQUOT) => Err(error!(
                NoSpace,
                "not enough space on the disk: the file needs {} ({bytes} bytes), and {} ({free} bytes) is free",
                ByteSize(bytes),
                ByteSize(free)
            )),
            other => other.context("cannot reserve space for the file").map(|()| (staged, file)),
        }
    }

    /// Makes an empty, sealed ring.
    pub fn ring(path: &Path, header: Header) -> Result<(Self, Ring)> {
        let (staged, file) = Self::allocate(path, layout::file_bytes(header.capacity))?;
        let ring = Ring::map(file, header, Access::Write)?;
        ring.write_headers();
        ring.format()?;
        Ok((staged, ring))
    }

    /// Gives the file its name, in place of any file that has it, and syncs the directory.
    pub fn install(self) -> Result<()> {
        fs::rename(&self.temporary, &self.path).context("cannot rename the new file")?;
        sync_directory(self.path.parent().unwrap_or(Path::new(".")))
    }

    /// Removes what a crash left of an attempt to make this file.
    pub fn clean_up(path: &Path) {
        drop(Self::at(path));
    }

    fn at(path: &Path) -> Self {
        let mut temporary = path.as_os_str().to_owned();
        temporary.push(".new");
        Self { temporary: temporary.into(), path: path.into() }
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        // After `install` there is nothing to remove.
        let _ = fs::remove_file(&self.temporary);
    }
}

/// Makes the names in a directory survive a power cut.
pub(crate) fn sync_directory(path: &Path) -> Result<()> {
    File::open(path).and_then(|directory| directory.sync_all()).context("cannot sync the directory")
}

/// Opens the same file afresh, whatever has become of its name, so that it has locks of its own.
pub(crate) fn reopen(file: &File, access: Access) -> Result<File> {
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    File::options()
        .read(true)
        .write(access == Access::Write)
        .open(path)
        .context("cannot open the ring")
}

pub(crate) fn random() -> Result<u64> {
    let mut bytes = [0; 8];
    getrandom(&mut bytes, GetRandomFlags::empty()).context("cannot get random bytes")?;
    Ok(u64::from_le_bytes(bytes))
}
