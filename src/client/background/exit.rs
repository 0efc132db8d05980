//! Flushing at exit, for languages in which nothing is dropped then.
//!
//! Their owners may be in use on other threads, so this goes through the ledgers alone, as a
//! courier does.

use std::process;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::ledger::{Ledger, Shared};
use super::{BackgroundPublisher, DROP_TIMEOUT};
use crate::client::wait::Deadline;
use crate::error::Error;

/// Each with the id of its process, since a forked child must leave its parent's alone.
type Enlisted = Vec<(u32, Weak<Shared>)>;

fn enlisted() -> MutexGuard<'static, Enlisted> {
    static ENLISTED: Mutex<Enlisted> = Mutex::new(Vec::new());
    let mut enlisted = ENLISTED.lock().unwrap_or_else(PoisonError::into_inner);
    let this_process = process::id();
    enlisted.retain(|(owner, shared)| *owner == this_process && shared.strong_count() > 0);
    enlisted
}

#[doc(hidden)]
impl BackgroundPublisher {
    /// Puts it among those that `flush_enlisted` waits for, until it is closed.
    pub fn enlist(&self) {
        enlisted().push((process::id(), Arc::downgrade(&self.shared)));
    }

    /// Waits for what they have queued so far, as long as a drop would, and returns the failures.
    pub fn flush_enlisted() -> Vec<Error> {
        let all: Vec<_> = enlisted().iter().filter_map(|(_, shared)| shared.upgrade()).collect();
        let mut deadline = Deadline::new(DROP_TIMEOUT.into());
        let flush = |shared: &Arc<Shared>| {
            let mut ledger = Some(shared.lock()).filter(|ledger| !ledger.is_closed)?;
            shared.dispatch(&mut ledger);
            let last = ledger.queued;
            let is_done = |ledger: &Ledger| ledger.queued - ledger.unconfirmed() >= last;
            shared.wait_until(ledger, &mut deadline, is_done).err()
        };
        all.iter().filter_map(flush).collect()
    }
}
