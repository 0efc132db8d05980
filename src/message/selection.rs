//! Which messages a reader wants.

use std::fmt;
use std::sync::Arc;

use regex::RegexSet;
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use super::Properties;
use super::filter::Filter;
use super::pattern::compile;
use crate::error::Result;

/// Patterns and a filter of this length together take microseconds for a usual message.
const MAX_CHEAP_BYTES: usize = 512;

/// Selects the messages whose type matches one regular expression and not another, and whose
/// properties pass a filter.
///
/// The patterns are unanchored searches, as in `grep`, in the syntax of the `regex` crate. A pattern may
/// be 64 KiB long.
///
/// ```
/// let picks = ringbus::Selection::matching(r"^pick\.")?.rejecting(r"\.TEST$")?;
/// assert!(picks.selects_type("pick.CI.PAS"));
/// assert!(!picks.selects_type("pick.CI.TEST"));
/// # Ok::<(), ringbus::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Selection {
    matching: Option<Regex>,
    rejecting: Option<Regex>,
    filter: Option<Arc<Filter>>,
    /// The types that the reader has the right to see. The server sets it, and it does not travel.
    within: Option<RegexSet>,
}

impl Selection {
    /// Every message.
    pub fn all() -> Self {
        Self::default()
    }

    /// The messages whose type matches `pattern`.
    pub fn matching(pattern: &str) -> Result<Self> {
        Ok(Self { matching: Some(compile(pattern)?), ..Self::all() })
    }

    /// Leaves out the messages whose type matches `pattern`, in place of any earlier such pattern.
    pub fn rejecting(self, pattern: &str) -> Result<Self> {
        Ok(Self { rejecting: Some(compile(pattern)?), ..self })
    }

    /// Keeps only the messages for whose properties `expression` is true, in place of any earlier
    /// filter. The language is the subset of SQL-92 that JMS selectors use; see `docs/filters.md`.
    ///
    /// ```
    /// let strong = ringbus::Selection::all().filtered("DESTINATION = 'eur' AND mag >= 4.5")?;
    /// let mut metadata = ringbus::Metadata::new();
    /// assert!(!strong.selects_properties(metadata.set("DESTINATION", "eur")?.properties()));
    /// assert!(strong.selects_properties(metadata.set("mag", 5)?.properties()));
    /// # Ok::<(), ringbus::Error>(())
    /// ```
    pub fn filtered(self, expression: &str) -> Result<Self> {
        Ok(Self { filter: Some(Filter::compile(expression)?.into()), ..self })
    }

    /// Only this pattern, for types that are ASCII. A class such as `\w` is then far smaller,
    /// so that a long list may have one in each entry.
    #[cfg(feature = "server")]
    pub(crate) fn of_ascii(part: SelectionPart, pattern: &str) -> Result<Self> {
        let pattern = Some(super::pattern::compile_for(pattern, false)?);
        Ok(match part {
            SelectionPart::Reject => Self { rejecting: pattern, ..Self::all() },
            _ => Self { matching: pattern, ..Self::all() },
        })
    }

    /// With this part as it is in `other`.
    pub(crate) fn with_part_of(self, other: &Self, part: SelectionPart) -> Self {
        match part {
            SelectionPart::Match => Self { matching: other.matching.clone(), ..self },
            SelectionPart::Reject => Self { rejecting: other.rejecting.clone(), ..self },
            SelectionPart::Filter => Self { filter: other.filter.clone(), ..self },
        }
    }

    /// Whether the filter lets these properties through.
    #[inline(never)]
    pub fn selects_properties(&self, properties: Properties<'_>) -> bool {
        self.filter.as_ref().is_none_or(|filter| filter.selects(properties))
    }

    /// Whether it is long enough that one message might take it a noticeable time.
    pub(crate) fn is_costly(&self) -> bool {
        let patterns = self.matching.iter().chain(&self.rejecting).map(Regex::as_str);
        let sources = patterns.chain(self.filter.as_deref().map(Filter::source));
        sources.map(str::len).sum::<usize>() > MAX_CHEAP_BYTES
    }

    pub(crate) fn has_filter(&self) -> bool {
        self.filter.is_some()
    }

    /// Leaves out the types that match none of `allowed`, if that is given.
    pub(crate) fn within(self, allowed: Option<RegexSet>) -> Self {
        Self { within: allowed, ..self }
    }

    /// Whether the patterns let this type through.
    pub fn selects_type(&self, type_name: &str) -> bool {
        let found = |pattern: &Regex| pattern.is_match(type_name.as_bytes());
        self.matching.as_ref().is_none_or(found)
            && !self.rejecting.as_ref().is_some_and(found)
            && self.within.as_ref().is_none_or(|allowed| allowed.is_match(type_name))
    }
}

/// Prints the match pattern, then `--reject` and `--filter` with theirs; nothing if all is selected.
impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.matching.as_ref().map(Regex::to_string),
            self.rejecting.as_ref().map(|pattern| format!("--reject {pattern}")),
            self.filter.as_ref().map(|filter| format!("--filter {}", filter.source())),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }
}

/// One of the three parts of a [`Selection`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SelectionPart {
    /// The pattern that a type must match.
    Match,
    /// The pattern that it must not match.
    Reject,
    /// The filter over properties.
    Filter,
}

/// A selection as it was typed, which is how it travels.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SelectionSource {
    #[serde(rename = "match")]
    pub matching: Option<String>,
    #[serde(rename = "reject")]
    pub rejecting: Option<String>,
    pub filter: Option<String>,
}

impl From<&Selection> for SelectionSource {
    fn from(selection: &Selection) -> Self {
        Self {
            matching: selection.matching.as_ref().map(Regex::to_string),
            rejecting: selection.rejecting.as_ref().map(Regex::to_string),
            filter: selection.filter.as_ref().map(|filter| filter.source().to_owned()),
        }
    }
}

impl SelectionSource {
    pub fn new(
        matching: Option<String>,
        rejecting: Option<String>,
        filter: Option<String>,
    ) -> Self {
        Self { matching, rejecting, filter }
    }

    pub fn compile(&self) -> Result<Selection> {
        Ok(Selection {
            matching: self.matching.as_deref().map(compile).transpose()?,
            rejecting: self.rejecting.as_deref().map(compile).transpose()?,
            filter: self.filter.as_deref().map(Filter::compile).transpose()?.map(Arc::new),
            within: None,
        })
    }
}
