//! iceoryx2 as a contestant. An address is a directory for its bookkeeping, and a lane is a
//! publish-subscribe service that blocks when full. A sleeping reader is woken through an event
//! service of the same name.

use std::hint::spin_loop;
use std::ops::ControlFlow;

use anyhow::{Result, bail};
use iceoryx2::port::{
    listener::Listener, notifier::Notifier, publisher::Publisher, subscriber::Subscriber,
};
use iceoryx2::prelude::*;
use iceoryx2::service::port_factory::{event, publish_subscribe};
use workloads::{Job, Lane, Pattern, Receiver, Sender, Setup, Transport, Waiting};

/// A deep buffer is fastest for streaming; a shallow one keeps a lone message's memory in cache.
const STREAM_BUFFER_MESSAGES: usize = 4096;
const PING_PONG_BUFFER_MESSAGES: usize = 2;

fn main() -> Result<()> {
    let job = Job::from_args()?;
    if job.setup != Setup::Iceoryx2 {
        bail!("not a job for iceoryx2: {}", job.setup);
    }
    set_log_level(LogLevel::Error);
    let mut config = Config::default();
    let root = Path::new(job.address(Lane::Forward).as_bytes())?;
    config.global.set_root_path(&root);
    let node = NodeBuilder::new()
        .config(&config)
        .signal_handling_mode(SignalHandlingMode::Disabled)
        .create()?;
    workloads::play(&job, &Client { node, job: &job })
}

struct Client<'a> {
    node: Node<ipc::Service>,
    job: &'a Job,
}

impl Client<'_> {
    fn messages(
        &self,
        lane: Lane,
    ) -> Result<publish_subscribe::PortFactory<ipc::Service, [u8], ()>> {
        let buffer_messages = match self.job.workload.pattern {
            Pattern::PingPong => PING_PONG_BUFFER_MESSAGES,
            _ => STREAM_BUFFER_MESSAGES,
        };
        Ok(self
            .node
            .service_builder(&service_name(lane)?)
            .publish_subscribe::<[u8]>()
            .max_publishers(1)
            .max_subscribers(1)
            .history_size(0)
            .subscriber_max_buffer_size(buffer_messages)
            .enable_safe_overflow(false)
            .open_or_create()?)
    }

    fn wake_ups(&self, lane: Lane) -> Result<Option<event::PortFactory<ipc::Service>>> {
        if self.job.workload.waiting == Waiting::Spin {
            return Ok(None);
        }
        let builder = self.node.service_builder(&service_name(lane)?);
        Ok(Some(builder.event().open_or_create()?))
    }
}

fn service_name(lane: Lane) -> Result<ServiceName> {
    Ok(ServiceName::new(&format!("{lane:?}"))?)
}

impl Transport for Client<'_> {
    type Sender = Outlet;
    type Receiver = Inlet;

    fn sender(&self, lane: Lane) -> Result<Outlet> {
        let publisher = self
            .messages(lane)?
            .publisher_builder()
            .initial_max_slice_len(self.job.workload.payload_bytes)
            .backpressure_strategy(BackpressureStrategy::RetryUntilDelivered)
            .create()?;
        let notifier =
            self.wake_ups(lane)?.map(|service| service.notifier_builder().create()).transpose()?;
        Ok(Outlet { publisher, notifier })
    }

    fn receiver(&self, lane: Lane) -> Result<Inlet> {
        let subscriber = self.messages(lane)?.subscriber_builder().create()?;
        let listener =
            self.wake_ups(lane)?.map(|service| service.listener_builder().create()).transpose()?;
        Ok(Inlet { subscriber, listener })
    }
}

struct Outlet {
    publisher: Publisher<ipc::Service, [u8], ()>,
    notifier: Option<Notifier<ipc::Service>>,
}

impl Sender for Outlet {
    #[inline]
    fn send(&mut self, payload: &[u8]) -> Result<()> {
        let sample = self.publisher.loan_slice_uninit(payload.len())?;
        sample.write_from_slice(payload).send()?;
        if let Some(notifier) = &self.notifier {
            notifier.notify()?;
        }
        Ok(())
    }
}

struct Inlet {
    subscriber: Subscriber<ipc::Service, [u8], ()>,
    listener: Option<Listener<ipc::Service>>,
}

impl Receiver for Inlet {
    fn receive(&mut self, mut visit: impl FnMut(&[u8]) -> ControlFlow<()>) -> Result<()> {
        loop {
            if let Some(sample) = self.subscriber.receive()? {
                if visit(sample.payload()).is_break() {
                    return Ok(());
                }
            } else if let Some(listener) = &self.listener {
                listener.blocking_wait(|_| {})?;
            } else {
                spin_loop();
            }
        }
    }
}
