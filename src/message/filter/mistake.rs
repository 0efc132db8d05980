//! What is wrong with a filter, and where.

use std::fmt::Display;

use crate::error::{Error, error};

/// How many characters are shown on each side of a mistake.
pub const EXCERPT_CHARS: usize = 36;

pub type Parsed<T> = Result<T, Mistake>;

#[derive(Debug)]
pub struct Mistake {
    /// The offset in bytes.
    at: usize,
    what: String,
}

impl Mistake {
    pub fn new(at: usize, what: impl Display) -> Self {
        Self { at, what: what.to_string() }
    }

    /// An error that gives the column, and points at it under an excerpt.
    pub fn shown_in(self, source: &str) -> Error {
        let (before, after) = source.split_at(self.at);
        let line = match before.matches('\n').count() {
            0 => String::new(),
            breaks => format!("line {}, ", breaks + 1),
        };
        let before = before.rsplit('\n').next().unwrap_or_default();
        let after = after.lines().next().unwrap_or_default();
        let passed = before.chars().count();
        let indent = passed.min(EXCERPT_CHARS);
        let excerpt: String = (before.chars().skip(passed - indent))
            .chain(after.chars().take(EXCERPT_CHARS))
            .map(|character| if character.is_control() { ' ' } else { character })
            .collect();
        let (column, what) = (passed + 1, self.what);
        error!(
            InvalidInput,
            "invalid filter at {line}column {column}: {what}\n  {excerpt}\n  {:indent$}^", ""
        )
    }
}
