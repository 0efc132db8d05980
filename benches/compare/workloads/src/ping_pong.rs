//! Latency as half a round trip: the publisher sends one message and times the reader's echo.
//!
//! The cost of reading the clock is taken off each round trip.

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
    let clock_cost = (0..1000).map(|_| Instant::now().elapsed()).min().unwrap_or_default();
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
            let round_trip = sent.elapsed().saturating_sub(clock_cost);
            round_trips_ns.saturating_record(round_trip.as_nanos() as u64);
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
