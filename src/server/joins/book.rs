//! What the joins and mounts of a realm are: one small file, `joins.json`, replaced atomically.
//!
//! It holds their credentials, so only its owner may read it.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{MAX_JOINS, MAX_MOUNTS};
use crate::client::Address;
use crate::error::{Result, error};
use crate::message::{Bookmark, Epoch};
use crate::server::database;
use crate::wire::{Credentials, End, JoinOptions};

const FILE: &str = "joins.json";
const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Book {
    pub joins: Vec<Definition>,
    pub mounts: BTreeMap<String, MountDefinition>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    /// Random. Its destination keeps its progress under this and its source's epoch.
    pub id: u64,
    pub source: End,
    pub destination: End,
    pub options: JoinOptions,
    /// The place in its source where it began, and the epoch of that place.
    pub start: Bookmark,
    pub start_epoch: Epoch,
    pub is_paused: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MountDefinition {
    pub address: String,
    pub credentials: Credentials,
}

impl Definition {
    pub fn uses(&self, name: &str) -> bool {
        [&self.source, &self.destination]
            .into_iter()
            .any(|end| matches!(end, End::Mounted { mount, .. } if mount == name))
    }
}

impl MountDefinition {
    pub fn new(address: &str, credentials: Credentials) -> Result<Self> {
        match Address::parse(Path::new(address))? {
            Address::Remote { .. } => Ok(Self { address: address.to_owned(), credentials }),
            Address::Local(_) => Err(error!(
                InvalidInput,
                "invalid address {address:?}: expected HOST:PORT or ringbus+tls://HOST:PORT"
            )),
        }
    }
}

impl Book {
    pub fn load(directory: &Path) -> Result<Self> {
        Ok(database::load_json(&directory.join(FILE), VERSION)?.unwrap_or_default())
    }

    pub fn position(&self, source: &End, destination: &End) -> Result<usize> {
        let found = self
            .joins
            .iter()
            .position(|join| join.source == *source && join.destination == *destination);
        found.ok_or_else(|| {
            error!(NotFound, "this server runs no join from {source} to {destination}")
        })
    }

    pub fn check_room_for_join(&self, source: &End, destination: &End) -> Result<()> {
        if self.position(source, destination).is_ok() {
            Err(error!(AlreadyExists, "the join from {source} to {destination} exists already"))
        } else if self.joins.len() >= MAX_JOINS {
            Err(error!(LimitReached, "the server has {MAX_JOINS} joins, which is the limit"))
        } else {
            Ok(())
        }
    }

    /// Whether this mount would change anything. Fails if it may not be made.
    pub fn needs_mount(&self, name: &str, mount: &MountDefinition, replace: bool) -> Result<bool> {
        match self.mounts.get(name) {
            Some(_) if !replace => Err(error!(AlreadyExists, "mount {name:?} exists already")),
            None if self.mounts.len() >= MAX_MOUNTS => {
                Err(error!(LimitReached, "the server has {MAX_MOUNTS} mounts, which is the limit"))
            }
            known => Ok(known != Some(mount)),
        }
    }

    /// Makes the change on disk and then in memory, or not at all.
    pub fn change(&mut self, directory: &Path, change: impl FnOnce(&mut Self)) -> Result<()> {
        let mut changed = self.clone();
        change(&mut changed);
        database::save_json(&directory.join(FILE), &changed, VERSION)?;
        *self = changed;
        Ok(())
    }
}
