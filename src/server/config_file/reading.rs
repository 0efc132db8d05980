//! The keys that say which messages to read, which subscribers, routes and joins share.

use serde::Deserialize;

use super::source::{Key, Source};
use crate::error::{Result, error};
use crate::message::{Selection, Seq, Start};

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected \"oldest\", \"now\", a bookmark or a sequence number")]
pub enum From {
    Seq(u64),
    Text(String),
}

impl From {
    pub fn read(self) -> Result<Start> {
        let text = match self {
            Self::Seq(number) => number.to_string(),
            Self::Text(text) => text.trim().to_ascii_lowercase(),
        };
        match (text.as_str(), text.parse(), text.parse()) {
            ("oldest", ..) => Ok(Start::Oldest),
            ("now", ..) => Ok(Start::Now),
            (_, Ok(number), _) => Ok(Start::At(Seq::new(number))),
            (_, _, Ok(bookmark)) => Ok(Start::After(bookmark)),
            _ => Err(error!(
                InvalidInput,
                "invalid start {text:?}: expected oldest, now, a bookmark or a sequence number"
            )),
        }
    }
}

pub fn selection(
    matching: Key<String>,
    reject: Key<String>,
    filter: Key<String>,
    source: &Source,
) -> Result<Selection> {
    let selection = source.amend(Selection::all(), matching, |_, it| Selection::matching(&it))?;
    let selection = source.amend(selection, reject, |all, it| all.rejecting(&it))?;
    source.amend(selection, filter, |all, it| all.filtered(&it))
}
