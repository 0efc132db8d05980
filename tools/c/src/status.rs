//! The boundary: every failure and panic becomes a code, with a message for the calling thread.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::mem::MaybeUninit;
use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};

use ringbus::{Error, ErrorKind};

use crate::arguments::offer;
use ringbus_status::*;

/// What a call came to. Later versions may add codes: treat one that you do not know as a failure.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum ringbus_status {
    /// It is done.
    RINGBUS_OK = 0,
    /// There is no message: none came in time, or all that were taken have been given out.
    RINGBUS_IDLE = 1,
    /// Messages are lost to this reader or subscriber. The next call goes on after them.
    RINGBUS_GAP = 2,
    /// An argument is NULL, is not UTF-8, or is malformed.
    RINGBUS_INVALID_INPUT = 3,
    /// A message or batch is larger than its limit. Nothing of it was stored.
    RINGBUS_TOO_LARGE = 4,
    /// The bookmark is from another ring, or from another history of this one.
    RINGBUS_FOREIGN_BOOKMARK = 5,
    /// The bookmark or sequence number lies beyond the newest message.
    RINGBUS_AHEAD_OF_RING = 6,
    /// No server answers.
    RINGBUS_NO_SERVER = 7,
    /// What was named does not exist, or no longer does.
    RINGBUS_NOT_FOUND = 8,
    /// What was to be created exists.
    RINGBUS_ALREADY_EXISTS = 9,
    /// The caller lacks the right.
    RINGBUS_DENIED = 10,
    /// The file system or the server needs something that this version lacks.
    RINGBUS_UNSUPPORTED = 11,
    /// The ring file is damaged.
    RINGBUS_DAMAGED = 12,
    /// The disk is full.
    RINGBUS_NO_SPACE = 13,
    /// A count, such as that of publishers, is at its limit.
    RINGBUS_LIMIT_REACHED = 14,
    /// The timeout ran out. The message of this call was not stored.
    RINGBUS_TIMED_OUT = 15,
    /// A verdict came for a message that its worker no longer has.
    RINGBUS_TOO_LATE = 16,
    /// The message was sent to a server, and it cannot be known whether it was stored.
    RINGBUS_OUTCOME_UNKNOWN = 17,
    /// The disk refused a sync. The message is readable, but may not survive a power cut.
    RINGBUS_SYNC_FAILED = 18,
    /// The handle was made before a fork. The child must open its own.
    RINGBUS_FORKED = 19,
    /// The server broke the protocol.
    RINGBUS_PROTOCOL = 20,
    /// Any other failure of the system.
    RINGBUS_IO = 21,
    /// A bug in the library. Release the handle, and use it for nothing else.
    RINGBUS_INTERNAL = 22,
}

/// Any status but `RINGBUS_OK`. Making one from an error records that error.
pub(crate) struct Failure(ringbus_status);

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

#[derive(Default)]
struct LastError {
    message: CString,
    unconfirmed: Option<RangeInclusive<u64>>,
}

thread_local! {
    static LAST_ERROR: RefCell<LastError> = RefCell::default();
}

impl Failure {
    /// It records nothing, since readers poll.
    pub(crate) fn idle() -> Self {
        Self(RINGBUS_IDLE)
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn new(
        status: ringbus_status,
        message: impl Display,
        unconfirmed: Option<RangeInclusive<u64>>,
    ) -> Self {
        let message = CString::new(message.to_string().replace('\0', "\\0")).unwrap_or_default();
        // It is gone in a handler that runs as the thread exits. The code must do then.
        let _ = LAST_ERROR.try_with(|last| last.replace(LastError { message, unconfirmed }));
        Self(status)
    }
}

impl From<Error> for Failure {
    #[cold]
    #[inline(never)]
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::InvalidInput => RINGBUS_INVALID_INPUT,
            ErrorKind::TooLarge => RINGBUS_TOO_LARGE,
            ErrorKind::ForeignBookmark => RINGBUS_FOREIGN_BOOKMARK,
            ErrorKind::AheadOfRing => RINGBUS_AHEAD_OF_RING,
            ErrorKind::NoServer => RINGBUS_NO_SERVER,
            ErrorKind::NotFound => RINGBUS_NOT_FOUND,
            ErrorKind::AlreadyExists => RINGBUS_ALREADY_EXISTS,
            ErrorKind::Denied => RINGBUS_DENIED,
            ErrorKind::Unsupported => RINGBUS_UNSUPPORTED,
            ErrorKind::Damaged | ErrorKind::NotARing => RINGBUS_DAMAGED,
            ErrorKind::NoSpace => RINGBUS_NO_SPACE,
            ErrorKind::LimitReached => RINGBUS_LIMIT_REACHED,
            ErrorKind::TimedOut => RINGBUS_TIMED_OUT,
            ErrorKind::TooLate => RINGBUS_TOO_LATE,
            ErrorKind::OutcomeUnknown => RINGBUS_OUTCOME_UNKNOWN,
            ErrorKind::SyncFailed => RINGBUS_SYNC_FAILED,
            ErrorKind::Forked => RINGBUS_FORKED,
            ErrorKind::Protocol => RINGBUS_PROTOCOL,
            _ => RINGBUS_IO,
        };
        Self::new(status, &error, error.unconfirmed())
    }
}

#[cold]
#[inline(never)]
pub(crate) fn invalid(argument: &str, fault: &str) -> Failure {
    Failure::new(RINGBUS_INVALID_INPUT, format_args!("`{argument}` {fault}"), None)
}

/// Runs the body of an exported function.
#[inline(always)]
pub(crate) fn guard(body: impl FnOnce() -> Outcome) -> ringbus_status {
    match catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|cause| Err(panicked(cause))) {
        Ok(()) => RINGBUS_OK,
        Err(Failure(status)) => status,
    }
}

/// Drops a handle. There is nobody to tell of a panic.
pub(crate) fn release<T>(handle: Option<Box<T>>) {
    let _ = catch_unwind(AssertUnwindSafe(|| drop(handle)));
}

#[cold]
#[inline(never)]
fn panicked(cause: Box<dyn Any + Send>) -> Failure {
    let text = cause.downcast_ref::<String>().map(String::as_str);
    let text = text.or(cause.downcast_ref::<&str>().copied()).unwrap_or("a panic");
    Failure::new(RINGBUS_INTERNAL, format_args!("a bug in ringbus: {text}"), None)
}

/// A sentence about this thread's last status other than RINGBUS_OK and RINGBUS_IDLE. It is never
/// NULL, and is valid until the thread's next such status.
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_error_message() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().message.as_ptr()).unwrap_or(c"".as_ptr())
}

/// Whether this thread's last failure was that of a background publisher with messages unconfirmed.
/// If so, it gives the first and last of their tickets; all earlier ones are stored. `first` and
/// `last` may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_error_unconfirmed(
    first: Option<&mut MaybeUninit<u64>>,
    last: Option<&mut MaybeUninit<u64>>,
) -> bool {
    let tickets = LAST_ERROR.try_with(|last| last.borrow().unconfirmed.clone());
    let Ok(Some(tickets)) = tickets else { return false };
    offer(first, *tickets.start());
    offer(last, *tickets.end());
    true
}

/// The version of the library, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_code_with_its_message() {
        assert!(matches!(guard(|| panic!("a\0{}", std::hint::black_box(1))), RINGBUS_INTERNAL));
        LAST_ERROR.with_borrow(|last| assert_eq!(&*last.message, c"a bug in ringbus: a\\01"));
    }
}
