//! Receiving messages as a `Stream`.
//!
//! An event leaves the unpacker only in the poll that returns it, and a wait holds none. So a
//! future may be dropped anywhere, and the bookmark is always that of what was handed out.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_core::Stream;
use tokio::task::coop;

use super::waiting::{Bell, Nap, nap_on_socket};
use super::{OwnedEvent, unblock};
use crate::client::Channel;
use crate::client::attachment::Attachment;
use crate::client::feed::Feed;
use crate::client::mapped_feed::MappedFeed;
use crate::client::remote_feed::RemoteFeed;
use crate::client::wait::Deadline;
use crate::error::{Error, Result};
use crate::message::{Bookmark, Event, Selection, Start, Unpacker};
use crate::ring::Role;

/// A [`Reader`](crate::Reader) for tokio: a [`Stream`] of each selected message, once and in order,
/// or a gap that covers it.
///
/// It is cancel-safe: a `next()` that loses a `select!` or times out has taken nothing. It carries
/// on through a server's restart, and ends only after it has given an error.
///
/// Messages are read on the task that polls, which yields to others now and then. The runtime needs
/// its I/O and time drivers. A reader that maps its ring has one thread, which only wakes it.
///
/// ```
/// use futures_util::StreamExt;
/// use ringbus::{OwnedEvent, Selection, Start};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let scratch = tempfile::tempdir()?;
/// # let directory = scratch.path().to_owned();
/// # let server = ringbus::server::Config::new(&directory);
/// # let server = tokio::task::spawn_blocking(|| ringbus::server::Server::start(server)).await??;
/// // Connecting blocks, as does managing channels and subscribers.
/// let connect = move || ringbus::connect(directory)?.channel("main");
/// let channel = tokio::task::spawn_blocking(connect).await??;
///
/// let mut reader = channel.async_reader(Selection::matching(r"^pick\.")?, Start::Now).await?;
/// channel.async_publisher().await?.send("pick.CI.PAS", b"P 12:00:03.120").await?;
///
/// while let Some(event) = reader.next().await {
///     match event? {
///         OwnedEvent::Message(message) => println!("{} {}", message.seq(), message.type_name()),
///         OwnedEvent::Gap(gap) => eprintln!("missed {gap}"),
///     }
/// #   break;
/// }
/// # assert_eq!(reader.bookmark().seq().get(), 1);
/// # tokio::task::spawn_blocking(move || drop(server)).await?;
/// # Ok(())
/// # }
/// ```
pub struct AsyncReader {
    /// A mapped one has no attachment, with which it would call the server. The bell has that.
    feed: Feed,
    bell: Option<Bell>,
    unpacker: Unpacker,
    nap: Option<Nap>,
    has_failed: bool,
}

impl Channel {
    /// As [`reader`](Self::reader), for a task of tokio.
    pub async fn async_reader(&self, selection: Selection, start: Start) -> Result<AsyncReader> {
        let channel = self.clone();
        unblock(move || AsyncReader::open(&channel, selection, start)).await
    }
}

impl AsyncReader {
    fn open(channel: &Channel, selection: Selection, start: Start) -> Result<Self> {
        let (feed, bell, bookmark) =
            match Attachment::request(channel, Role::Reader, selection.to_string())? {
                Some(attachment) => Self::map(attachment, &selection, start)?,
                None => {
                    let (feed, bookmark) = RemoteFeed::open(channel, &selection, start)?;
                    (Feed::Remote(feed), None, bookmark)
                }
            };
        let unpacker = Unpacker::new(selection, bookmark);
        Ok(Self { feed, bell, unpacker, nap: None, has_failed: false })
    }

    fn map(
        attachment: Attachment,
        selection: &Selection,
        start: Start,
    ) -> Result<(Feed, Option<Bell>, Bookmark)> {
        let (feed, bookmark) = MappedFeed::new(attachment.ring.clone(), selection, start)?;
        let bell = Bell::new(attachment)?;
        bell.report(bookmark, None);
        Ok((Feed::Mapped(feed), Some(bell), bookmark))
    }

    /// How far it has looked, selected or not. A reader that starts after this gets exactly the
    /// events that this one has yet to give.
    pub fn bookmark(&self) -> Bookmark {
        self.unpacker.bookmark()
    }

    /// Why a remote reader has no connection just now. It keeps trying while it is polled.
    pub fn outage(&self) -> Option<&Error> {
        match &self.feed {
            Feed::Mapped(_) => None,
            Feed::Remote(feed) => feed.backoff.last_failure(),
        }
    }

    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Result<OwnedEvent>> {
        // Whether the bell was asked for, with nothing found since.
        let mut is_listening = false;
        loop {
            if let Some(nap) = &mut self.nap {
                let successor = ready!(nap.as_mut().poll(context));
                (self.nap, is_listening) = (None, false);
                if let Some(next) = successor? {
                    let start = Start::After(self.bookmark());
                    (self.feed, self.bell, _) = Self::map(next, &Selection::all(), start)?;
                }
            }
            // Frames with nothing selected count too, or a flood of them would keep the thread.
            ready!(coop::poll_proceed(context)).made_progress();
            if self.unpacker.advance() {
                return Poll::Ready(Ok(OwnedEvent::Message(self.unpacker.message().into())));
            }
            match (self.refill()?, &mut self.feed, &mut self.bell) {
                (Some(Event::Gap(gap)), ..) => return Poll::Ready(Ok(OwnedEvent::Gap(gap))),
                (Some(_), Feed::Remote(feed), _) => self.nap = Some(nap_on_socket(feed)?),
                (Some(_), _, Some(bell)) if is_listening => self.nap = Some(bell.nap()),
                (Some(_), _, Some(bell)) => {
                    bell.listen();
                    is_listening = true;
                }
                _ => is_listening = false,
            }
        }
    }

    /// Opens the next frame, unless there is a gap or nothing to read. It never waits.
    fn refill(&mut self) -> Result<Option<Event<'static>>> {
        let (handed_out, mut at_once) = (self.bookmark(), Deadline::new(Duration::ZERO.into()));
        let event = self.feed.refill(&mut self.unpacker, &mut at_once)?;
        if let Some(bell) = &self.bell {
            bell.report(handed_out, event);
        }
        Ok(event)
    }
}

impl Stream for AsyncReader {
    type Item = Result<OwnedEvent>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.has_failed {
            return Poll::Ready(None);
        }
        let event = ready!(self.poll_event(context));
        self.has_failed = event.is_err();
        Poll::Ready(Some(event))
    }
}

impl fmt::Debug for AsyncReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncReader").field("bookmark", &self.bookmark()).finish_non_exhaustive()
    }
}
