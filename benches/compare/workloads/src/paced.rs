//! Latency by the clock: messages go out at a steady pace, stamped with the monotonic clock that
//! both processes share.
//!
//! The stamp is the time when the message was due, not when it was sent. A stalled send therefore
//! counts against every message that it delays.

use std::hint::{black_box, spin_loop};
use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::Result;
use nix::time::ClockId;

use crate::job::histogram;
use crate::payload::{Payload, tag, tag_of, touch, value_of};
use crate::{Outcome, Receiver, Sender, Workload};

pub fn publish(workload: &Workload, interval: Duration, sender: &mut impl Sender) -> Result<()> {
    let payload = |tag| Payload::new(workload.payload_bytes, tag);
    let mut body = payload(tag::BODY);
    let mut due_ns = now_ns();
    for (duration, closing_tag) in [(workload.warm_up, tag::START), (workload.measured, tag::END)] {
        for _ in 0..duration.as_nanos() / interval.as_nanos() {
            due_ns += interval.as_nanos() as u64;
            while now_ns() < due_ns {
                spin_loop();
            }
            sender.send(body.with_value(due_ns))?;
        }
        sender.send(payload(closing_tag).bytes())?;
    }
    Ok(())
}

pub fn read(receiver: &mut impl Receiver) -> Result<Outcome> {
    let mut latencies_ns = histogram()?;
    receiver.receive(|payload| {
        black_box(touch(payload));
        match tag_of(payload) {
            tag::BODY => latencies_ns.saturating_record(now_ns() - value_of(payload)),
            tag::START => latencies_ns.reset(),
            _ => return ControlFlow::Break(()),
        }
        ControlFlow::Continue(())
    })?;
    Ok(Outcome::latency(&latencies_ns, 1))
}

/// Unlike an `Instant`, this can be sent to another process.
fn now_ns() -> u64 {
    let now = ClockId::CLOCK_MONOTONIC.now();
    Duration::from(now.expect("Linux has a monotonic clock")).as_nanos() as u64
}
