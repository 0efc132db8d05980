//! One server, as its clients see it.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::Channel;
use super::connection::Connection;
use super::connector::Dialer;
use crate::error::{Result, error};
use crate::ring::Excess;
use crate::wire::{ChannelOptions, ChannelStatus, Page, Request, Resized, ServerInfo};

/// One server, and the channels that it owns. [`connect`](crate::connect) gives one.
///
/// It holds no connection. So it is cheap to clone, may be shared by threads and by a forked
/// child, and outlives restarts of the server.
#[derive(Clone, Debug)]
pub struct Realm(pub(super) Arc<Dialer>);

impl Realm {
    /// The channel of this name. `"main"` always exists, and `/MOUNT/NAME` is one of a mounted realm.
    pub fn channel(&self, name: &str) -> Result<Channel> {
        self.call::<()>(&Request::Find { channel: name.to_owned() })?;
        Ok(Channel { realm: self.clone(), name: name.to_owned() })
    }

    /// The channels in which this client has any right, in the order of their names.
    pub fn channels(&self) -> Result<Vec<ChannelStatus>> {
        self.list(&Request::Channels)?.collect()
    }

    /// Creates a channel, with all its space reserved, or fails with
    /// [`AlreadyExists`](crate::ErrorKind::AlreadyExists). This needs the right to administer it.
    pub fn create_channel(&self, name: &str, options: ChannelOptions) -> Result<Channel> {
        self.change::<()>(&Request::Create { channel: name.to_owned(), options })?;
        Ok(Channel { realm: self.clone(), name: name.to_owned() })
    }

    /// Gives a channel another size, and keeps its messages, bookmarks and clients. This needs the
    /// right to administer it, and room on the disk for both sizes.
    pub fn resize_channel(&self, name: &str, size: u64, excess: Excess) -> Result<Resized> {
        self.change(&Request::Resize { channel: name.to_owned(), size, excess })
    }

    /// Deletes a channel and its messages, after which its clients get
    /// [`NotFound`](crate::ErrorKind::NotFound). This needs the right to administer it.
    pub fn delete_channel(&self, name: &str) -> Result<()> {
        self.change(&Request::Delete { channel: name.to_owned() })
    }

    /// Asks the server who it is.
    pub fn server(&self) -> Result<ServerInfo> {
        self.call(&Request::Hello)
    }

    pub(crate) fn dialer(&self) -> &Dialer {
        &self.0
    }

    pub(super) fn open(&self, request: &Request) -> Result<Connection> {
        Connection::open(&self.0, request)
    }

    pub(super) fn call<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        self.open(request)?.reply()
    }

    /// Waits for the outcome of a change, for as long as the server shows that it is at work.
    fn change<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        let outcome = self.list(request)?.next();
        outcome.unwrap_or_else(|| Err(error!(Protocol, "the server did not say what it has done")))
    }

    /// The items of a reply that comes in pages, as they arrive.
    pub(super) fn list<T: DeserializeOwned>(
        &self,
        request: &Request,
    ) -> Result<impl Iterator<Item = Result<T>> + use<T>> {
        let mut connection = Some(self.open(request)?);
        let pages = std::iter::from_fn(move || {
            let page = connection.as_mut()?.reply::<Page<T>>();
            connection.take_if(|_| !page.as_ref().is_ok_and(|page| !page.last));
            Some(match page {
                Ok(page) => page.items.into_iter().map(Ok).collect(),
                Err(error) => vec![Err(error)],
            })
        });
        Ok(pages.flatten())
    }
}
