//! Waiting on several readers at once.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};

use super::wait::Deadline;
use super::{Reader, Wait};
use crate::error::{Context, Result};
use crate::message::Event;

/// Readers look after their rings and connections only when they are called, so that is this often.
const LONGEST_SLEEP: Duration = Duration::from_millis(50);

/// Readers of any channels, local or remote, that are read as one.
///
/// Each keeps its own order, gaps and bookmark. They take turns, a frame at a time.
///
/// ```
/// use ringbus::{Event, ReaderGroup, Selection, Start, Wait};
///
/// # let directory = tempfile::tempdir()?;
/// # let _server = ringbus::server::Server::start(ringbus::server::Config::new(directory.path()))?;
/// # let picks = ringbus::connect(&directory)?.channel("main")?;
/// # let alarms = picks.clone();
/// let mut group = ReaderGroup::new([
///     picks.reader(Selection::matching("^pick")?, Start::Now)?,
///     alarms.reader(Selection::matching("^alarm")?, Start::Now)?,
/// ])?;
/// alarms.publisher()?.send("alarm", b"strong motion")?;
/// assert!(matches!(group.next(Wait::Forever)?, Some((1, Event::Message(_)))));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct ReaderGroup {
    readers: Vec<Reader>,
    /// The reader whose turn it is.
    current: usize,
    /// Becomes readable when the bell of a mapped ring has rung.
    alarm: Arc<OwnedFd>,
}

impl ReaderGroup {
    /// Groups the readers. Waiting takes one thread for each that maps its ring.
    pub fn new(readers: impl IntoIterator<Item = Reader>) -> Result<Self> {
        let alarm = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)
            .context("cannot make an event")?;
        Ok(Self { readers: readers.into_iter().collect(), current: 0, alarm: Arc::new(alarm) })
    }

    /// The readers, in the order given, for their bookmarks. One may be added or removed.
    pub fn readers(&mut self) -> &mut Vec<Reader> {
        &mut self.readers
    }

    /// The next message or gap, with the index of its reader; `None` if all stay idle this long.
    ///
    /// After an error, [`current`](Self::current) says whose it was.
    #[allow(clippy::should_implement_trait, reason = "an `Iterator` cannot lend")]
    pub fn next(&mut self, wait: impl Into<Wait>) -> Result<Option<(usize, Event<'_>)>> {
        let (mut deadline, mut is_armed) = (Deadline::new(wait.into()), false);
        // Asking servers whether there is more takes round trips, so it is the last resort.
        let mut is_thorough = false;
        let mut found =
            self.readers.get_mut(self.current).is_some_and(Reader::advance).then_some(None);
        while found.is_none() {
            let mut has_skipped = false;
            for _ in 0..self.readers.len() {
                self.current = (self.current + 1) % self.readers.len();
                let reader = &mut self.readers[self.current];
                // It may have been left within a frame, by a caller who read or moved it.
                if reader.advance() {
                    found = Some(None);
                    break;
                }
                match reader.refill_at_once(is_thorough)? {
                    Some(Event::Idle) => continue,
                    None if !reader.advance() => has_skipped = true,
                    event => found = Some(event),
                }
                if found.is_some() {
                    break;
                }
            }
            if found.is_some() || deadline.is_no_wait() && (has_skipped || !is_thorough) {
                is_thorough = !has_skipped;
                continue;
            }
            let Some(left) = deadline.remaining() else { return Ok(None) };
            // After arming there is one more round, for what came just before.
            match (has_skipped, is_armed) {
                (true, _) => continue,
                (false, true) => self.sleep(left.min(LONGEST_SLEEP)),
                (false, false) => {
                    self.readers.iter_mut().try_for_each(|reader| reader.arm(&self.alarm))?
                }
            }
            is_armed = !is_armed;
        }
        Ok(Some((
            self.current,
            found.flatten().unwrap_or_else(|| Event::Message(self.readers[self.current].message())),
        )))
    }

    /// The index of the reader that was read last.
    pub fn current(&self) -> usize {
        self.current
    }

    fn sleep(&mut self, most: Duration) {
        let sockets = self.readers.iter_mut().filter_map(Reader::descriptor);
        let mut watched: Vec<_> =
            sockets.chain([&*self.alarm]).map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
        // Whatever ended the sleep, the caller looks again.
        let _ = poll(&mut watched, Timespec::try_from(most).ok().as_ref());
        let _ = rustix::io::read(&self.alarm, &mut [0; 8]);
    }
}
