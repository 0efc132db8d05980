//! Throughput: the publisher sends flat out, and the reader times what arrives between the START
//! and END messages.
//!
//! END says how many messages were sent since START. A run in which the reader's count or its sum
//! of the bytes disagrees is an error, so only complete delivery is ever reported.

use std::hint::black_box;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::payload::{Payload, tag, tag_of, touch, value_of};
use crate::{Outcome, Receiver, Sender, Workload};

const SENDS_PER_CLOCK_READ: u64 = 1024;

pub fn publish(workload: &Workload, sender: &mut impl Sender) -> Result<()> {
    send_run(workload, sender, [workload.warm_up, workload.measured], send_for)
}

/// Sends a run of a fixed length, for a reader that comes later. A tenth more is its warm-up.
pub fn store(workload: &Workload, messages: u64, sender: &mut impl Sender) -> Result<()> {
    send_run(workload, sender, [messages / 10, messages], |count, payload, sender| {
        (0..count).try_for_each(|_| sender.send(payload)).map(|()| count)
    })
}

fn send_run<S: Sender, Extent>(
    workload: &Workload,
    sender: &mut S,
    [warm_up, measured]: [Extent; 2],
    send_bodies: impl Fn(Extent, &[u8], &mut S) -> Result<u64>,
) -> Result<()> {
    let payload = |tag| Payload::new(workload.payload_bytes, tag);
    let body = payload(tag::BODY);

    send_bodies(warm_up, body.bytes(), sender)?;
    sender.send(payload(tag::START).bytes())?;
    let sent = send_bodies(measured, body.bytes(), sender)?;
    sender.send(payload(tag::END).with_value(sent))?;
    sender.flush()
}

pub fn send_for(duration: Duration, payload: &[u8], sender: &mut impl Sender) -> Result<u64> {
    let deadline = Instant::now() + duration;
    let mut sent = 0;
    while Instant::now() < deadline {
        for _ in 0..SENDS_PER_CLOCK_READ {
            sender.send(black_box(payload))?;
        }
        sent += SENDS_PER_CLOCK_READ;
    }
    Ok(sent)
}

pub fn read(workload: &Workload, receiver: &mut impl Receiver) -> Result<Outcome> {
    let mut started = Instant::now();
    let (mut sent, mut received, mut sum) = (0, 0_u64, 0_u64);
    receiver.receive(|payload| {
        match tag_of(payload) {
            tag::BODY => {
                received += 1;
                sum = sum.wrapping_add(touch(payload));
            }
            tag::START => (started, received, sum) = (Instant::now(), 0, 0),
            _ => {
                sent = value_of(payload);
                return ControlFlow::Break(());
            }
        }
        ControlFlow::Continue(())
    })?;
    let elapsed = started.elapsed();

    let body_sum = touch(Payload::new(workload.payload_bytes, tag::BODY).bytes());
    ensure!(received == sent, "{received} of {sent} messages arrived");
    ensure!(sum == body_sum.wrapping_mul(sent), "payloads were damaged");
    Ok(Outcome::Rate { messages_per_second: received as f64 / elapsed.as_secs_f64() })
}
