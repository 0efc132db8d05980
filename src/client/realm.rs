//! The way in to a server.

use std::path::{self, Path};
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::Channel;
use super::connection::Connection;
use crate::error::{Context, Result};
use crate::wire::{Request, ServerInfo};

/// Reaches the server that owns `directory`.
///
/// Fails with [`NoServer`](crate::ErrorKind::NoServer) if none answers.
pub fn connect(directory: impl AsRef<Path>) -> Result<Realm> {
    let directory = path::absolute(directory).context("invalid directory")?;
    let realm = Realm { directory: directory.into() };
    realm.server()?;
    Ok(realm)
}

/// One server, and the channels that it owns.
///
/// It holds no connection. So it is cheap to clone, may be shared by threads and by a forked
/// child, and outlives restarts of the server.
#[derive(Clone, Debug)]
pub struct Realm {
    pub(super) directory: Arc<Path>,
}

impl Realm {
    /// The channel of this name. `"main"` always exists.
    pub fn channel(&self, name: &str) -> Result<Channel> {
        self.call::<()>(&Request::Find { channel: name.to_owned() })?;
        Ok(Channel { realm: self.clone(), name: name.to_owned() })
    }

    /// Asks the server who it is.
    pub fn server(&self) -> Result<ServerInfo> {
        self.call(&Request::Hello)
    }

    pub(super) fn open(&self, request: &Request) -> Result<Connection> {
        Connection::open(&self.directory, request)
    }

    pub(super) fn call<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        self.open(request)?.reply()
    }
}
