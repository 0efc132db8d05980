//! Gathers the packets that arrive together into one frame, and acknowledges them once it is stored.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::command::Write;
use super::connections::Traffic;
use super::login::Login;
use super::reply::{self, MAX_PACKET_BYTES};
use super::stream_id;
use crate::error::{ErrorKind, Result};
use crate::message::{Batch, Metadata, Seq, Value};
use crate::server::hosted::Hosted;
use crate::server::intake;
use crate::server::span::{DATA_END, DATA_START};

/// A larger frame would save little, and whoever reads one packet copies all of its frame.
const MAX_FRAME_BYTES: usize = 64 << 10;
/// At least what a packet's type, times and lengths take in a frame.
const OVERHEAD_BYTES: usize = 128;
/// These clients send nothing again, so a ring that is held back is waited for this long.
const PATIENCE: Duration = Duration::from_secs(20);

/// The largest packet that the channel takes.
pub fn max_packet_bytes(channel: &Hosted) -> Result<usize> {
    Ok(MAX_PACKET_BYTES.min(max_frame_bytes(channel)? - OVERHEAD_BYTES))
}

fn max_frame_bytes(channel: &Hosted) -> Result<usize> {
    Ok(MAX_FRAME_BYTES.min(channel.ring()?.header.max_batch_bytes()))
}

#[derive(Debug)]
pub struct Writer {
    batch: Batch,
    /// For each packet in the batch, whether it is to be acknowledged.
    acks: Vec<bool>,
    payload_bytes: u64,
    max_frame_bytes: usize,
    type_name: String,
    metadata: Metadata,
}

impl Writer {
    pub fn new(channel: &Hosted) -> Result<Box<Self>> {
        Ok(Box::new(Self {
            batch: Batch::new(),
            acks: Vec::new(),
            payload_bytes: 0,
            max_frame_bytes: max_frame_bytes(channel)?,
            type_name: String::new(),
            metadata: Metadata::new(),
        }))
    }

    pub fn is_empty(&self) -> bool {
        self.batch.is_empty()
    }

    #[inline]
    pub fn has_room(&self, write: &Write<'_>) -> bool {
        self.batch.bytes() + write.payload.len() + OVERHEAD_BYTES <= self.max_frame_bytes
    }

    #[inline]
    pub fn add(&mut self, write: &Write<'_>, login: &Login) -> Result<()> {
        let type_name = stream_id::to_type(write.stream, &mut self.type_name)?;
        login.check_write(type_name)?;
        self.metadata.clear();
        self.metadata.add(DATA_START, Value::Integer(write.span.start));
        self.metadata.add(DATA_END, Value::Integer(write.span.end));
        self.batch.push_with(type_name, write.payload, &self.metadata)?;
        self.acks.push(write.wants_ack);
        self.payload_bytes += write.payload.len() as u64;
        Ok(())
    }

    /// Stores what it has gathered, and returns the last id. It is empty afterwards, even if it fails.
    pub async fn store(
        &mut self,
        channel: &Arc<Hosted>,
        out: &mut Vec<u8>,
    ) -> Result<(Seq, Traffic)> {
        let bytes = std::mem::take(&mut self.payload_bytes);
        let traffic = Traffic { packets: self.batch.len() as u64, bytes };
        let stored = self.store_in_pieces(channel, out).await;
        self.batch.clear();
        self.acks.clear();
        Ok((stored?, traffic))
    }

    /// In one piece, unless the ring has shrunk.
    async fn store_in_pieces(&mut self, channel: &Arc<Hosted>, out: &mut Vec<u8>) -> Result<Seq> {
        match store(channel, &mut self.batch, &self.acks, out).await {
            Err(error) if error.kind() == ErrorKind::TooLarge => {}
            stored => return stored,
        }
        self.max_frame_bytes = max_frame_bytes(channel)?;
        let (mut acks, mut last) = (&self.acks[..], Seq::default());
        for mut piece in self.batch.split() {
            let ours;
            (ours, acks) = acks.split_at(piece.len());
            last = store(channel, &mut piece, ours, out).await?;
        }
        Ok(last)
    }
}

async fn store(
    channel: &Arc<Hosted>,
    batch: &mut Batch,
    acks: &[bool],
    out: &mut Vec<u8>,
) -> Result<Seq> {
    let started = Instant::now();
    let last = loop {
        match intake::store_once(channel, batch).await {
            Err(error) if error.kind() == ErrorKind::TimedOut && started.elapsed() < PATIENCE => {}
            stored => break stored?.seq,
        }
    };
    let ids = last.get() + 1 - acks.len() as u64..;
    ids.zip(acks).filter(|(_, is_wanted)| **is_wanted).for_each(|(id, _)| reply::ok(out, id));
    Ok(last)
}
