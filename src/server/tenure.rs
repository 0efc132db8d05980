//! One ring file, from when the server opens it until another takes its place.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use bytesize::ByteSize;

use super::config::DEFAULT_SIZE;
use super::directory::Directory;
use super::lock;
use crate::error::{Context, Result};
use crate::message::Seq;
use crate::ring::{
    Access, Header, Incarnation, Position, Recovery, Ring, Roster, Staged, check_size,
};
use crate::wire::ChannelOptions;

#[derive(Debug)]
pub(super) struct Tenure {
    pub ring: Arc<Ring>,
    pub incarnation: Incarnation,
    /// What turns a position into a count of bytes that goes on from the ring before. It may wrap.
    origin: u64,
    warmed_until: Mutex<Position>,
}

impl Tenure {
    pub fn new(ring: Ring, incarnation: Incarnation) -> Self {
        Self { ring: Arc::new(ring), incarnation, origin: 0, warmed_until: Mutex::default() }
    }

    /// The tenure of a ring that takes this one's place. Both must be closed to publishers.
    pub fn succeed(&self, ring: Ring, incarnation: Incarnation) -> Result<Self> {
        let next = Self::new(ring, incarnation);
        Ok(Self { origin: self.written_bytes()?.wrapping_sub(next.written_bytes()?), ..next })
    }

    /// How far the channel's frames have gone. A resize does not change it.
    pub fn written_bytes(&self) -> Result<u64> {
        Ok(self.ring.position_of_message(Seq::LIMIT)?.0.wrapping_add(self.origin))
    }

    /// Recovers the channel's ring, or creates it. An existing ring is never replaced.
    pub fn open(channel: &str, path: &Path, options: &ChannelOptions) -> Result<(Self, Roster)> {
        let ChannelOptions { size, when_full } = *options;
        if let Ok(link) = path.read_link() {
            let target = path.with_file_name("").join(link);
            let target = target.canonicalize().unwrap_or(target);
            target.parent().map(Directory::check).transpose()?;
        }
        // A ring behind a link is resized where it lies.
        if let Ok(target) = path.canonicalize() {
            Staged::clean_up(&target);
        }
        let (ring, staged) = match open_for_writing(path) {
            // A link that leads nowhere stands for a ring whose volume is absent.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound && !path.is_symlink() => {
                let (staged, ring) = Staged::ring(
                    path,
                    Header { when_full, ..Header::generate(size.unwrap_or(DEFAULT_SIZE))? },
                )?;
                (ring, Some(staged))
            }
            file => (Ring::open(file.context("cannot open the ring")?, Access::Write)?, None),
        };
        let roster = open_roster(&path.with_extension("roster"))?;
        let incarnation = Incarnation::of(ring.memory.file())?;
        let recovery = ring.start(incarnation, roster.witnessed(ring.header.id))?;
        ring.write_headers();
        staged.map(Staged::install).transpose()?;
        log_opening(channel, &ring, recovery, size)?;
        Ok((Self::new(ring, incarnation), roster))
    }

    /// Whether this path leads to its file.
    pub fn is_at(&self, path: &Path) -> Result<bool> {
        leads_to(path, self.ring.memory.file()).context("cannot examine the ring")
    }

    pub fn warm_up(&self) -> Result<()> {
        let mut until = lock(&self.warmed_until);
        *until = self.ring.warm_up(*until)?;
        Ok(())
    }
}

/// Whether this path still leads to an open file.
pub(super) fn leads_to(path: &Path, file: &File) -> io::Result<bool> {
    let ours = file.metadata()?;
    match fs::metadata(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
        named => named.map(|named| (named.dev(), named.ino()) == (ours.dev(), ours.ino())),
    }
}

fn open_for_writing(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).open(path)
}

/// Keeps the roster that attached clients may still be using. One that is unusable is replaced.
fn open_roster(path: &Path) -> Result<Roster> {
    open_for_writing(path).context("cannot open the roster").and_then(Roster::open).or_else(|_| {
        let (staged, file) = Staged::allocate(path, Roster::FILE_BYTES)?;
        staged.install()?;
        Roster::open(file)
    })
}

fn log_opening(
    channel: &str,
    ring: &Ring,
    recovery: Recovery,
    wanted_size: Option<u64>,
) -> Result<()> {
    let summary = ring.summary()?;
    let size = ByteSize(summary.size);
    tracing::info!(channel, ring = %summary.ring_id, %size, messages = summary.messages, "opened");
    if recovery == Recovery::Surveyed {
        tracing::warn!(
            channel,
            "the ring may have lost its latest writes, as after a power cut or a restore; all intact messages are kept, \
             and numbers go on from {}",
            summary.next_seq
        );
    }
    if let Some(wanted) = wanted_size.filter(|&wanted| check_size(wanted) != Ok(summary.size)) {
        tracing::warn!(
            channel,
            "the ring keeps its size of {size}; to change it: ringbus channel resize {channel} --size {wanted}"
        );
    }
    Ok(())
}
