//! The one error type: a kind to match on, and a sentence that names the cause.
//!
//! Errors cross the wire unchanged, so a caller handles a server's refusal like a local one.

use std::fmt::Display;
use std::io;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// The result of any fallible call in this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong. Match on [`Error::kind`]; show the error itself to people.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<Detail>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Detail {
    kind: ErrorKind,
    message: String,
    #[serde(skip)]
    unconfirmed: Option<RangeInclusive<u64>>,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// A type, pattern, size, name or bookmark is malformed.
    InvalidInput,
    /// A message or batch is larger than its limit. Nothing of it was stored.
    TooLarge,
    /// The bookmark is from another ring, or from another history of this one.
    ForeignBookmark,
    /// The bookmark or sequence number lies beyond the newest message.
    AheadOfRing,
    /// No server answers.
    NoServer,
    /// What was named does not exist, or no longer does.
    NotFound,
    /// What was to be created exists.
    AlreadyExists,
    /// The messages held do not fit in the new size. Nothing was changed.
    WouldDrop,
    /// Another server owns the directory or the ring.
    InUse,
    /// The caller lacks the right.
    Denied,
    /// The file is not a ring.
    NotARing,
    /// The file, the file system or the peer needs something that this version lacks.
    Unsupported,
    /// The ring file is cut short, or its control words are damaged.
    Damaged,
    /// The disk is full.
    NoSpace,
    /// A count, such as that of publishers, is at its limit.
    LimitReached,
    /// The timeout ran out. The message of this call was not stored.
    TimedOut,
    /// A verdict came for a message that its worker no longer has.
    TooLate,
    /// The message was sent to a server, and it cannot be known whether it was stored.
    OutcomeUnknown,
    /// The disk refused a sync. The message is readable, but may not survive a power cut.
    SyncFailed,
    /// The handle was made before a `fork`. The child must make its own.
    Forked,
    /// The peer broke the protocol.
    Protocol,
    /// Any other failure of the system, or a kind that is newer than this version.
    #[serde(other)]
    Io,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        let message = message.to_string();
        Self(Box::new(Detail { kind, message, unconfirmed: None }))
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The tickets of the messages that a [`BackgroundPublisher`](crate::BackgroundPublisher) has
    /// queued and not had confirmed. All earlier ones are stored.
    pub fn unconfirmed(&self) -> Option<RangeInclusive<u64>> {
        self.0.unconfirmed.clone()
    }

    pub(crate) fn message(&self) -> &str {
        &self.0.message
    }

    pub(crate) fn with_unconfirmed(mut self, tickets: RangeInclusive<u64>) -> Self {
        if !tickets.is_empty() {
            self.0.message +=
                &format!("; messages {} to {} are unconfirmed", tickets.start(), tickets.end());
            self.0.unconfirmed = Some(tickets);
        }
        self
    }

    /// The same error, with its subject (a path or a channel) in front.
    pub(crate) fn about(self, subject: impl Display) -> Self {
        Self::new(self.kind(), format_args!("{subject}: {self}"))
    }
}

/// Builds an [`Error`] from a kind and a format string.
macro_rules! error {
    ($kind:ident, $($message:tt)*) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)*))
    };
}
pub(crate) use error;

/// Turns a failure of the system into an [`Error`] that says what was being done.
pub(crate) trait Context<T> {
    fn context(self, doing: impl Display) -> Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for std::result::Result<T, E> {
    fn context(self, doing: impl Display) -> Result<T> {
        self.map_err(|cause| {
            let cause = cause.into();
            let kind = match cause.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => ErrorKind::NoSpace,
                io::ErrorKind::PermissionDenied => ErrorKind::Denied,
                io::ErrorKind::NotFound => ErrorKind::NotFound,
                _ => ErrorKind::Io,
            };
            Error::new(kind, format_args!("{doing}: {cause}"))
        })
    }
}
