//! Receiving messages.

use std::ops::ControlFlow;

use super::Wait;
use super::mapped_feed::MappedFeed;
use super::wait::Deadline;
use crate::error::Result;
use crate::message::{Bookmark, Event, Gap, GapReason, Message, Selection, Seq, Start, Unpacker};
use crate::ring::Step;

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
    feed: MappedFeed,
    unpacker: Unpacker,
}

impl Reader {
    pub(super) fn new(feed: MappedFeed, selection: Selection, bookmark: Bookmark) -> Self {
        Self { feed, unpacker: Unpacker::new(selection, bookmark) }
    }

    /// The next selected message or gap. If the reader has caught up, it waits that long for one.
    #[inline(always)]
    #[allow(clippy::should_implement_trait, reason = "an `Iterator` cannot lend")]
    pub fn next(&mut self, wait: impl Into<Wait>) -> Result<Event<'_>> {
        if !self.unpacker.advance()
            && let Some(event) =
                advance_across_frames(&mut self.feed, &mut self.unpacker, wait.into())?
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
        self.unpacker
            .for_each(|unpacker| advance_across_frames(&mut self.feed, unpacker, wait), handle)
    }

    /// How far it has looked, selected or not. A reader that starts after this gets exactly the
    /// events that this one has yet to return.
    #[inline]
    pub fn bookmark(&self) -> Bookmark {
        self.unpacker.bookmark()
    }

    /// Moves the reader. If that is refused, it stays where it was.
    pub fn seek(&mut self, start: Start) -> Result<()> {
        let bookmark = self.feed.seek(self.unpacker.selection(), start)?;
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
            return Err(crate::error::error!(
                InvalidInput,
                "there is no message 0: numbers start at 1"
            ));
        }
        // The first seek refuses a message that is yet to come.
        self.seek(Start::At(seq + 1))?;
        self.seek(Start::At(seq))?;
        if let Some(Event::Gap(gap)) =
            refill(&mut self.feed, &mut self.unpacker, &mut Deadline::new(Wait::No))?
        {
            return Ok(Err(gap));
        }
        if self.unpacker.advance_to_any() {
            return Ok(Ok(self.unpacker.message()));
        }
        Ok(Err(self.unpacker.take_unreadable().unwrap_or(Gap {
            first: seq,
            last: seq,
            reason: GapReason::Damaged,
        })))
    }
}

/// Moves to the next selected message, unless another event comes first.
#[inline(never)]
fn advance_across_frames(
    feed: &mut MappedFeed,
    unpacker: &mut Unpacker,
    wait: Wait,
) -> Result<Option<Event<'static>>> {
    let mut deadline = Deadline::new(wait);
    loop {
        let event = refill(feed, unpacker, &mut deadline)?;
        if event.is_some() || unpacker.advance() {
            return Ok(event);
        }
    }
}

/// Opens the next frame, unless a gap or the end of the wait comes first.
#[inline(always)]
fn refill(
    feed: &mut MappedFeed,
    unpacker: &mut Unpacker,
    deadline: &mut Deadline,
) -> Result<Option<Event<'static>>> {
    if let Some(gap) = unpacker.take_unreadable() {
        return Ok(Some(Event::Gap(gap)));
    }
    let bookmark = unpacker.bookmark();
    Ok(match feed.pull(unpacker.frame_mut(), bookmark, deadline)? {
        Step::Frame => {
            unpacker.open();
            None
        }
        Step::Gap(gap) => {
            unpacker.pass_gap(gap);
            Some(Event::Gap(gap))
        }
        Step::CaughtUp => Some(Event::Idle),
    })
}
