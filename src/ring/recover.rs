//! What a ring's owner does: bring it into service, keep its ceiling ahead, and seal it.
//!
//! No path here drops an intact frame, or lets a number be used twice. Each may be cut short by
//! another crash at any point, since the checkpoint is written last.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::checkpoint::{Checkpoint, Incarnation};
use super::control::{Claim, Ending, Outcome, Status};
use super::layout::{CEILING, FENCED, Position, SLOTS_USED, SYNCS, Slot};
use super::{Memory, Ring, random};
use crate::error::{Context, Result, error};
use crate::message::{Epoch, Seq, Time};

/// How far the ceiling is put ahead: an hour at full speed, and little enough that numbers stay
/// exact in JSON through 8,000 power cuts.
const HEADROOM: u64 = 1 << 40;

/// How a ring is brought into service.
///
/// The first row that applies counts. Control words are believed only on the same boot and file.
/// A ring that ends before a number that was witnessed is `Surveyed` in any case.
///
/// | checkpoint | control words | frames past the seal | recovery   |
/// |------------|---------------|----------------------|------------|
/// | open       | intact        |                      | `Resumed`  |
/// | sealed     | as sealed     | none                 | `Resumed`  |
/// | sealed     | any           | none                 | `Reopened` |
/// | any        | any           | any                  | `Surveyed` |
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Recovery {
    /// The control words are still true, and attached clients notice nothing.
    Resumed,
    /// The control words come from the seal. Nothing was lost.
    Reopened,
    /// Writes may have been lost. All intact frames are kept, and the numbers leap.
    Surveyed,
}

impl<M: Memory> Ring<M> {
    /// Makes new memory, all zeros, into an empty and sealed ring.
    pub fn format(&self) -> Result<()> {
        let next_seq = self.header.first_seq;
        let ending = Ending {
            position: Position(0),
            next_seq,
            time: Time::default(),
            frontier: Position(0),
        };
        self.reset_control(ending);
        self.save_checkpoint(&Checkpoint {
            ceiling: next_seq,
            sealed: Some(ending),
            ..Checkpoint::default()
        })
    }

    /// Becomes the ring's one owner, recovers it and opens it to publishers.
    /// No sign shows for sure that a file is no copy, so an epoch begins every time.
    ///
    /// `witnessed` is a number that some message is known to have had, or 0. If the ring has not
    /// reached it, the file is an old copy, however intact it looks.
    pub fn start(&self, incarnation: Incarnation, witnessed: Seq) -> Result<Recovery> {
        self.take_ownership()?;
        self.forget_syncs();
        let found = self.checkpoint();
        let mut recovery = self.diagnose(found.as_ref(), incarnation);
        let next_seq = match found.as_ref().and_then(|found| found.sealed) {
            Some(ending) => ending.next_seq,
            None => self.next_seq().unwrap_or_default(),
        };
        if witnessed >= next_seq {
            recovery = Recovery::Surveyed;
        }
        let checkpoint = match (recovery, found) {
            (Recovery::Resumed | Recovery::Reopened, Some(mut checkpoint)) => {
                checkpoint.epochs.begin(Epoch(random()?), next_seq);
                checkpoint
            }
            (_, found) => self.seal_what_survives(found, witnessed)?,
        };
        if let Some(ending) = checkpoint.sealed.filter(|_| recovery != Recovery::Resumed) {
            self.reset_control(ending);
        }
        self.save_ceiling(Checkpoint { incarnation, sealed: None, ..checkpoint })?;
        self.set_status(Status::Open);
        Ok(recovery)
    }

    /// Becomes the owner of a copy of `old` that has no name yet, and puts it on disk as a ring in
    /// service: from then on it is recovered like any other.
    pub(super) fn inherit(&self, old: &Self, incarnation: Incarnation) -> Result<()> {
        self.take_ownership()?;
        let Checkpoint { ceiling, leaps, epochs, .. } = old.checkpoint().unwrap_or_default();
        let ceiling = self.raised(ceiling)?;
        // Nobody else has it mapped yet.
        self.memory.store(CEILING, ceiling.get(), Relaxed);
        for counter in [FENCED, SYNCS] {
            self.memory.store(counter, old.memory.load(counter, Relaxed), Relaxed);
        }
        self.save_first_checkpoint(&Checkpoint {
            incarnation,
            ceiling,
            sealed: None,
            leaps,
            epochs,
        })
    }

    fn take_ownership(&self) -> Result<()> {
        if !self.memory.try_lock(Slot::OWNER.mark_position()).context("cannot lock the ring")? {
            return Err(error!(InUse, "another server has this ring open"));
        }
        self.clear_mark(Slot::OWNER);
        self.memory.update(SLOTS_USED, |used| used.max(1));
        Ok(())
    }

    /// Ends the ring at its last intact frame, with a leap over all numbers that may have been used.
    fn seal_what_survives(&self, found: Option<Checkpoint>, witnessed: Seq) -> Result<Checkpoint> {
        self.set_status(Status::Sealed);
        let ending = self.survey_past_publishers();
        self.scrub(ending.position);
        self.sync()?;
        // Without a checkpoint, the ceiling was at most a headroom above some recent number.
        let recent = self.next_seq().unwrap_or_default().max(ending.next_seq);
        let ceiling = found.as_ref().map_or(recent + 2 * HEADROOM, |found| found.ceiling);
        let ceiling = ceiling.max(ending.next_seq + 1).max(witnessed + HEADROOM / 2);
        let Checkpoint { mut leaps, mut epochs, .. } = found.unwrap_or_default();
        leaps.add(ending.next_seq..ceiling);
        // It includes the leap, where the ring that this may be a copy of has gone on.
        epochs.begin(Epoch(random()?), ending.next_seq);
        let sealed = Some(Ending { next_seq: ceiling, ..ending });
        let checkpoint =
            Checkpoint { incarnation: Incarnation::default(), ceiling, sealed, leaps, epochs };
        self.save_checkpoint(&checkpoint)?;
        Ok(checkpoint)
    }

    pub(super) fn diagnose(
        &self,
        checkpoint: Option<&Checkpoint>,
        incarnation: Incarnation,
    ) -> Recovery {
        let Some(checkpoint) = checkpoint else { return Recovery::Surveyed };
        let control =
            (checkpoint.incarnation == incarnation).then(|| self.intact_control()).flatten();
        match (checkpoint.sealed, control) {
            (None, Some(_)) => Recovery::Resumed,
            (Some(sealed), Some(ending)) if sealed == ending => Recovery::Resumed,
            (Some(sealed), _) if !self.is_decided(sealed.position) => Recovery::Reopened,
            _ => Recovery::Surveyed,
        }
    }

    /// Where the control words say that the ring ends, if they agree with each other and
    /// with the frames.
    pub(super) fn intact_control(&self) -> Option<Ending> {
        // Publishers may be at work, so each comparison has the older value on its smaller side.
        let before = self.last_claim().ok()?;
        let ending = self.ending(&before);
        let overtaken = self.is_decided(before.note.end);
        let after = self.last_claim().ok()?;
        let reach = before.note.limit..=after.note.end + self.header.capacity;
        let stale = overtaken && after.cursor == before.cursor;
        (!stale && ending.frontier.is_sane() && reach.contains(&ending.frontier)).then_some(ending)
    }

    /// Fails unless the control words are intact.
    pub fn check_control(&self) -> Result<()> {
        self.checked_ending().map(drop)
    }

    fn checked_ending(&self) -> Result<Ending> {
        self.intact_control().ok_or_else(|| {
            error!(
                Damaged,
                "the ring's control words are damaged; restart the server to rebuild them"
            )
        })
    }

    /// A decided claim where the ring is said to end shows a copy that was taken while it grew.
    fn is_decided(&self, position: Position) -> bool {
        [self.committed(position), self.void(position)].contains(&self.state(self.offset(position)))
    }

    fn ending(&self, last: &Claim) -> Ending {
        Ending {
            position: last.decided_until(),
            next_seq: last.next_seq(),
            time: last.note.time,
            frontier: self.frontier(Acquire),
        }
    }

    /// Raises the ceiling if half of its headroom is used up, and mends it if it is damaged.
    pub fn keep_ceiling_ahead(&self, incarnation: Incarnation) -> Result<()> {
        let checkpoint = self.checkpoint().unwrap_or_default();
        if checkpoint.ceiling >= self.next_seq()? + HEADROOM / 2
            && checkpoint.ceiling.get() == self.memory.load(CEILING, Relaxed)
        {
            return Ok(());
        }
        self.save_ceiling(Checkpoint { incarnation, ..checkpoint })
    }

    fn raised(&self, ceiling: Seq) -> Result<Seq> {
        Ok(ceiling.max(self.next_seq()? + HEADROOM).min(Seq::LIMIT.previous()))
    }

    fn save_ceiling(&self, mut checkpoint: Checkpoint) -> Result<()> {
        checkpoint.ceiling = self.raised(checkpoint.ceiling)?;
        self.save_checkpoint(&checkpoint)?;
        // Release: pairs with the load in `append`.
        self.memory.store(CEILING, checkpoint.ceiling.get(), Release);
        Ok(())
    }

    /// Takes no more claims, and sees the last one decided. After this the frames never change.
    pub fn close(&self, status: Status) -> Result<()> {
        self.set_status(status);
        loop {
            match self.last_claim()? {
                last if last.outcome == Outcome::Undecided => {
                    self.await_or_fence(Slot::OWNER, &last)
                }
                _ => return Ok(()),
            }
        }
    }

    /// Stops the ring cleanly: first its frames go to disk, then the word that they are all there.
    pub fn seal(&self, incarnation: Incarnation) -> Result<()> {
        self.close(Status::Sealed)?;
        self.sync()?;
        let ending = self.checked_ending()?;
        let checkpoint = self.checkpoint().unwrap_or_default();
        let ceiling = checkpoint.ceiling.max(ending.next_seq);
        self.save_checkpoint(&Checkpoint {
            incarnation,
            ceiling,
            sealed: Some(ending),
            ..checkpoint
        })
    }
}
