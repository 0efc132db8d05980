//! Appends a publisher's frames straight to a mapped ring, and waits when the ring is closed.

use std::thread;
use std::time::Duration;

use super::Wait;
use super::attachment::Attachment;
use super::wait::Deadline;
use crate::error::{Error, Result, error};
use crate::message::{Body, Bookmark, Time};
use crate::ring::{Appender, Blocked, Clock, Status};

const RETRY_PAUSE: Duration = Duration::from_millis(2);
/// How often a publisher makes sure that its ring has not been deleted while no server watched.
const CHECK_INTERVAL_NANOS: u64 = 1_000_000_000;

#[derive(Debug)]
pub(super) struct MappedSink {
    pub attachment: Attachment,
    appender: Appender,
    clock: Clock,
    checked: Time,
    pub timeout: Wait,
}

impl MappedSink {
    pub fn new(attachment: Attachment, timeout: Wait) -> Result<Self> {
        let appender =
            Appender::attach(&attachment.ring).map_err(|error| attachment.about(error))?;
        Ok(Self { attachment, appender, clock: Clock::default(), checked: Time::now(), timeout })
    }

    #[inline(always)]
    pub fn store(&mut self, body: Body<'_>) -> Result<Bookmark> {
        match self.try_store(body)? {
            Ok(bookmark) => Ok(bookmark),
            Err(blocked) => self.store_when_free(body, blocked),
        }
    }

    #[inline]
    fn try_store(&mut self, body: Body<'_>) -> Result<std::result::Result<Bookmark, Blocked>> {
        if self.attachment.fork_guard.forked() {
            return Err(error!(
                Forked,
                "this publisher belongs to the parent process; make a new one after fork"
            ));
        }
        let now = self.clock.now();
        if now.nanos().abs_diff(self.checked.nanos()) > CHECK_INTERVAL_NANOS {
            self.follow_ring()?;
            self.checked = now;
        }
        let Attachment { ring, roster, seat, .. } = &self.attachment;
        if body.bytes.len() > ring.header.max_batch_bytes() {
            return Err(self.too_large(body));
        }
        Ok(self.appender.append(ring, body, now).inspect(|bookmark| {
            roster.ring_bell();
            roster.report_seq(*seat, bookmark.seq);
        }))
    }

    #[cold]
    fn store_when_free(&mut self, body: Body<'_>, mut blocked: Blocked) -> Result<Bookmark> {
        let mut deadline = Deadline::new(self.timeout);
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
        *self = Self::new(next, self.timeout)?;
        Ok(true)
    }

    #[cold]
    fn wait_out(&mut self, blocked: Blocked, deadline: &mut Deadline) -> Result<()> {
        if self.follow_ring()? {
            return Ok(());
        }
        let cause = match blocked {
            Blocked::Damaged(error) => return Err(self.attachment.about(error)),
            Blocked::Closed(Status::Moved) => "it is being resized",
            Blocked::Closed(_) => "its server is stopped; start it with `ringbus serve`",
            Blocked::Ceiling => {
                "it needs its server to grant more sequence numbers; start it with `ringbus serve`"
            }
            Blocked::NoRoom => "frozen publishers leave no room for a frame of this size",
            Blocked::Starved => "this publisher stalls so long in each append that others pass it",
        };
        let Some(left) = deadline.remaining() else {
            return Err(self
                .attachment
                .about(error!(TimedOut, "timed out, and stored nothing: {cause}")));
        };
        thread::sleep(left.min(RETRY_PAUSE));
        Ok(())
    }

    #[cold]
    fn too_large(&self, body: Body<'_>) -> Error {
        let header = &self.attachment.ring.header;
        self.attachment.about(error!(
            TooLarge,
            "{} too large: it takes {} bytes, and the limit in a ring of {} is {}; use a larger ring",
            if body.shape.count() == 1 { "message" } else { "batch" },
            body.bytes.len(),
            bytesize::ByteSize(header.capacity),
            header.max_batch_bytes()
        ))
    }
}
