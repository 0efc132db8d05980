//! Appends a publisher's frames straight to a mapped ring, and waits when the ring is closed.

use std::thread;
use std::time::Duration;

use super::Wait;
use super::attachment::Attachment;
use super::wait::Deadline;
use crate::error::{Result, error};
use crate::message::{Body, Bookmark, Seq, Time, check_batch_size};
use crate::ring::{Appender, Blocked, Clock};

const RETRY_PAUSE: Duration = Duration::from_millis(2);
/// How often a publisher makes sure that its ring has not been deleted while no server watched.
const CHECK_INTERVAL_NANOS: u64 = 1_000_000_000;

#[derive(Debug)]
pub(super) struct MappedSink {
    attachment: Attachment,
    appender: Appender,
    clock: Clock,
    checked: Time,
    /// The number after its last message.
    sent_until: Seq,
}

impl MappedSink {
    pub fn new(attachment: Attachment) -> Result<Self> {
        let appender =
            Appender::attach(&attachment.ring).map_err(|error| attachment.about(error))?;
        Ok(Self {
            attachment,
            appender,
            clock: Clock::default(),
            checked: Time::now(),
            sent_until: Seq::FIRST,
        })
    }

    #[inline(always)]
    pub fn expect_store(&self) {
        self.appender.expect_append(&self.attachment.ring);
    }

    #[inline(always)]
    pub fn store(&mut self, body: Body<'_>, timeout: &Wait) -> Result<Bookmark> {
        let bookmark = match self.try_store(body)? {
            Ok(bookmark) => bookmark,
            Err(blocked) => self.store_when_free(body, blocked, *timeout)?,
        };
        let Attachment { roster, seat, .. } = &self.attachment;
        roster.ring_bell();
        roster.report_seq(*seat, bookmark.seq);
        self.sent_until = bookmark.seq + 1;
        Ok(bookmark)
    }

    /// A ring that has moved is synced before the move ends, and still holds all that it took.
    /// One that has lost its name keeps nothing through a power cut.
    pub fn sync(&self) -> Result<()> {
        self.attachment.ring.sync_until(self.sent_until)?;
        self.attachment.live_status().map(drop)
    }

    pub fn max_batch_bytes(&self) -> usize {
        self.attachment.ring.header.max_batch_bytes()
    }

    #[inline(always)]
    fn try_store(&mut self, body: Body<'_>) -> Result<std::result::Result<Bookmark, Blocked>> {
        self.attachment.fork_guard.check()?;
        let now = self.clock.now();
        if now.nanos().wrapping_sub(self.checked.nanos()) > CHECK_INTERVAL_NANOS
            || body.bytes.len() > self.max_batch_bytes()
        {
            self.check_ring(body, now)?;
        }
        Ok(self.appender.append(&self.attachment.ring, body, now))
    }

    /// What is too large for this ring may fit one that has taken its place.
    #[cold]
    fn check_ring(&mut self, body: Body<'_>, now: Time) -> Result<()> {
        self.follow_ring()?;
        self.checked = now;
        check_batch_size(body.shape.count(), body.bytes.len(), self.max_batch_bytes())
    }

    #[cold]
    fn store_when_free(
        &mut self,
        body: Body<'_>,
        mut blocked: Blocked,
        timeout: Wait,
    ) -> Result<Bookmark> {
        let mut deadline = Deadline::new(timeout);
        loop {
            self.wait_out(blocked, &mut deadline)?;
            match self.try_store(body)? {
                Ok(bookmark) => return Ok(bookmark),
                Err(again) => blocked = again,
            }
        }
    }

    /// Moves to the ring's successor, if it has one. Says whether it did.
    #[cold]
    fn follow_ring(&mut self) -> Result<bool> {
        let Some(next) = self.attachment.successor()? else { return Ok(false) };
        *self = Self::new(next)?;
        Ok(true)
    }

    #[cold]
    fn wait_out(&mut self, blocked: Blocked, deadline: &mut Deadline) -> Result<()> {
        if self.follow_ring()? {
            return Ok(());
        }
        let cause = blocked.cause().map_err(|error| self.attachment.about(error))?;
        let Some(left) = deadline.remaining() else {
            return Err(self
                .attachment
                .about(error!(TimedOut, "timed out, and stored nothing: {cause}")));
        };
        thread::sleep(left.min(RETRY_PAUSE));
        Ok(())
    }
}
