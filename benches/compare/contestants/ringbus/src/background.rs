//! Pipelined sending: plain `send` calls on a background publisher with the default backlog.

use anyhow::Result;
use ringbus::{BackgroundPublisher, Backlog, Wait};
use workloads::{Lane, Sender, Transport};

use crate::{Client, Inlet};

pub struct Background<'a>(pub Client<'a>);

impl Transport for Background<'_> {
    type Sender = Queue;
    type Receiver = Inlet;

    fn sender(&self, lane: Lane) -> Result<Queue> {
        Ok(Queue {
            publisher: self.0.channel(lane)?.background_publisher(Backlog::default())?,
            message_type: "bench.0".to_owned(),
        })
    }

    fn receiver(&self, lane: Lane) -> Result<Inlet> {
        self.0.receiver(lane)
    }
}

pub struct Queue {
    publisher: BackgroundPublisher,
    /// Not a constant, which would spare it checks that the other senders pay for.
    message_type: String,
}

impl Sender for Queue {
    #[inline(always)]
    fn send(&mut self, payload: &[u8]) -> Result<()> {
        self.publisher.send(&self.message_type, payload)?;
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.publisher.flush(Wait::Forever)?;
        Ok(())
    }
}
