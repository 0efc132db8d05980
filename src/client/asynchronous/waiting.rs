//! How an async reader that has caught up waits: for its socket, or for its ring's bell.
//!
//! Either wait ends within a second or so, since a silent server and a deleted ring are found
//! only by looking.

use std::io::ErrorKind::WouldBlock;
use std::os::fd::OwnedFd;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, eventfd};
use tokio::net::unix::pipe::Receiver;
use tokio::time::{sleep, timeout};

use super::unblock;
use crate::client::attachment::Attachment;
use crate::client::relay::Relay;
use crate::client::remote_feed::RemoteFeed;
use crate::error::{Context, Result};
use crate::message::{Bookmark, Event};
use crate::ring::Status;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// How often it looks for the successor of a closed ring, or for the end of a try at reconnecting.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A wait, after which the reader looks again: in another ring, if it gives one.
pub(super) type Nap = Pin<Box<dyn Future<Output = Result<Option<Attachment>>> + Send>>;

/// Gives the reactor a copy of any descriptor, and leaves its mode alone. `AsyncFd` would be the
/// fitting type, but only `unsafe` code can make one.
fn watch(descriptor: &OwnedFd) -> Result<Receiver> {
    let copy = descriptor.try_clone();
    copy.and_then(Receiver::from_owned_fd_unchecked).context("cannot watch a descriptor")
}

pub(super) fn nap_on_socket(feed: &mut RemoteFeed) -> Result<Nap> {
    let Some(connection) = &mut feed.connection else {
        let pause = feed.backoff.remaining().max(POLL_INTERVAL);
        return Ok(Box::pin(async move {
            sleep(pause).await;
            Ok(None)
        }));
    };
    // The feed may replace its socket in any read, so each wait watches it anew.
    let socket = watch(connection.descriptor())?;
    Ok(Box::pin(async move {
        if let Ok(ready) = timeout(CHECK_INTERVAL, socket.readable()).await {
            ready.context("cannot watch the socket")?;
        }
        Ok(None)
    }))
}

/// A mapped reader's seat in the roster, and that roster's bell as the reactor can hear it.
pub(super) struct Bell {
    attachment: Arc<Attachment>,
    relay: Relay,
    alarm: Arc<Receiver>,
    /// When it was last asked whether the ring is still the channel's.
    checked: Instant,
}

impl Bell {
    pub fn new(attachment: Attachment) -> Result<Self> {
        let alarm = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)
            .map(Arc::new)
            .context("cannot make an event")?;
        Ok(Self {
            alarm: Arc::new(watch(&alarm)?),
            relay: Relay::spawn(attachment.roster.clone(), alarm)?,
            attachment: Arc::new(attachment),
            checked: Instant::now(),
        })
    }

    /// Keeps the reader's line in the list of clients true.
    pub fn report(&self, bookmark: Bookmark, next: Option<Event<'_>>) {
        let Attachment { roster, seat, .. } = &*self.attachment;
        roster.report_seq(*seat, bookmark.seq);
        if let Some(Event::Gap(gap)) = next {
            roster.report_gap(*seat, gap);
        }
    }

    /// Asks to be woken by the next frame. The caller must look once more before it naps.
    pub fn listen(&self) {
        self.relay.arm();
    }

    pub fn nap(&mut self) -> Nap {
        let is_open = self.attachment.ring.status() == Status::Open;
        if is_open && self.checked.elapsed() < CHECK_INTERVAL {
            let alarm = self.alarm.clone();
            return Box::pin(async move {
                loop {
                    match alarm.readable().await.and_then(|()| alarm.try_read(&mut [0; 8])) {
                        Err(cause) if cause.kind() == WouldBlock => {}
                        read => return read.map(|_| None).context("cannot watch an event"),
                    }
                }
            });
        }
        self.checked = Instant::now();
        let attachment = self.attachment.clone();
        Box::pin(async move {
            let successor = unblock(move || attachment.successor()).await?;
            if successor.is_none() && !is_open {
                sleep(POLL_INTERVAL).await;
            }
            Ok(successor)
        })
    }
}
