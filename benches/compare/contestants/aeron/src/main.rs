//! Aeron IPC as a contestant. An address is the media driver's directory, and a lane is a stream.

use std::hint::spin_loop;
use std::ops::ControlFlow;
use std::thread::yield_now;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use rusteron_client::{
    AERON_IPC_STREAM, Aeron, AeronBufferClaim, AeronExclusivePublication, AeronOfferError,
    AeronPublication, AeronSubscription, Handlers,
};
use workloads::{Job, Lane, Publication, Receiver, Sender, Setup, Transport, Waiting};

const DRIVER_TIMEOUT: Duration = Duration::from_secs(10);
const FRAGMENTS_PER_POLL: usize = 256;

fn main() -> Result<()> {
    let job = Job::from_args()?;
    let Setup::Aeron(setup) = job.setup else {
        bail!("not a job for Aeron: {}", job.setup);
    };
    ensure!(job.workload.waiting == Waiting::Spin, "Aeron only polls");
    let client = Client {
        aeron: Aeron::connect_dir(job.address(Lane::Forward))?,
        publication: setup.publication,
    };
    workloads::play(&job, &client)
}

struct Client {
    aeron: Aeron,
    publication: Publication,
}

impl Transport for Client {
    type Sender = Publisher;
    type Receiver = Subscriber;

    fn sender(&self, lane: Lane) -> Result<Publisher> {
        Ok(match self.publication {
            Publication::Shared => Publisher::Shared(
                self.aeron
                    .async_add_publication(AERON_IPC_STREAM, stream_id(lane))?
                    .poll_blocking(DRIVER_TIMEOUT)?,
            ),
            Publication::Exclusive => Publisher::Exclusive(
                self.aeron
                    .async_add_exclusive_publication(AERON_IPC_STREAM, stream_id(lane))?
                    .poll_blocking(DRIVER_TIMEOUT)?,
                AeronBufferClaim::new_zeroed_on_stack(),
            ),
        })
    }

    fn receiver(&self, lane: Lane) -> Result<Subscriber> {
        let pending = self.aeron.async_add_subscription(
            AERON_IPC_STREAM,
            stream_id(lane),
            Handlers::NONE,
            Handlers::NONE,
        )?;
        Ok(Subscriber(pending.poll_blocking(DRIVER_TIMEOUT)?))
    }
}

fn stream_id(lane: Lane) -> i32 {
    1 + lane as i32
}

enum Publisher {
    Shared(AeronPublication),
    Exclusive(AeronExclusivePublication, AeronBufferClaim),
}

impl Sender for Publisher {
    #[inline]
    fn send(&mut self, payload: &[u8]) -> Result<()> {
        match self {
            Self::Shared(publication) => retry(|| publication.offer(payload)),
            Self::Exclusive(publication, claim) => {
                retry(|| publication.try_claim(payload.len(), claim))?;
                claim.data().copy_from_slice(payload);
                claim.commit()?;
                Ok(())
            }
        }
    }
}

/// Waits out back pressure. It yields because the driver, which lifts it, may share this core.
#[inline]
fn retry(mut attempt: impl FnMut() -> Result<i64, AeronOfferError>) -> Result<()> {
    loop {
        match attempt() {
            Ok(_) => return Ok(()),
            Err(error) if error.is_retryable() => yield_now(),
            Err(error) => return Err(error.into()),
        }
    }
}

struct Subscriber(AeronSubscription);

impl Receiver for Subscriber {
    fn receive(&mut self, mut visit: impl FnMut(&[u8]) -> ControlFlow<()>) -> Result<()> {
        let mut flow = ControlFlow::Continue(());
        while flow.is_continue() {
            // Every payload fits the MTU, so a fragment is a whole message.
            let fragments =
                self.0.poll_fn(|payload, _| flow = visit(payload), FRAGMENTS_PER_POLL)?;
            if fragments == 0 {
                spin_loop();
            }
        }
        Ok(())
    }
}
