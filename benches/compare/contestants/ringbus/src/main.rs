//! ringbus as a contestant, with checksums, timestamps and a regex selection on. An address is a
//! realm's directory, and a lane is that realm's main channel.

mod window;

use std::hint::spin_loop;
use std::ops::ControlFlow;

use anyhow::{Result, anyhow, bail};
use ringbus::{Batch, Channel, Event, Publisher, Reader, Selection, Start, Wait};
use workloads::{
    Job, Lane, Pattern, Receiver, RingbusSetup, Sender, Sending, Setup, Transport, Waiting,
};

use crate::window::Windowed;

/// A batch is sent once it is this large.
const BATCH_BYTES: usize = 64 * 1024;

/// Upper bounds on the ring space that a message takes beyond its payload, type included.
const BATCHED_OVERHEAD_BYTES: usize = 32;
const SINGLE_OVERHEAD_BYTES: usize = 128;

fn main() -> Result<()> {
    let job = Job::from_args()?;
    let Setup::Ringbus(setup) = job.setup else {
        bail!("not a job for ringbus: {}", job.setup);
    };
    let client = Client { job: &job, setup };
    if job.workload.pattern == Pattern::Stream {
        let window_messages = messages_in_half_a_ring(setup, job.workload.payload_bytes);
        workloads::play(&job, &Windowed::new(client, window_messages))
    } else {
        workloads::play(&job, &client)
    }
}

fn messages_in_half_a_ring(setup: RingbusSetup, payload_bytes: usize) -> usize {
    let overhead_bytes = match setup.sending {
        Sending::Single => SINGLE_OVERHEAD_BYTES,
        Sending::Batched => BATCHED_OVERHEAD_BYTES,
    };
    (setup.ring_mib << 20) / 2 / (payload_bytes + overhead_bytes)
}

struct Client<'a> {
    job: &'a Job,
    setup: RingbusSetup,
}

impl Client<'_> {
    fn channel(&self, lane: Lane) -> Result<Channel> {
        Ok(ringbus::connect(self.job.address(lane))?.channel("main")?)
    }
}

impl Transport for Client<'_> {
    type Sender = Outlet;
    type Receiver = Inlet;

    fn sender(&self, lane: Lane) -> Result<Outlet> {
        let types = (0..self.setup.type_count).map(|index| format!("bench.{index}"));
        Ok(Outlet {
            publisher: self.channel(lane)?.publisher()?,
            sending: self.setup.sending,
            types: types.collect(),
            next_type: 0,
            batch: Batch::new(),
        })
    }

    fn receiver(&self, lane: Lane) -> Result<Inlet> {
        let selection = Selection::matching(r"^bench\.")?;
        Ok(Inlet {
            reader: self.channel(lane)?.reader(selection, Start::Now)?,
            waiting: self.job.workload.waiting,
        })
    }
}

struct Outlet {
    publisher: Publisher,
    sending: Sending,
    types: Vec<String>,
    next_type: usize,
    batch: Batch,
}

impl Sender for Outlet {
    #[inline(always)]
    fn send(&mut self, payload: &[u8]) -> Result<()> {
        let message_type = match &self.types[..] {
            [only] => only,
            types => {
                self.next_type =
                    if self.next_type + 1 == types.len() { 0 } else { self.next_type + 1 };
                &types[self.next_type]
            }
        };

        match self.sending {
            Sending::Single => {
                self.publisher.send(message_type, payload)?;
            }
            Sending::Batched => {
                self.batch.push(message_type, payload)?;
                if self.batch.bytes() >= BATCH_BYTES {
                    self.flush()?;
                }
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn flush(&mut self) -> Result<()> {
        if !self.batch.is_empty() {
            self.publisher.send_batch(&self.batch)?;
            self.batch.clear();
        }
        Ok(())
    }
}

struct Inlet {
    reader: Reader,
    waiting: Waiting,
}

impl Receiver for Inlet {
    fn receive(&mut self, mut visit: impl FnMut(&[u8]) -> ControlFlow<()>) -> Result<()> {
        let wait = match self.waiting {
            Waiting::Spin => Wait::No,
            Waiting::Sleep => Wait::Forever,
        };
        self.reader.for_each(wait, |event| match event {
            Event::Message(message) => visit(message.payload()).map_break(Ok),
            Event::Gap(gap) => ControlFlow::Break(Err(anyhow!("the reader met a gap: {gap:?}"))),
            Event::Idle => {
                spin_loop();
                ControlFlow::Continue(())
            }
        })?
    }
}
