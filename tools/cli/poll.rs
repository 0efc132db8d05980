//! Asks whether a read or a write would block, without trying one.

use std::os::fd::AsFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// What a descriptor is ready for, within `timeout`. A signal does not cut the wait short.
pub fn readiness(file: impl AsFd, wanted: PollFlags, timeout: Duration) -> PollFlags {
    let (mut files, timeout) = ([PollFd::new(&file, wanted)], Timespec::try_from(timeout).ok());
    let polled = rustix::io::retry_on_intr(|| poll(&mut files, timeout.as_ref()));
    polled.map_or(PollFlags::empty(), |_| files[0].revents())
}
