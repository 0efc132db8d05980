//! Putting a ring on disk. Processes that want that at the same time share one sync.
//!
//! After a failure Linux counts the pages as written, and the next sync succeeds without them. So
//! the first failure is latched, for all processes, until the server restarts.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Duration;

use super::layout::{DATA, PAGE, SYNC_FAILED, SYNCED_UNTIL, SYNCING, SYNCS};
use super::{Memory, Position, Ring};
use crate::error::{Result, error};
use crate::message::Seq;

/// How long to wait for another's sync, whose process may be dead or frozen.
const PATIENCE: Duration = Duration::from_millis(50);

impl<M: Memory> Ring<M> {
    /// Makes sure that all messages before `end`, which are stored, are on disk.
    pub fn sync_until(&self, end: Seq) -> Result<()> {
        // Acquire: pairs with the update below, which follows any latching.
        let synced_until = || Seq::new(self.memory.load(SYNCED_UNTIL, Acquire));
        let is_wanted =
            || synced_until() < end || self.next_seq().is_ok_and(|next| next < synced_until());
        let turn = loop {
            let theirs = self.memory.load(SYNCING, Relaxed);
            let is_theirs = || theirs != 0 && self.memory.load(SYNCING, Relaxed) == theirs;
            self.memory.wait_while(PATIENCE, || is_theirs() && is_wanted());
            if !is_wanted() {
                return self.check_syncs();
            }
            // Of all who have waited in vain one takes over, and the rest wait for that one.
            let ours = theirs.wrapping_add(1).max(1);
            if self.memory.swap_if(SYNCING, theirs, ours) {
                break ours;
            }
        };
        let synced = self.next_seq().and_then(|next| {
            self.note_stride();
            self.sync()?;
            self.memory.update(SYNCED_UNTIL, |_| next.get());
            self.memory.update(SYNCS, |count| count.wrapping_add(1));
            Ok(())
        });
        self.memory.swap_if(SYNCING, turn, 0);
        synced
    }

    /// Puts all of the file on disk.
    pub fn sync(&self) -> Result<()> {
        let sync = || self.memory.sync().inspect_err(|_| self.fail_syncs());
        if let Err(cause) = self.memory.syncing_alone(sync) {
            return Err(error!(SyncFailed, "cannot sync the ring to disk: {cause}"));
        }
        self.check_syncs()
    }

    /// Latches a failure: no sync counts from now on.
    pub fn fail_syncs(&self) {
        self.memory.store(SYNC_FAILED, 1, Relaxed);
    }

    /// How many syncs have been made for new messages.
    pub fn syncs(&self) -> u64 {
        self.memory.load(SYNCS, Relaxed)
    }

    /// Fails if any sync has.
    pub fn check_syncs(&self) -> Result<()> {
        if self.memory.load(SYNC_FAILED, Relaxed) != 0 {
            return Err(error!(
                SyncFailed,
                "an earlier sync of the ring failed; check the disk, then restart the server"
            ));
        }
        Ok(())
    }

    /// For a new owner: forgets what was known of earlier syncs. Pages that a failed one may have
    /// left out are touched, so that the next writes them again. One whose process died may have failed.
    pub(super) fn forget_syncs(&self) {
        let touch = |offset| {
            let word = self.memory.load(offset, Relaxed);
            self.memory.swap_if(offset, word, word);
        };
        if self.check_syncs().is_err() {
            (0..self.memory.len()).step_by(PAGE as usize).for_each(touch);
        } else if self.memory.load(SYNCING, Relaxed) != 0
            && let Ok(from) =
                self.position_of_message(Seq::new(self.memory.load(SYNCED_UNTIL, Relaxed)))
        {
            let start = from.0 / PAGE * PAGE;
            let end = self.frontier(Relaxed).0.min(start.saturating_add(self.header.capacity));
            let unsynced = (start..end).step_by(PAGE as usize).map(|at| self.offset(Position(at)));
            (0..DATA).step_by(PAGE as usize).chain(unsynced).for_each(touch);
        }
        for word in [SYNCED_UNTIL, SYNCING, SYNC_FAILED] {
            self.memory.store(word, 0, Relaxed);
        }
    }
}
