//! ringbus as a contestant, with checksums, timestamps and a regex selection on. An address is a
//! realm's directory or its server's port, and a lane is that realm's main channel.

mod background;
mod burden;
mod carried;
mod datalink;
mod idle;
mod window;
mod worker;

use std::hint::spin_loop;
use std::ops::ControlFlow;

use anyhow::{Result, anyhow, bail};
use ringbus::{Batch, Channel, Event, Publisher, Reader, Selection, Start, Wait};
use workloads::{
    Job, JoinTo, Lane, Link, Pattern, Queue, Receiver, RingbusSetup, Role, Sender, Sending, Setup,
    Transport, Waiting,
};

use crate::background::Background;
use crate::carried::Carried;
use crate::datalink::DataLink;
use crate::window::Windowed;

/// What every receiver selects.
const TYPES: &str = r"^bench\.";

/// A batch is sent once it is this large.
const BATCH_BYTES: usize = 64 * 1024;

/// Upper bounds on the ring space that a message takes beyond its payload, type included.
const BATCHED_OVERHEAD_BYTES: usize = 32;
const SINGLE_OVERHEAD_BYTES: usize = 128;

/// Twice a background publisher's backlog. With more, a reader could lag by much of a short run.
const TCP_WINDOW_BYTES: usize = 32 << 20;

fn main() -> Result<()> {
    let job = Job::from_args()?;
    let Setup::Ringbus(setup) = job.setup else {
        bail!("not a job for ringbus: {}", job.setup);
    };
    let client = Client { job: &job, setup };
    if let Some(burden) = setup.burden {
        burden::impose(&client.managed_channel()?, burden)?;
    }
    match (job.workload.pattern, setup.sending) {
        (Pattern::Acked { .. }, _) if job.role == Role::Reader => {
            workloads::play_queue(&job, &client, setup.take_batch)
        }
        (Pattern::Idle { readers }, _) => idle::play(&client.channel(Lane::Forward)?, readers),
        _ if setup.is_datalink => play(DataLink(client), client),
        _ if setup.join == Some(JoinTo::JetStream) => play(Carried(client), client),
        (_, Sending::Pipelined) => play(Background(client), client),
        _ => play(client, client),
    }
}

fn play(forward: impl Transport, client: Client) -> Result<()> {
    match client.job.workload.pattern {
        Pattern::Stream => {
            workloads::play(client.job, &Windowed::new(forward, client, client.window_messages()))
        }
        _ => workloads::play(client.job, &forward),
    }
}

#[derive(Clone, Copy)]
struct Client<'a> {
    job: &'a Job,
    setup: RingbusSetup,
}

impl Client<'_> {
    fn channel(&self, lane: Lane) -> Result<Channel> {
        Ok(ringbus::connect(self.job.address(lane))?.channel("main")?)
    }

    /// The forward lane, with the right to add subscribers.
    fn managed_channel(&self) -> Result<Channel> {
        Ok(ringbus::connect(&self.job.directory)?.channel("main")?)
    }

    fn window_messages(&self) -> usize {
        let half_ring_bytes = (self.setup.ring_mib << 20) / 2;
        let window_bytes = match self.job.workload.link {
            Link::SharedMemory => half_ring_bytes,
            Link::Tcp => half_ring_bytes.min(TCP_WINDOW_BYTES),
        };
        let overhead_bytes = match self.setup.sending {
            Sending::Single => SINGLE_OVERHEAD_BYTES,
            Sending::Batched | Sending::Pipelined => BATCHED_OVERHEAD_BYTES,
        };
        window_bytes / (self.job.workload.payload_bytes + overhead_bytes)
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
        Ok(Inlet {
            reader: self.channel(lane)?.reader(Selection::matching(TYPES)?, Start::Oldest)?,
            // A reader that may wait spins too while messages flow, and takes fewer of a single
            // sender's cache lines.
            waiting: match (self.job.workload.pattern, self.setup.sending) {
                (Pattern::Stream, Sending::Single) => Waiting::Sleep,
                _ => self.job.workload.waiting,
            },
        })
    }
}

impl Queue for Client<'_> {
    fn worker(&self, lane: Lane, batch: usize) -> Result<impl Receiver> {
        worker::add_subscriber(&self.managed_channel()?)?;
        worker::Worker::new(&self.channel(lane)?, batch)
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
            Sending::Batched | Sending::Pipelined => {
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

pub struct Inlet {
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
