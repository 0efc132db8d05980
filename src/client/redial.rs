//! One try at reconnecting a reader, on a thread of its own.
//!
//! Looking up a name, or calling a server that has gone silent, can take many seconds. A reader's
//! wait must end on time all the same, and the others of its group must go on.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use super::Realm;
use super::connection::Connection;
use crate::error::{Context, Result, error};
use crate::message::Bookmark;
use crate::wire::Request;

/// The mutex is never locked. It only keeps a reader `Sync`.
#[derive(Debug)]
pub(super) struct Redial(Mutex<Receiver<Result<Connection>>>);

impl Redial {
    pub fn start(realm: Realm, request: Request) -> Result<Self> {
        let (sender, outcome) = mpsc::sync_channel(1);
        let dial = move || {
            let accept = |mut line: Connection| line.reply::<Bookmark>().map(|_| line);
            // The reader may be gone by now.
            let _ = sender.send(realm.open(&request).and_then(accept));
        };
        thread::Builder::new()
            .name("ringbus-redial".to_owned())
            .spawn(dial)
            .context("cannot start a thread")?;
        Ok(Self(Mutex::new(outcome)))
    }

    /// The connection, if the try ends within `patience`.
    pub fn finish(&mut self, patience: Duration) -> Result<Option<Connection>> {
        match self.0.get_mut().unwrap_or_else(PoisonError::into_inner).recv_timeout(patience) {
            Ok(outcome) => outcome.map(Some),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(error!(Io, "cannot reconnect: it panicked")),
        }
    }
}
