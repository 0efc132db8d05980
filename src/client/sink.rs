//! Where a publisher's frames go: straight into the ring, or to its server.

use super::attachment::Attachment;
use super::mapped_sink::MappedSink;
use super::remote_sink::RemoteSink;
use super::{Channel, Wait};
use crate::error::Result;
use crate::message::{Body, Bookmark};
use crate::ring::Role;

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "a box would cost the fast one a load in each send")]
pub(super) enum Sink {
    Mapped(MappedSink),
    Remote(RemoteSink),
}

impl Sink {
    pub fn open(channel: &Channel) -> Result<Self> {
        match Attachment::request(channel, Role::Publisher, String::new())? {
            Some(attachment) => MappedSink::new(attachment).map(Self::Mapped),
            None => RemoteSink::open(channel).map(Self::Remote),
        }
    }

    /// A hint that a frame is about to be encoded and stored.
    #[inline(always)]
    pub fn expect_store(&self) {
        if let Self::Mapped(sink) = self {
            sink.expect_store();
        }
    }

    #[inline(always)]
    pub fn store(&mut self, body: Body<'_>, timeout: &Wait) -> Result<Bookmark> {
        match self {
            Self::Mapped(sink) => sink.store(body, timeout),
            Self::Remote(sink) => sink.store(body, *timeout),
        }
    }

    pub fn sync(&mut self, timeout: Wait) -> Result<()> {
        match self {
            Self::Mapped(sink) => sink.sync(),
            Self::Remote(sink) => sink.sync(timeout),
        }
    }

    pub fn max_batch_bytes(&self) -> usize {
        match self {
            Self::Mapped(sink) => sink.max_batch_bytes(),
            Self::Remote(sink) => sink.max_batch_bytes,
        }
    }
}
