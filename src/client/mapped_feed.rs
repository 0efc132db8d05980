//! Gives a reader its frames straight from a mapped ring, and waits when there are none.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, Timespec, clock_gettime};

use super::attachment::Attachment;
use super::pacing::Pacing;
use super::relay::Relay;
use super::wait::Deadline;
use crate::error::Result;
use crate::message::{Bookmark, Frame, Gap, Selection, Start};
use crate::ring::{Follower, Ring, Roster, Status, Step};

/// How long a reader polls before it sleeps, if its last wait was shorter than `BUSY`.
const SPIN: Duration = Duration::from_micros(20);
const BUSY: Duration = Duration::from_micros(100);
const POLLS_PER_CLOCK_READ: u32 = 2000;
/// How often it looks at a file that has no bell, or for the successor of a closed ring.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(super) struct MappedFeed {
    ring: Arc<Ring>,
    follower: Follower,
    /// None for a file that is read without a server.
    attachment: Option<Attachment>,
    /// The coarse clock, which moves every few milliseconds, at the last thorough look.
    looked: Timespec,
    is_busy: bool,
    pacing: Pacing,
    /// For waiting in a group.
    relay: Option<Relay>,
}

impl MappedFeed {
    pub fn attached(
        attachment: Attachment,
        selection: &Selection,
        start: Start,
    ) -> Result<(Self, Bookmark)> {
        let (feed, bookmark) = Self::new(attachment.ring.clone(), selection, start)?;
        attachment.roster.report_seq(attachment.seat, bookmark.seq);
        Ok((Self { attachment: Some(attachment), ..feed }, bookmark))
    }

    pub fn new(ring: Arc<Ring>, selection: &Selection, start: Start) -> Result<(Self, Bookmark)> {
        let (follower, bookmark) = ring.seek(start, selection)?;
        Ok((
            Self {
                ring,
                follower,
                attachment: None,
                looked: coarse_clock(),
                is_busy: false,
                pacing: Pacing::default(),
                relay: None,
            },
            bookmark,
        ))
    }

    /// Copies the frame that follows `bookmark`, if that lies ready. Says whether it did.
    #[inline(always)]
    pub fn pull_if_ready(&mut self, frame: &mut Frame, bookmark: Bookmark) -> bool {
        self.pacing.before_poll();
        let ready = self.follower.expected() == bookmark.seq + 1
            && self.follower.step_if_ready(&self.ring, frame);
        if ready {
            self.report(bookmark);
            self.pacing.got_frame(frame.shape().body_bytes());
        }
        ready
    }

    /// The step that follows `bookmark`.
    #[inline(always)]
    pub fn pull(
        &mut self,
        frame: &mut Frame,
        bookmark: Bookmark,
        deadline: &mut Deadline,
    ) -> Result<Step> {
        self.report(bookmark);
        let step = match self.poll(frame)? {
            Step::CaughtUp => self.wait(frame, bookmark, deadline)?,
            step => step,
        };
        if let Step::Gap(gap) = step {
            self.report_gap(gap);
        }
        Ok(step)
    }

    #[inline(always)]
    fn report(&self, bookmark: Bookmark) {
        if let Some(attachment) = self.own_attachment() {
            attachment.roster.report_seq(attachment.seat, bookmark.seq);
        }
    }

    #[cold]
    pub fn report_gap(&self, gap: Gap) {
        if let Some(attachment) = self.own_attachment() {
            attachment.roster.report_gap(attachment.seat, gap);
        }
    }

    /// Moves to just after `bookmark`, or to wherever else `start` says.
    pub fn seek(&mut self, selection: &Selection, start: Start) -> Result<Bookmark> {
        let bookmark;
        (self.follower, bookmark) = self.ring.seek(start, selection)?;
        Ok(bookmark)
    }

    /// Has `alarm` raised when the next frame comes. The caller must then look once more.
    pub fn arm(&mut self, alarm: &Arc<OwnedFd>) -> Result<()> {
        let Some(attachment) = &self.attachment else { return Ok(()) };
        match &mut self.relay {
            Some(relay) if Arc::ptr_eq(&relay.alarm, alarm) => relay.arm(),
            relay => relay.insert(Relay::spawn(attachment.roster.clone(), alarm.clone())?).arm(),
        }
        Ok(())
    }

    #[inline(always)]
    fn poll(&mut self, frame: &mut Frame) -> Result<Step> {
        self.pacing.before_poll();
        let step = self.follower.step(&self.ring, frame)?;
        match step {
            Step::CaughtUp => self.pacing.caught_up(),
            _ => self.pacing.got_frame(frame.shape().body_bytes()),
        }
        Ok(step)
    }

    #[inline(always)]
    fn own_attachment(&self) -> Option<&Attachment> {
        self.attachment.as_ref().filter(|attachment| !attachment.fork_guard.forked())
    }

    #[inline(never)]
    fn wait(
        &mut self,
        frame: &mut Frame,
        bookmark: Bookmark,
        deadline: &mut Deadline,
    ) -> Result<Step> {
        if deadline.is_no_wait() {
            return if coarse_clock() == self.looked {
                Ok(Step::CaughtUp)
            } else {
                self.look(frame, bookmark)
            };
        }
        // The clock is first read after one round of polls, which is all that a busy ring needs.
        let mut started = None;
        while self.is_busy {
            self.pacing.before_poll();
            self.follower.spin(&self.ring, POLLS_PER_CLOCK_READ);
            match self.poll(frame)? {
                Step::CaughtUp => {}
                step => return Ok(step),
            }
            if started.get_or_insert_with(Instant::now).elapsed() >= SPIN
                || deadline.remaining().is_none()
            {
                break;
            }
        }
        let started = started.unwrap_or_else(Instant::now);
        let step = self.sleep(frame, bookmark, deadline);
        self.is_busy = started.elapsed() < BUSY;
        step
    }

    fn sleep(
        &mut self,
        frame: &mut Frame,
        bookmark: Bookmark,
        deadline: &mut Deadline,
    ) -> Result<Step> {
        loop {
            let ticket = self.attachment.as_ref().map(|attachment| attachment.roster.listen());
            let step = self.look(frame, bookmark)?;
            let (Step::CaughtUp, Some(left)) = (step, deadline.remaining()) else {
                return Ok(step);
            };
            let is_open = self.ring.status() == Status::Open;
            let most = if is_open { Roster::LONGEST_SLEEP } else { POLL_INTERVAL };
            match self.attachment.as_ref().zip(ticket) {
                Some((attachment, ticket)) => attachment.roster.sleep(ticket, left.min(most)),
                None => thread::sleep(left.min(POLL_INTERVAL)),
            }
            match self.poll(frame)? {
                Step::CaughtUp => {}
                step => return Ok(step),
            }
        }
    }

    /// Makes sure that there is nothing to read, neither past damage nor in a ring that has
    /// taken this one's place. Whether the file still has its name is asked once a second.
    fn look(&mut self, frame: &mut Frame, bookmark: Bookmark) -> Result<Step> {
        let (before, status) =
            (std::mem::replace(&mut self.looked, coarse_clock()), self.ring.status());
        let step = self.follower.step_thoroughly(&self.ring, frame)?;
        let in_doubt = status != Status::Open || before.tv_sec != self.looked.tv_sec;
        if let Some(attachment) =
            self.attachment.as_ref().filter(|_| step == Step::CaughtUp && in_doubt)
            && let Some(next) = attachment.successor()?
        {
            (*self, _) = Self::attached(next, &Selection::all(), Start::After(bookmark))?;
            return self.poll(frame);
        }
        Ok(step)
    }
}

#[inline]
fn coarse_clock() -> Timespec {
    clock_gettime(ClockId::MonotonicCoarse)
}
