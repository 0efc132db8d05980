//! Sending messages.

use std::time::Duration;

use super::sink::Sink;
use super::{Channel, Wait};
use crate::error::{Result, error};
use crate::message::{Batch, Bookmark, Metadata, Single};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// Appends messages to a channel.
///
/// When a send returns, readers can see the message, and it survives the death of any process.
/// It reaches the disk within the server's flush interval, or at once with
/// [`send_synced`](Self::send_synced) or [`sync`](Self::sync). A send that fails has stored
/// nothing, except that [`SyncFailed`](crate::ErrorKind::SyncFailed) follows the storing.
///
/// A remote publisher reconnects by itself, and a send that it repeats is stored once. Where it
/// cannot find out whether a message was stored, the error is
/// [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown).
///
/// ```
/// # let directory = tempfile::tempdir()?;
/// # let _server = ringbus::server::Server::start(ringbus::server::Config::new(directory.path()))?;
/// let mut publisher = ringbus::connect(&directory)?.channel("main")?.publisher()?;
/// publisher.send("pick.CI.PAS", b"P 12:00:03.120")?;
///
/// let mut batch = ringbus::Batch::new();
/// batch.push("origin", b"34.15 -118.17")?;
/// batch.push("magnitude", b"4.6")?;
/// let last = publisher.send_batch(&batch)?;
/// publisher.sync()?;
/// assert_eq!(last.seq().get(), 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Publisher {
    sink: Sink,
    timeout: Wait,
    single: Single,
}

impl Publisher {
    pub(super) fn open(channel: &Channel) -> Result<Self> {
        Ok(Self {
            sink: Sink::open(channel)?,
            timeout: DEFAULT_TIMEOUT.into(),
            single: Single::default(),
        })
    }

    /// Stores one message, and returns the place just after it.
    #[inline]
    pub fn send(&mut self, type_name: &str, payload: &[u8]) -> Result<Bookmark> {
        self.sink.expect_store();
        self.sink.store(self.single.encode(type_name, payload)?, &self.timeout)
    }

    /// Stores one message with properties.
    pub fn send_with(
        &mut self,
        type_name: &str,
        payload: &[u8],
        metadata: &Metadata,
    ) -> Result<Bookmark> {
        self.sink.store(self.single.encode_with(type_name, payload, metadata)?, &self.timeout)
    }

    /// Stores one message whose payload `build` writes straight into its frame, over `length` zeros.
    ///
    /// The frame enters the ring only afterwards, so a slow `build` holds up nobody.
    #[inline]
    pub fn send_in_place(
        &mut self,
        type_name: &str,
        length: usize,
        build: impl FnOnce(&mut [u8]),
    ) -> Result<Bookmark> {
        self.sink.store(self.single.encode_in_place(type_name, length, build)?, &self.timeout)
    }

    /// Stores one message so that it, and all before it, survive a power cut.
    pub fn send_synced(&mut self, type_name: &str, payload: &[u8]) -> Result<Bookmark> {
        let bookmark = self.send(type_name, payload)?;
        self.sync()?;
        Ok(bookmark)
    }

    /// Stores all of a batch or none of it, and returns the place after its last message.
    /// An empty batch is refused, since it has no such place.
    #[inline]
    pub fn send_batch(&mut self, batch: &Batch) -> Result<Bookmark> {
        if batch.is_empty() {
            return Err(error!(InvalidInput, "cannot send an empty batch"));
        }
        self.sink.store(batch.body(), &self.timeout)
    }

    /// Makes all that has been sent survive a power cut. Publishers that ask at the same time share
    /// one sync, and one that maps the ring needs no server for it.
    pub fn sync(&mut self) -> Result<()> {
        self.sink.sync(self.timeout)
    }

    /// The largest batch or message that this channel takes, as [`Batch::bytes`] counts it:
    /// 4 MiB, or just under an eighth of a ring that is smaller than 32 MiB.
    ///
    /// After a resize it may be out of date, but each send is held to the ring's present limit.
    pub fn max_batch_bytes(&self) -> usize {
        self.sink.max_batch_bytes()
    }

    /// Whether it writes to the ring's memory itself, and not through the server. Then a send that
    /// times out has stored nothing for certain.
    pub fn is_mapped(&self) -> bool {
        matches!(self.sink, Sink::Mapped(_))
    }

    /// Sets how long a send waits for a ring that cannot take it yet, as when the server has
    /// been stopped or cannot be reached. The default is 10 seconds.
    pub fn set_timeout(&mut self, timeout: impl Into<Wait>) {
        self.timeout = timeout.into();
    }
}
