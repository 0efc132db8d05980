//! Which messages a reader or a subscriber gets, and where it begins.

use std::ffi::c_char;

use ringbus::{Bookmark, Selection, Seq, Start, Time};

use crate::arguments::optional_text;
use crate::bookmark::ringbus_bookmark;
use crate::status::{Outcome, invalid};
use ringbus_start_kind::*;

/// Which messages are wanted. A field that is NULL leaves nothing out.
#[repr(C)]
pub struct ringbus_selection {
    /// A regular expression that must be found in the type, as by grep.
    pub r#match: *const c_char,
    /// One that must not be.
    pub reject: *const c_char,
    /// A condition on the properties, such as "net = 'CI' AND mag >= 4.5".
    pub filter: *const c_char,
}

impl ringbus_selection {
    pub(crate) unsafe fn compile(&self) -> Outcome<Selection> {
        // SAFETY: by the contract, each is NULL or a C string.
        let get = |string, name| unsafe { optional_text(string, name) };
        let mut selection =
            get(self.r#match, "match")?.map_or(Ok(Selection::all()), Selection::matching)?;
        if let Some(pattern) = get(self.reject, "reject")? {
            selection = selection.rejecting(pattern)?;
        }
        if let Some(expression) = get(self.filter, "filter")? {
            selection = selection.filtered(expression)?;
        }
        Ok(selection)
    }
}

/// The kinds of ringbus_start.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum ringbus_start_kind {
    /// At the next message to be stored.
    RINGBUS_START_NOW = 0,
    /// At the oldest message held. What was overwritten earlier is no gap.
    RINGBUS_START_OLDEST = 1,
    /// At the message whose number is `value`, or with the gap that covers it.
    RINGBUS_START_AT = 2,
    /// At exactly the message after `bookmark`, or with the gap that covers it.
    RINGBUS_START_AFTER = 3,
    /// At the first message stored at or after `value`, in nanoseconds since 1970 UTC.
    RINGBUS_START_SINCE = 4,
    /// So far back that `value` selected messages follow, or at the oldest if fewer are held.
    RINGBUS_START_LAST = 5,
}

/// Where to begin. All zero means now.
#[repr(C)]
pub struct ringbus_start {
    /// A ringbus_start_kind, which says whether another field is used.
    pub kind: u32,
    pub value: u64,
    pub bookmark: ringbus_bookmark,
}

impl ringbus_start {
    pub(crate) fn after(bookmark: Bookmark) -> Self {
        Self { kind: RINGBUS_START_AFTER as u32, value: 0, bookmark: bookmark.into() }
    }

    pub(crate) fn get(&self) -> Outcome<Start> {
        let starts = [
            (RINGBUS_START_NOW, Start::Now),
            (RINGBUS_START_OLDEST, Start::Oldest),
            (RINGBUS_START_AT, Start::At(Seq::new(self.value))),
            (RINGBUS_START_AFTER, Start::After(self.bookmark.into())),
            (RINGBUS_START_SINCE, Start::Since(Time::from_nanos(self.value))),
            (RINGBUS_START_LAST, Start::Last(self.value)),
        ];
        let found = starts.into_iter().find(|&(kind, _)| kind as u32 == self.kind);
        Ok(found.ok_or_else(|| invalid("kind", "is no ringbus_start_kind"))?.1)
    }
}
