//! Receiving messages.

use std::ops::ControlFlow;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use super::Wait;
use super::connection::Connection;
use super::feed::Feed;
use super::wait::Deadline;
use crate::error::{Error, Result, error};
use crate::message::{Bookmark, Event, Gap, GapReason, Message, Selection, Seq, Start, Unpacker};

/// Gets each selected message of a channel whole, once and in order, or a gap that covers it.
///
/// A reader never holds up anybody. If it falls a whole ring behind, it is told what it missed,
/// and goes on at the oldest message held.
///
/// ```
/// use ringbus::{Event, Selection, Start, Wait};
///
/// # let directory = tempfile::tempdir()?;
/// # let _server = ringbus::server::Server::start(ringbus::server::Config::new(directory.path()))?;
/// let channel = ringbus::connect(&directory)?.channel("main")?;
/// let mut publisher = channel.publisher()?;
/// let first = publisher.send("pick.CI.PAS", b"seen before")?;
/// publisher.send("waveform", b"not selected")?;
/// publisher.send("pick.CI.USC", b"new")?;
///
/// let mut reader = channel.reader(Selection::matching(r"^pick\.")?, Start::After(first))?;
/// loop {
///     match reader.next(Wait::No)? {
///         Event::Message(message) => assert_eq!(message.payload(), b"new"),
///         Event::Gap(gap) => eprintln!("missed {gap}"),
///         Event::Idle => break,
///     }
/// }
/// assert_eq!(reader.bookmark().seq().get(), 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Reader {
    feed: Feed,
    unpacker: Unpacker,
}

impl Reader {
    pub(super) fn new(feed: Feed, selection: Selection, bookmark: Bookmark) -> Self {
        Self { feed, unpacker: Unpacker::new(selection, bookmark) }
    }

    /// The next selected message or gap. If none comes within `wait`, it is [`Event::Idle`].
    ///
    /// With [`Wait::No`], idle means caught up, which costs a remote reader a round trip to find out.
    #[inline(always)]
    #[allow(clippy::should_implement_trait, reason = "an `Iterator` cannot lend")]
    pub fn next(&mut self, wait: impl Into<Wait>) -> Result<Event<'_>> {
        if !self.unpacker.advance()
            && let Some(event) = self.feed.advance(&mut self.unpacker, wait.into())?
        {
            return Ok(event);
        }
        Ok(Event::Message(self.unpacker.message()))
    }

    /// Passes each event to `handle`, with [`Event::Idle`] whenever `wait` runs out, until it breaks.
    ///
    /// ```
    /// use std::ops::ControlFlow::{Break, Continue};
    /// use ringbus::{Event, Selection, Start, Wait};
    ///
    /// # let directory = tempfile::tempdir()?;
    /// # let _server = ringbus::server::Server::start(ringbus::server::Config::new(directory.path()))?;
    /// # let channel = ringbus::connect(&directory)?.channel("main")?;
    /// # channel.publisher()?.send("alarm", b"strong motion")?;
    /// let mut reader = channel.reader(Selection::all(), Start::Oldest)?;
    /// let alarm = reader.for_each(Wait::Forever, |event| match event {
    ///     Event::Message(message) if message.type_name() == "alarm" => Break(Ok(message.seq())),
    ///     Event::Gap(gap) => Break(Err(gap)),
    ///     _ => Continue(()),
    /// })?;
    /// assert_eq!(alarm, Ok(ringbus::Seq::FIRST));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn for_each<B>(
        &mut self,
        wait: impl Into<Wait>,
        handle: impl FnMut(Event<'_>) -> ControlFlow<B>,
    ) -> Result<B> {
        let wait = wait.into();
        self.unpacker.for_each(|unpacker| self.feed.advance(unpacker, wait), handle)
    }

    /// How far it has looked, selected or not. A reader that starts after this gets exactly the
    /// events that this one has yet to return.
    #[inline]
    pub fn bookmark(&self) -> Bookmark {
        self.unpacker.bookmark()
    }

    /// Moves the reader. If that is refused, it stays where it was.
    pub fn seek(&mut self, start: Start) -> Result<()> {
        let bookmark = self.feed.seek(self.unpacker.selection(), start, None)?;
        self.unpacker.pass_to(bookmark);
        Ok(())
    }

    /// Moves the reader to just after one message, and returns that message, selected or not.
    ///
    /// If the message is gone, it returns the gap from there on. If it is yet to come, the error is
    /// [`AheadOfRing`](crate::ErrorKind::AheadOfRing).
    ///
    /// ```
    /// # use ringbus::{Selection, Start};
    /// # let directory = tempfile::tempdir()?;
    /// # let _server = ringbus::server::Server::start(ringbus::server::Config::new(directory.path()))?;
    /// # let channel = ringbus::connect(&directory)?.channel("main")?;
    /// let seq = channel.publisher()?.send("note", b"find me")?.seq();
    /// let mut reader = channel.reader(Selection::all(), Start::Now)?;
    /// assert_eq!(reader.fetch(seq)?.map(|message| message.payload()), Ok(&b"find me"[..]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn fetch(&mut self, seq: Seq) -> Result<std::result::Result<Message<'_>, Gap>> {
        if seq < Seq::FIRST {
            return Err(error!(InvalidInput, "there is no message 0: numbers start at 1"));
        }
        // The first seek refuses a message that is yet to come.
        for (start, limit) in [(seq + 1, 0), (seq, 1)] {
            let bookmark = self.feed.seek(&Selection::all(), Start::At(start), Some(limit))?;
            self.unpacker.pass_to(bookmark);
        }
        let event = match &mut self.feed {
            Feed::Remote(feed) => feed.take_sought(&mut self.unpacker)?,
            mapped => mapped.refill(&mut self.unpacker, &mut Deadline::new(Wait::No))?,
        };
        match event {
            Some(Event::Gap(gap)) => return Ok(Err(gap)),
            None if self.unpacker.bookmark().seq < seq => {
                return Ok(match self.unpacker.advance_to_any() {
                    true => Ok(self.unpacker.message()),
                    false => Err(self.unpacker.take_unreadable().unwrap_or(Gap {
                        first: seq,
                        last: seq,
                        reason: GapReason::Damaged,
                    })),
                });
            }
            _ => {}
        }
        self.seek(Start::At(seq + 1))?;
        Err(error!(Denied, "access denied: no right to read message {seq}"))
    }

    /// Makes a lost connection an error.
    #[cfg(feature = "server")]
    pub(crate) fn without_reconnecting(mut self) -> Self {
        if let Feed::Remote(feed) = &mut self.feed {
            feed.reconnects = false;
        }
        self
    }

    /// Why a remote reader has no connection just now. It keeps trying whenever it is read, and
    /// meanwhile returns [`Event::Idle`] although it may not have caught up.
    pub fn outage(&self) -> Option<&Error> {
        match &self.feed {
            Feed::Mapped(_) => None,
            Feed::Remote(feed) => feed.backoff.last_failure(),
        }
    }
}

/// The steps of [`Reader::next`], for a group to interleave.
impl Reader {
    pub(super) fn advance(&mut self) -> bool {
        self.unpacker.advance()
    }

    pub(super) fn message(&self) -> Message<'_> {
        self.unpacker.message()
    }

    /// Opens the next frame if there is one. Only to be `thorough` is a server asked.
    pub(super) fn refill_at_once(&mut self, thorough: bool) -> Result<Option<Event<'static>>> {
        let wait = if thorough || matches!(self.feed, Feed::Mapped(_)) {
            Wait::No
        } else {
            Wait::For(Duration::ZERO)
        };
        self.feed.refill(&mut self.unpacker, &mut Deadline::new(wait))
    }

    pub(super) fn arm(&mut self, alarm: &Arc<OwnedFd>) -> Result<()> {
        match &mut self.feed {
            Feed::Mapped(feed) => feed.arm(alarm),
            Feed::Remote(_) => Ok(()),
        }
    }

    pub(super) fn descriptor(&mut self) -> Option<&OwnedFd> {
        match &mut self.feed {
            Feed::Mapped(_) => None,
            Feed::Remote(feed) => feed.connection.as_mut().map(Connection::descriptor),
        }
    }
}
