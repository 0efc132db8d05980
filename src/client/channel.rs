//! One named ring of a realm.

use super::mapped_feed::MappedFeed;
use super::{Publisher, Reader, Realm};
use crate::error::Result;
use crate::message::{Selection, Start};
use crate::ring::ClientInfo;
use crate::wire::{ChannelStatus, Page, Request, TypeSummary};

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

    /// A new publisher. Make one for each thread; a channel takes 511.
    pub fn publisher(&self) -> Result<Publisher> {
        Publisher::attach(self)
    }

    /// A new reader of the selected messages.
    ///
    /// A bookmark that this ring cannot honour is refused, as
    /// [`ForeignBookmark`](crate::ErrorKind::ForeignBookmark) or
    /// [`AheadOfRing`](crate::ErrorKind::AheadOfRing).
    pub fn reader(&self, selection: Selection, start: Start) -> Result<Reader> {
        let (feed, bookmark) = MappedFeed::attach(self, &selection, start)?;
        Ok(Reader::new(feed, selection, bookmark))
    }

    /// What it holds, and whether it is healthy.
    pub fn status(&self) -> Result<ChannelStatus> {
        self.realm.call(&Request::Status { channel: self.name.clone() })
    }

    /// Its publishers, then its readers, each oldest first.
    pub fn clients(&self) -> Result<Vec<ClientInfo>> {
        self.realm.call(&Request::Clients { channel: self.name.clone() })
    }

    /// A summary of each selected type that it holds, in the order of their names' bytes.
    ///
    /// The list arrives as it is read, so it takes little memory however long it is.
    /// A server makes 8 such lists at a time.
    pub fn types(
        &self,
        selection: Selection,
    ) -> Result<impl Iterator<Item = Result<TypeSummary>> + use<>> {
        let mut connection =
            Some(self.realm.open(&Request::Types { channel: self.name.clone(), selection })?);
        let pages = std::iter::from_fn(move || {
            let page = connection.as_mut()?.reply::<Page<TypeSummary>>();
            connection.take_if(|_| !page.as_ref().is_ok_and(|page| !page.last));
            Some(match page {
                Ok(page) => page.items.into_iter().map(Ok).collect(),
                Err(error) => vec![Err(error)],
            })
        });
        Ok(pages.flatten())
    }
}
