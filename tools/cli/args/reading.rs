//! The arguments that say which messages to read.

use clap::Args;
use ringbus::{Selection, SelectionPart, Start};

use crate::outcome::{Context, Failure, Result};

/// Which types, and with which properties.
#[derive(Debug, Args)]
pub struct Patterns {
    /// Only types in which this regular expression is found, as in grep
    regex: Option<String>,

    /// Leave out types in which this regular expression is found
    #[arg(long, value_name = "REGEX")]
    reject: Option<String>,

    /// Only messages whose properties make this true, such as "net = 'CI' AND mag >= 4.5"
    ///
    /// It is SQL: comparisons, arithmetic, AND, OR, NOT, BETWEEN, IN, LIKE and IS NULL. Strings go
    /// in single quotes. A missing property is NULL.
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    filter: Option<String>,
}

impl Patterns {
    /// For a change: the parts that are not given, and so stay. An empty part is one to remove.
    pub fn split_change(mut self) -> (Self, Vec<SelectionPart>) {
        let mut kept = Vec::new();
        for (text, part) in [
            (&mut self.regex, SelectionPart::Match),
            (&mut self.reject, SelectionPart::Reject),
            (&mut self.filter, SelectionPart::Filter),
        ] {
            kept.extend(text.is_none().then_some(part));
            text.take_if(|text| text.is_empty());
        }
        (self, kept)
    }

    pub fn is_given(&self) -> bool {
        self.regex.is_some() || self.reject.is_some() || self.filter.is_some()
    }

    pub fn selection(&self) -> Result<Selection> {
        let mut selection = Selection::all();
        if let Some(pattern) = &self.regex {
            selection = Selection::matching(pattern)?;
        }
        if let Some(pattern) = &self.reject {
            selection = selection.rejecting(pattern).context("--reject").map_err(Failure::usage)?;
        }
        if let Some(expression) = &self.filter {
            selection = selection.filtered(expression)?;
        }
        Ok(selection)
    }
}

/// From where, and how many.
#[derive(Debug, Args)]
pub struct Extent {
    /// Where to start: oldest, now, a bookmark, a sequence number or a time
    ///
    /// A sequence number includes that message, and a bookmark resumes after its own. A time is
    /// like 2027-01-02T15:04:05+01:00, "2027-01-02 15:04", 2027-01-02 or "10m ago". With no offset
    /// it is UTC.
    #[arg(long, value_name = "WHERE", value_parser = super::start)]
    from: Option<Start>,

    /// Start at the last N selected messages
    #[arg(long, value_name = "N", conflicts_with = "from")]
    last: Option<u64>,

    /// End after N messages
    #[arg(long, value_name = "N")]
    pub count: Option<u64>,
}

impl Extent {
    pub fn start_or(&self, default: Start) -> Start {
        self.from.or(self.last.map(Start::Last)).unwrap_or(default)
    }
}
