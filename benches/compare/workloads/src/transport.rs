//! What a contestant implements: one-way delivery of payloads, in order and without loss.

use std::ops::ControlFlow;

use anyhow::Result;
use serde::{Deserialize, Serialize};

/// A direction between the two processes.
#[derive(Clone, Copy, Debug)]
pub enum Lane {
    /// From the publisher to the reader.
    Forward,
    /// From the reader to the publisher.
    Back,
}

/// What a receiver does while there is no message.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Waiting {
    Spin,
    Sleep,
}

/// Opens the ends of lanes. Both processes open all their ends before either sends.
pub trait Transport {
    type Sender: Sender;
    type Receiver: Receiver;

    fn sender(&self, lane: Lane) -> Result<Self::Sender>;
    fn receiver(&self, lane: Lane) -> Result<Self::Receiver>;
}

/// A transport whose server can keep a reader's place.
pub trait Queue: Transport {
    /// A receiver that takes this many at a time, and acknowledges each batch while it takes the
    /// next. It returns only when every acknowledgement is confirmed.
    fn worker(&self, lane: Lane, batch: usize) -> Result<impl Receiver>;
}

pub trait Sender {
    /// Copies `payload` into the lane, waiting for room if there is none.
    fn send(&mut self, payload: &[u8]) -> Result<()>;

    /// Makes every earlier send visible and confirmed. Only a sender that batches has anything to do.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

pub trait Receiver {
    /// Passes each payload to `visit` until it breaks.
    ///
    /// Workloads break only when no further message is in flight, so a receiver that polls for
    /// several messages at once may finish its poll first.
    fn receive(&mut self, visit: impl FnMut(&[u8]) -> ControlFlow<()>) -> Result<()>;
}
