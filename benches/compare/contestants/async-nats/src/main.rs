//! NATS's own client as a contestant: the direct way to do what a join to JetStream does. It only
//! writes, to a stream on disk, with a window of acknowledgements on the way.

use std::collections::VecDeque;

use anyhow::{Result, bail, ensure};
use async_nats::Subject;
use async_nats::jetstream::context::PublishAckFuture;
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::{self, Context, stream};
use tokio::runtime::{Builder, Runtime};
use workloads::{Job, Lane, Sender, Setup};

/// The runtime is entered once for this many.
const WRITES_PER_TURN: usize = 256;
const WINDOW_WRITES: usize = 4096;
const SUBJECT: &str = "forward.bench.0";

fn main() -> Result<()> {
    let job = Job::from_args()?;
    let Setup::AsyncNats { has_ids } = job.setup else {
        bail!("not a job for async-nats: {}", job.setup);
    };
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let context = runtime.block_on(async {
        let context = jetstream::new(async_nats::connect(job.address(Lane::Forward)).await?);
        let (name, subjects) = ("forward".to_owned(), vec![SUBJECT.to_owned()]);
        context.create_stream(stream::Config { name, subjects, ..Default::default() }).await?;
        anyhow::Ok(context)
    })?;
    let (queued, unconfirmed) = Default::default();
    let writer = &mut Writer { context, has_ids, sent: 0, queued, unconfirmed, runtime };
    workloads::on_cue(|| workloads::write::publish(&job.workload, writer).map(Some))
}

struct Writer {
    context: Context,
    has_ids: bool,
    sent: u64,
    queued: Vec<PublishMessage>,
    unconfirmed: VecDeque<PublishAckFuture>,
    runtime: Runtime,
}

impl Writer {
    fn settle(&mut self, down_to: usize) -> Result<()> {
        self.runtime.block_on(async {
            for message in self.queued.drain(..) {
                let subject = Subject::from_static(SUBJECT);
                self.unconfirmed.push_back(self.context.send_publish(subject, message).await?);
            }
            for write in self.unconfirmed.drain(..self.unconfirmed.len().saturating_sub(down_to)) {
                ensure!(!write.await?.duplicate, "JetStream dropped a message as a duplicate");
            }
            Ok(())
        })
    }
}

impl Sender for Writer {
    fn send(&mut self, payload: &[u8]) -> Result<()> {
        let message = PublishMessage::build().payload(payload.to_vec().into());
        self.sent += 1;
        self.queued.push(match self.has_ids {
            true => message.message_id(self.sent.to_string()),
            false => message,
        });
        if self.queued.len() == WRITES_PER_TURN {
            self.settle(WINDOW_WRITES)?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.settle(0)
    }
}
