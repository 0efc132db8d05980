//! Latency as half a round trip: the publisher sends one message and times the reader's echo.
//!
//! Each round trip includes one clock read, so half of one is in every contestant's figure.

use std::hint::black_box;
use std::ops::ControlFlow;
use std::time::Instant;

use anyhow::Result;

use crate::job::histogram;
use crate::payload::{Payload, tag, tag_of, touch};
use crate::{Outcome, Receiver, Sender, Workload};

pub fn ping(
    workload: &Workload,
    sender: &mut impl Sender,
    receiver: &mut impl Receiver,
) -> Result<Outcome> {
    let body = Payload::new(workload.payload_bytes, tag::BODY);
    let mut round_trips_ns = histogram()?;
    for duration in [workload.warm_up, workload.measured] {
        round_trips_ns.reset();
        let deadline = Instant::now() + duration;
        loop {
            let sent = Instant::now();
            if sent >= deadline {
                break;
            }
            sender.send(body.bytes())?;
            receiver.receive(|echo| {
                black_box(touch(echo));
                ControlFlow::Break(())
            })?;
            round_trips_ns.saturating_record(sent.elapsed().as_nanos() as u64);
        }
    }
    sender.send(Payload::new(workload.payload_bytes, tag::END).bytes())?;
    Ok(Outcome::latency(&round_trips_ns, 2))
}

pub fn echo(sender: &mut impl Sender, receiver: &mut impl Receiver) -> Result<()> {
    let mut echoed = Ok(());
    receiver.receive(|payload| {
        if tag_of(payload) == tag::END {
            return ControlFlow::Break(());
        }
        // Sending copies the payload, which touches every byte.
        echoed = sender.send(payload);
        match echoed {
            Ok(()) => ControlFlow::Continue(()),
            Err(_) => ControlFlow::Break(()),
        }
    })?;
    echoed
}
