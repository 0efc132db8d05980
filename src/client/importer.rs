//! A join's connection to its destination.
//!
//! Nothing is kept for sending again. The destination knows how far the join has got, and after any
//! failure the join reads its source again from there.

use std::time::Duration;

use super::Channel;
use super::connection::Connection;
use crate::error::{Result, error};
use crate::message::{Batch, Epochs, Seq};
use crate::wire::{Data, Importing, Pass, Request, Tag, parse_json, put_json};

/// How many packets may be unanswered.
const WINDOW: usize = 16;

#[derive(Debug)]
pub(crate) struct Importer {
    connection: Connection,
    /// What the destination said last.
    pub heard: Importing,
    unanswered: usize,
    packet: Vec<u8>,
}

impl Importer {
    pub fn open(channel: &Channel, join: u64, source: &Epochs) -> Result<Self> {
        let request =
            Request::Import { channel: channel.name.clone(), join, epochs: source.clone() };
        let mut connection = channel.realm.open(&request)?;
        let heard = connection.reply()?;
        Ok(Self { connection, heard, unanswered: 0, packet: Vec::new() })
    }

    /// Sends messages that have origins, and are all that is wanted of the source up to `through`.
    pub fn send(&mut self, batch: &Batch, through: Seq) -> Result<()> {
        Data::Append { number: through.get(), body: batch.body() }.put(&mut self.packet);
        self.send_packet()
    }

    pub fn pass(&mut self, pass: Pass) -> Result<()> {
        put_json(&mut self.packet, Tag::Request, &pass);
        self.send_packet()
    }

    /// Waits until all is answered.
    pub fn settle(&mut self) -> Result<()> {
        self.hear_until(0)
    }

    /// Takes the answers that have come.
    pub fn hear(&mut self) -> Result<()> {
        if self.unanswered > 0 {
            self.connection.receive(Duration::ZERO)?;
        }
        self.hear_until(WINDOW)
    }

    fn send_packet(&mut self) -> Result<()> {
        self.hear_until(WINDOW - 1)?;
        if self.unanswered == 0 {
            self.connection.expect_answer();
        }
        self.connection.send_bytes(&self.packet)?;
        self.packet.clear();
        self.unanswered += 1;
        Ok(())
    }

    fn hear_until(&mut self, unanswered: usize) -> Result<()> {
        while self.unanswered > unanswered || self.connection.has_packet() {
            match self.connection.next_packet()? {
                (Tag::Reply, content) if self.unanswered > 0 => self.heard = parse_json(content)?,
                (tag, _) => return Err(error!(Protocol, "the destination sent {tag:?} unasked")),
            }
            self.unanswered -= 1;
        }
        Ok(())
    }
}
