//! A JetStream subject as the source or the destination of a join.
//!
//! Both directions are blocking code over a [`connection`] of their own. Neither mends anything but
//! what an [`unreadable`] message breaks. Any doubt is an error, after which the join opens its ends again and learns from the stream where
//! it stands. [`chain`] is what keeps the order through that.

mod chain;
mod connection;
mod cursor;
mod envelope;
mod inbound;
mod ledger;
mod outbound;
mod reconcile;
mod stream;
mod trail;
mod unreadable;

use std::path::Path;
use std::sync::{Arc, Mutex};

use super::ends::{Sink, Source};
use crate::error::Result;
use crate::message::{Bookmark, Epochs, RingId, Selection, Seq, Start};
use crate::server::lock;
use crate::wire::Credentials;
use connection::{Connection, Servers};
use stream::{IfMissing, Stream};
use trail::Trail;

#[derive(Clone, Debug)]
pub struct Subject {
    /// The realm's directory.
    directory: Arc<Path>,
    servers: Servers,
    name: String,
    /// Kept between one look at the lag and the next.
    watched: Arc<Mutex<Option<Stream>>>,
}

impl Subject {
    pub fn new(
        directory: &Arc<Path>,
        seeds: &[String],
        tls: bool,
        name: &str,
        credentials: &Credentials,
    ) -> Result<Self> {
        Ok(Self {
            directory: directory.clone(),
            servers: Servers::new(seeds, tls, credentials)?,
            name: name.to_owned(),
            watched: Arc::default(),
        })
    }

    pub fn open_source(&self, selection: &Selection, start: Start) -> Result<Box<dyn Source>> {
        Ok(Box::new(inbound::Inbound::open(self, selection, start)?))
    }

    pub fn resume_source(
        &self,
        join: u64,
        selection: &Selection,
        after: Bookmark,
    ) -> Result<Box<dyn Source>> {
        Ok(Box::new(inbound::Inbound::resume(self, join, selection, after)?))
    }

    pub fn epochs(&self, join: u64, ring: RingId) -> Result<Epochs> {
        Ok(Trail::load(&self.directory, join, ring)?.epochs().clone())
    }

    pub fn open_sink(&self, join: u64, source: &Epochs) -> Result<Box<dyn Sink>> {
        Ok(Box::new(outbound::Outbound::open(self, join, source)?))
    }

    pub fn lag(&self, through: Seq) -> Result<u64> {
        let mut watched = lock(&self.watched);
        let stream = watched.take().map_or_else(|| self.stream(IfMissing::Fail), Ok)?;
        let state = stream.state()?;
        *watched = Some(stream);
        Ok(state.last_seq.saturating_sub(through.get()).min(state.messages))
    }

    pub fn forget(&self, join: u64) {
        ledger::Ledger::delete(&self.directory, join);
        Trail::delete(&self.directory, join);
    }

    fn stream(&self, if_missing: IfMissing) -> Result<Stream> {
        Stream::find(Connection::open(&self.servers)?, &self.name, if_missing)
    }
}
