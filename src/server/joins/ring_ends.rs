//! A channel as the source or the destination of a join.

use super::ends::{Sink, Source};
use crate::client::{Channel, Importer, Reader, Wait};
use crate::error::Result;
use crate::message::{Batch, Bookmark, Epochs, Event, Loss, Message, Origin, Seq};
use crate::wire::{Pass, Progress};

/// Large enough to spread the cost of a packet, and small enough to stay in the cache.
const BATCH_BYTES: usize = 256 << 10;
/// A record's head, the lengths of its type and its metadata.
const RECORD_BYTES: usize = 7;

impl Source for Reader {
    #[inline]
    fn next(&mut self, wait: Wait) -> Result<Event<'_>> {
        Reader::next(self, wait)
    }

    fn bookmark(&self) -> Bookmark {
        Reader::bookmark(self)
    }
}

#[derive(Debug)]
pub struct RingSink {
    importer: Importer,
    batch: Batch,
    /// The source's number of the last message in the batch.
    last: Seq,
}

impl RingSink {
    pub fn open(channel: &Channel, join: u64, source: &Epochs) -> Result<Self> {
        Ok(Self {
            importer: Importer::open(channel, join, source)?,
            batch: Batch::new(),
            last: Seq::default(),
        })
    }

    fn send_batch(&mut self, through: Seq) -> Result<()> {
        if !self.batch.is_empty() {
            self.importer.send(&self.batch, through)?;
            self.batch.clear();
        }
        Ok(())
    }
}

impl Sink for RingSink {
    fn progress(&self) -> Progress {
        self.importer.heard.progress
    }

    fn push(&mut self, message: Message<'_>, origin: Origin) -> Result<()> {
        let seq = message.seq();
        let bytes =
            RECORD_BYTES + message.type_name.len() + message.metadata.len() + message.payload.len();
        if bytes > self.importer.heard.max_batch_bytes {
            // The destination may have grown since it last answered.
            self.flush(seq.previous())?;
            self.settle()?;
        }
        let limit = self.importer.heard.max_batch_bytes;
        if bytes > limit {
            tracing::error!(
                "message {seq} is not carried: it takes {bytes} bytes, and the destination's limit is {limit}"
            );
            return self.lose(Loss::of(origin), seq);
        }
        if self.batch.bytes() + bytes > limit.min(BATCH_BYTES) {
            self.send_batch(self.last)?;
        }
        self.last = seq;
        self.batch.push_copy(message)
    }

    fn lose(&mut self, loss: Loss, through: Seq) -> Result<()> {
        self.send_batch(self.last)?;
        self.importer.pass(Pass { through, loss: Some(loss) })
    }

    fn flush(&mut self, through: Seq) -> Result<()> {
        match self.batch.is_empty() {
            true => self.importer.pass(Pass { through, loss: None })?,
            false => self.send_batch(through)?,
        }
        self.importer.hear()
    }

    fn settle(&mut self) -> Result<()> {
        self.importer.settle()
    }
}
