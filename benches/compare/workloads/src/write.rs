//! Confirmed writes: the publisher sends flat out, and the clock stops at the last confirmation.

use std::time::Instant;

use anyhow::Result;

use crate::payload::{Payload, tag};
use crate::stream::send_for;
use crate::{Outcome, Sender, Workload};

pub fn publish(workload: &Workload, sender: &mut impl Sender) -> Result<Outcome> {
    let body = Payload::new(workload.payload_bytes, tag::BODY);
    let mut rate_over = |duration| -> Result<f64> {
        let started = Instant::now();
        let sent = send_for(duration, body.bytes(), sender)?;
        sender.flush()?;
        Ok(sent as f64 / started.elapsed().as_secs_f64())
    };
    rate_over(workload.warm_up)?;
    Ok(Outcome::Rate { messages_per_second: rate_over(workload.measured)? })
}
