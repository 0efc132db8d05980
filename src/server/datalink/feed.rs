//! The stream of packets between `STREAM` and `ENDSTREAM`.

use std::sync::{Arc, Mutex};

use super::connections::{Connection, Traffic};
use super::losses::Losses;
use super::reply;
use crate::error::Result;
use crate::message::{Bookmark, Gap, Message, Selection, Start};
use crate::server::budget::Share;
use crate::server::hosted::Hosted;
use crate::server::news::Listener;
use crate::server::pump::{Pack, Pump};
use crate::server::span::Mark;
use crate::server::tap::Tap;
use crate::server::{Realm, blocking, lock};

#[derive(Debug)]
pub struct Feed {
    pump: Box<Pump<Packer>>,
    news: Listener,
}

/// Turns messages into packets, and counts those that it cannot.
#[derive(Debug)]
pub struct Packer {
    losses: Arc<Losses>,
    /// Since the last report.
    sent: Traffic,
    last_sent: Option<Mark>,
}

impl Feed {
    pub async fn open(
        channel: &Arc<Hosted>,
        selection: Selection,
        start: Start,
        packer: Packer,
        share: Arc<Share>,
    ) -> Result<Self> {
        let (news, channel) = (Listener::new(channel)?, channel.clone());
        let tap = blocking(move || Tap::open(channel, selection, start)).await?;
        Ok(Self { pump: Pump::new(tap, packer, share), news })
    }

    pub fn bookmark(&self) -> Bookmark {
        self.pump.bookmark()
    }

    /// Packs one turn's worth. Says whether that was all there is.
    pub async fn take_turn(
        mut self,
        realm: &Realm,
        connection: &Mutex<Connection>,
        out: &mut Vec<u8>,
    ) -> Result<(Self, bool)> {
        let is_caught_up;
        (self.pump, is_caught_up) = self.pump.take_turn(realm, out).await?;
        let bookmark = self.bookmark();
        self.pump.packer.report(bookmark, connection);
        Ok((self, is_caught_up))
    }

    pub fn rest(&mut self) -> bool {
        self.pump.rest()
    }
}

/// Waits until the feed may have more, which is for ever if there is none.
pub async fn until_news(feed: &mut Option<Feed>) {
    match feed {
        Some(feed) => feed.news.changed().await,
        None => std::future::pending().await,
    }
}

impl Packer {
    pub fn new(losses: Arc<Losses>) -> Self {
        Self { losses, sent: Traffic::default(), last_sent: None }
    }

    /// Fails if the message cannot be sent, and has then counted it as lost.
    #[inline]
    pub fn put(&mut self, message: Message<'_>, out: &mut Vec<u8>) -> Result<()> {
        let span = reply::packet(out, message).inspect_err(|unfit| self.losses.count(1, unfit))?;
        self.sent.packets += 1;
        self.sent.bytes += message.payload().len() as u64;
        self.last_sent = Some(Mark { seq: message.seq(), time: message.time(), span });
        Ok(())
    }

    /// Shows in the lists of clients what has been sent, and how far that has got.
    pub fn report(&mut self, position: Bookmark, connection: &Mutex<Connection>) {
        self.losses.guest.report_seq(position.seq);
        let mut connection = lock(connection);
        connection.position = Some(position.seq);
        connection.last_sent = self.last_sent.or(connection.last_sent);
        connection.sent.count(std::mem::take(&mut self.sent));
    }
}

impl Pack for Packer {
    #[inline]
    fn message(&mut self, message: Message<'_>, out: &mut Vec<u8>) -> Result<()> {
        // A refusal would end the client's stream, and the loss has been counted.
        let _ = self.put(message, out);
        Ok(())
    }

    fn gap(&mut self, gap: Gap, _out: &mut Vec<u8>) {
        self.losses.count(gap.count().unwrap_or(0), &gap);
    }
}
