//! Channels' names, and the files in a realm's directory that they stand for.
//!
//! A channel's files are its name and a suffix. No name holds a slash, and no suffix ends like
//! another, so a name can neither leave the directory nor reach another's file.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::sync::{Condvar, Mutex, PoisonError};

use super::lock;
use crate::error::{Context, Result};
use crate::ring::Staged;
use crate::wire::check_channel_name;

/// The channels that have a ring in the directory. Files that a crash left half made are removed.
pub(super) fn discover(directory: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(directory).context(format_args!("cannot list {directory:?}"))? {
        let file = entry.context(format_args!("cannot list {directory:?}"))?.file_name();
        let file = file.to_string_lossy();
        if let Some(name) = file.strip_suffix(".ring") {
            match check_channel_name(name) {
                Ok(()) => names.push(name.to_owned()),
                Err(cause) => tracing::warn!("{file:?} is not served: {cause}"),
            }
        } else if let Some(ring) = file.strip_suffix(".new").filter(|it| it.ends_with(".ring")) {
            Staged::clean_up(&directory.join(ring));
        }
    }
    Ok(names)
}

/// Lets one change at a time happen to each name.
#[derive(Debug, Default)]
pub(super) struct Turns {
    taken: Mutex<HashSet<String>>,
    freed: Condvar,
}

#[derive(Debug)]
pub(super) struct Turn<'a>(&'a Turns, &'a str);

impl Turns {
    pub fn take<'a>(&'a self, name: &'a str) -> Turn<'a> {
        let taken = self.freed.wait_while(lock(&self.taken), |taken| taken.contains(name));
        taken.unwrap_or_else(PoisonError::into_inner).insert(name.to_owned());
        Turn(self, name)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        lock(&self.0.taken).remove(self.1);
        self.0.freed.notify_all();
    }
}
