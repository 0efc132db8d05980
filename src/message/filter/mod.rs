//! Filters over properties, in the subset of SQL-92 that JMS selectors use (`docs/filters.md`).
//!
//! The `lexer` and the `parser` compile a filter once, into an `expression` that is evaluated
//! without allocating. Chains of operators are flat lists, so only nesting takes stack, and the
//! parser limits that.

mod expression;
mod lexer;
mod like;
mod mistake;
mod parser;
mod scalar;

use super::Properties;
use crate::error::{Result, error};
use expression::Expression;

/// The longest filter, which is room for a list of over ten thousand stations.
const MAX_FILTER_BYTES: usize = 128 << 10;

#[derive(Debug)]
pub(super) struct Filter {
    source: Box<str>,
    condition: Expression,
}

impl Filter {
    pub fn compile(source: &str) -> Result<Self> {
        let length = source.len();
        if length > MAX_FILTER_BYTES {
            return Err(error!(
                InvalidInput,
                "invalid filter: it is {length} bytes long, and the limit is {MAX_FILTER_BYTES}"
            ));
        }
        let condition = parser::parse(source).map_err(|mistake| mistake.shown_in(source))?;
        Ok(Self { source: source.into(), condition })
    }

    /// As it was typed.
    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn selects(&self, properties: Properties<'_>) -> bool {
        self.condition.truth(properties) == Some(true)
    }
}
