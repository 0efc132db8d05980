//! A durable pull consumer that acknowledges. Two pulls are kept open, so that each batch's
//! acknowledgement overlaps the next batch.
//!
//! One confirmed acknowledgement covers a whole batch. That policy cannot serve several workers,
//! but it is JetStream's fastest.

use std::io::Write;
use std::ops::ControlFlow;

use anyhow::Result;
use serde_json::json;
use text_socket::Socket;
use workloads::Receiver;

use crate::{Subjects, message_with_head};

pub struct Worker {
    socket: Socket,
    subjects: Subjects,
    batch: usize,
}

impl Worker {
    pub fn new(mut socket: Socket, subjects: Subjects, batch: usize) -> Result<Self> {
        let config =
            json!({ "durable_name": "reader", "ack_policy": "all", "max_ack_pending": -1 });
        subjects.create_consumer(&mut socket, &config)?;
        Ok(Self { socket, subjects, batch })
    }
}

impl Receiver for Worker {
    fn receive(&mut self, mut visit: impl FnMut(&[u8]) -> ControlFlow<()>) -> Result<()> {
        let Self { socket, subjects, batch } = self;
        let (mut goes_on, mut unacked, mut unconfirmed, mut head) = (true, 0, 0, Vec::new());
        subjects.pull(socket, *batch)?;
        subjects.pull(socket, *batch)?;
        while goes_on || unconfirmed > 0 {
            let payload = message_with_head(socket, |line| line.clone_into(&mut head))?;
            if payload.is_empty() {
                unconfirmed -= 1;
                continue;
            }
            goes_on = visit(payload).is_continue();
            unacked += 1;
            if unacked == *batch || !goes_on {
                // The head is `MSG subject sid reply length`.
                let reply = str::from_utf8(&head)?.split(' ').nth(3).unwrap_or_default();
                write!(socket.output, "PUB {reply} {} 4\r\n+ACK\r\n", subjects.inbox)?;
                (unacked, unconfirmed) = (0, unconfirmed + 1);
                subjects.pull(socket, *batch)?;
            }
        }
        Ok(())
    }
}
