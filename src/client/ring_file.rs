//! Reading a ring file without its server.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;

use super::Reader;
use super::feed::Feed;
use super::mapped_feed::MappedFeed;
use crate::error::{Context, Result};
use crate::message::{Selection, Start};
use crate::ring::{FrameInfo, Ring, RingSummary};

/// A ring file, opened read-only and with no server. It may be live, copied, cut or damaged.
///
/// ```
/// # let directory = tempfile::tempdir()?;
/// # let server = ringbus::server::Server::start(ringbus::server::Config::new(directory.path()))?;
/// # ringbus::connect(&directory)?.channel("main")?.publisher()?.send("note", b"kept")?;
/// # server.stop()?;
/// let file = ringbus::RingFile::open(directory.path().join("main.ring"))?;
/// assert_eq!(file.summary()?.messages, 1);
/// assert!(file.faults()?.is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct RingFile(Arc<Ring>);

impl RingFile {
    /// Opens the file. A copy that was taken from a running ring is read through once.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        // Opening a named pipe must not block before it can be refused.
        let file = File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open(path);
        let ring = file.context("cannot open the file").and_then(Ring::inspect);
        Ok(Self(Arc::new(ring.map_err(|error| error.about(format_args!("{path:?}")))?)))
    }

    /// Its identity, limits and extent.
    pub fn summary(&self) -> Result<RingSummary> {
        self.0.summary()
    }

    /// Damage that a reader does not meet as a gap, such as a missing end, in words.
    pub fn faults(&self) -> Result<Vec<String>> {
        self.0.faults()
    }

    /// A reader of the selected messages. If it waits for more, it looks every 50 ms.
    pub fn reader(&self, selection: Selection, start: Start) -> Result<Reader> {
        let (feed, bookmark) = MappedFeed::new(self.0.clone(), &selection, start)?;
        Ok(Reader::new(Feed::Mapped(feed), selection, bookmark))
    }

    /// Its intact frames, from `start` to where it ends now.
    pub fn frames(&self, start: Start) -> Result<impl Iterator<Item = FrameInfo>> {
        self.0.frames(self.0.seek(start, &Selection::all())?.0)
    }
}
