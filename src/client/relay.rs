//! Passes a ring's bell on to a descriptor, since `poll` cannot wait for a futex.

use std::os::fd::OwnedFd;
use std::sync::{Arc, mpsc};
use std::thread;

use crate::error::{Context, Result};
use crate::ring::Roster;

/// A thread that ends soon after this is dropped.
#[derive(Debug)]
pub(super) struct Relay {
    roster: Arc<Roster>,
    tickets: mpsc::SyncSender<u32>,
    pub alarm: Arc<OwnedFd>,
}

impl Relay {
    pub fn spawn(roster: Arc<Roster>, alarm: Arc<OwnedFd>) -> Result<Self> {
        let (tickets, received) = mpsc::sync_channel(1);
        let relay = Self { roster: roster.clone(), tickets, alarm: alarm.clone() };
        let pass_on = move || {
            for ticket in received {
                roster.sleep(ticket, Roster::LONGEST_SLEEP);
                // It fails only if the count is full, and then the alarm is raised already.
                let _ = rustix::io::write(&alarm, &1u64.to_ne_bytes());
            }
        };
        thread::Builder::new()
            .name("ringbus-relay".to_owned())
            .spawn(pass_on)
            .context("cannot start a thread")?;
        Ok(relay)
    }

    /// Has the alarm raised when the bell next rings. The caller must then look once more.
    pub fn arm(&self) {
        // If a ticket is waiting already, that one raises the alarm no later.
        let _ = self.tickets.try_send(self.roster.listen());
    }
}
