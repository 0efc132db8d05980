//! Where a reader begins.

use serde::{Deserialize, Serialize};

use super::{Bookmark, Seq, Time};

/// Where a reader begins. The place is fixed by the time the reader is returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Start {
    /// At the oldest message held. What was overwritten earlier is no gap.
    Oldest,
    /// At the next message to be stored.
    Now,
    /// At this message, or with the gap that covers it.
    At(Seq),
    /// At exactly the message after the bookmark, or with the gap that covers it.
    After(Bookmark),
    /// At the first message stored at this time or later. If some of those may have been
    /// overwritten, a gap that covers all overwritten messages comes first. A time that is yet to
    /// come means now. Stored times may be a microsecond behind the system clock.
    Since(Time),
    /// So far back that this many selected messages follow, or at the oldest if fewer are held.
    Last(u64),
}
