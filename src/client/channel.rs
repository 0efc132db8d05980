//! One named ring of a realm.

use super::feed::Feed;
use super::{BackgroundPublisher, Backlog, Publisher, Reader, Realm};
use crate::error::Result;
use crate::message::{Epochs, Selection, Start};
use crate::ring::ClientInfo;
use crate::wire::{ChannelStatus, Request, TypeSummary};

/// A named ring. Like a [`Realm`], it holds no connection and is cheap to clone.
#[derive(Clone, Debug)]
pub struct Channel {
    pub(super) realm: Realm,
    pub(super) name: String,
}

impl Channel {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A new publisher, whose sends wait for their confirmation. Make one for each thread.
    pub fn publisher(&self) -> Result<Publisher> {
        Publisher::open(self)
    }

    /// A new publisher that queues messages, and sends them from a thread of its own.
    pub fn background_publisher(&self, backlog: Backlog) -> Result<BackgroundPublisher> {
        BackgroundPublisher::open(self, backlog)
    }

    /// A new reader of the selected messages.
    ///
    /// A bookmark that this ring cannot honour is refused, as
    /// [`ForeignBookmark`](crate::ErrorKind::ForeignBookmark) or
    /// [`AheadOfRing`](crate::ErrorKind::AheadOfRing).
    pub fn reader(&self, selection: Selection, start: Start) -> Result<Reader> {
        let (feed, bookmark) = Feed::open(self, &selection, start)?;
        Ok(Reader::new(feed, selection, bookmark))
    }

    /// What it holds, and whether it is healthy.
    pub fn status(&self) -> Result<ChannelStatus> {
        self.realm.call(&Request::Status { channel: self.name.clone() })
    }

    pub(crate) fn epochs(&self) -> Result<Epochs> {
        self.realm.call(&Request::Epochs { channel: self.name.clone() })
    }

    /// Its publishers, then its readers, each oldest first.
    pub fn clients(&self) -> Result<Vec<ClientInfo>> {
        self.realm.list(&Request::Clients { channel: self.name.clone() })?.collect()
    }

    /// A summary of each selected type that it holds, in the order of their names' bytes.
    ///
    /// The list arrives as it is read, so it takes little memory however long it is.
    /// With a filter over properties the server reads the whole ring, for 8 such lists at a time.
    pub fn types(
        &self,
        selection: Selection,
    ) -> Result<impl Iterator<Item = Result<TypeSummary>> + use<>> {
        self.realm
            .list(&Request::Types { channel: self.name.clone(), selection: (&selection).into() })
    }
}
