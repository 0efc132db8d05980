//! Writes through a join: a send is confirmed once the join counts it as stored at its destination.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ringbus::Realm;
use workloads::{Lane, Sender, Transport};

use crate::{Client, Inlet, Outlet};

/// Asking costs the server time, and the last wait of a run is too long by up to this much.
const POLL_INTERVAL: Duration = Duration::from_millis(2);

pub struct Carried<'a>(pub Client<'a>);

impl Transport for Carried<'_> {
    type Sender = Feeder;
    type Receiver = Inlet;

    fn sender(&self, lane: Lane) -> Result<Feeder> {
        Ok(Feeder {
            outlet: self.0.sender(lane)?,
            realm: ringbus::connect(&self.0.job.directory)?,
            half_window: self.0.window_messages() as u64 / 2,
            sent: 0,
        })
    }

    fn receiver(&self, lane: Lane) -> Result<Inlet> {
        self.0.receiver(lane)
    }
}

/// Keeps the join supplied, and never laps it.
pub struct Feeder {
    outlet: Outlet,
    realm: Realm,
    half_window: u64,
    sent: u64,
}

impl Feeder {
    fn settle(&mut self, down_to: u64) -> Result<()> {
        self.outlet.flush()?;
        loop {
            let join = self.realm.joins()?.pop().context("there is no join")?;
            ensure!(join.counts.lost == 0 && join.last_error.is_none(), "it failed: {join:?}");
            if join.counts.carried + down_to >= self.sent {
                return Ok(());
            }
            sleep(POLL_INTERVAL);
        }
    }
}

impl Sender for Feeder {
    fn send(&mut self, payload: &[u8]) -> Result<()> {
        self.outlet.send(payload)?;
        self.sent += 1;
        if self.sent.is_multiple_of(self.half_window) {
            self.settle(self.half_window)?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.settle(0)
    }
}
