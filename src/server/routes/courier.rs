//! What a kind of destination provides, and the thread on which it delivers a batch.
//!
//! A courier may block for as long as its peer likes. So it has a thread to itself, and its worker
//! stays free to renew leases, to keep the time, and to walk away.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, thread};

use rustix::process::{Pid, Signal, kill_process_group};

use super::parcel::{Origin, Parcel};
use crate::client::Outcome;
use crate::message::Taken;
use crate::server::lock;

/// The destination gave no verdict, for this reason, and the courier is of no more use.
#[derive(Debug)]
pub struct Down(pub String);

pub type Attempt = Result<Outcome, Down>;

/// Delivers the messages of one batch, over one connection if it has any.
pub type Courier<'a> = Box<dyn FnMut(Parcel<'_>) -> Attempt + 'a>;

/// A destination, checked and ready for use.
pub trait Depot: Send + Sync {
    fn courier<'a>(&'a self, leash: &'a Leash) -> Courier<'a>;
}

/// Lets a worker kill the process group that its courier is waiting for.
#[derive(Debug, Default)]
pub struct Leash(pub Mutex<Held>);

#[derive(Debug, Default, PartialEq, Eq)]
pub enum Held {
    #[default]
    Nothing,
    /// Its leader is not reaped yet, so the number cannot have gone to another.
    Group(Pid),
    /// The worker has gone, and nothing more may be started.
    Cut,
}

/// The worker's end of a courier's thread. Dropping it kills a running command. A courier that
/// waits on the network is left to its own timeout, and starts nothing more.
#[derive(Debug)]
pub struct Trip {
    orders: Sender<usize>,
    attempts: Receiver<Attempt>,
    leash: Arc<Leash>,
}

impl Trip {
    pub fn start(depot: Arc<dyn Depot>, origin: Origin, takes: Arc<[Taken]>) -> io::Result<Self> {
        let ((orders, ordered), (attempted, attempts)) = (mpsc::channel(), mpsc::channel());
        let trip = Self { orders, attempts, leash: Arc::default() };
        let leash = trip.leash.clone();
        thread::Builder::new().name("ringbus-courier".into()).spawn(move || {
            let messages = Vec::from_iter(takes.iter().flat_map(Taken::messages));
            let mut courier = depot.courier(&leash);
            for index in ordered {
                let (message, tries) = messages[index];
                // The worker may have given up.
                let _ = attempted.send(courier(Parcel { origin: &origin, message, tries }));
            }
        })?;
        Ok(trip)
    }

    /// Begins to deliver the message at this place in the batch.
    pub fn order(&self, index: usize) {
        // If the thread has ended, `attempt` says so.
        let _ = self.orders.send(index);
    }

    /// What came of the last order, if it ends within `wait`.
    pub fn attempt(&self, wait: Duration) -> Option<Attempt> {
        match self.attempts.recv_timeout(wait) {
            Ok(attempt) => Some(attempt),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(Err(Down("the delivery panicked".into()))),
        }
    }
}

impl Drop for Trip {
    fn drop(&mut self) {
        let mut held = lock(&self.leash.0);
        if let Held::Group(leader) = std::mem::replace(&mut *held, Held::Cut) {
            // It may just have ended by itself.
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}
