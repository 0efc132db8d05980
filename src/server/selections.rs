//! Compiles clients' selections, and bounds the memory that large ones take together.
//!
//! A pattern of a few bytes can compile to many megabytes, and stays for as long as its client.

use std::sync::Arc;

use regex_automata::nfa::thompson;
use regex_automata::util::syntax;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::blocking;
use crate::error::{Result, error};
use crate::message::{Selection, SelectionPart, SelectionSource};

/// Compiling can take long and much memory, so few do it at once.
const MAX_COMPILERS: usize = 2;
/// A selection up to this size is never refused.
const FREE_BYTES: usize = 256 << 10;
/// About what a regex takes for each byte of its forward automaton, and a filter for each of its text.
const PATTERN_FACTOR: usize = 4;
const FILTER_FACTOR: usize = 8;

/// To be kept for as long as its selection. A small one has none.
pub(super) type Room = Option<OwnedSemaphorePermit>;

#[derive(Debug)]
pub(super) struct Selections {
    pub compilers: Semaphore,
    limit_bytes: usize,
    free_kib: Arc<Semaphore>,
}

impl Selections {
    pub fn new(limit_bytes: usize) -> Self {
        let free_kib = Arc::new(Semaphore::new(limit_bytes >> 10));
        Self { compilers: Semaphore::new(MAX_COMPILERS), limit_bytes, free_kib }
    }

    pub async fn compile(
        &self,
        source: SelectionSource,
        narrow: impl FnOnce(Selection) -> Result<Selection> + Send + 'static,
    ) -> Result<(Selection, Room)> {
        self.admit(move || {
            let selection = narrow(source.compile()?)?;
            let patterns = source.matching.iter().chain(&source.rejecting);
            let pattern_bytes: usize = patterns.map(|it| pattern_bytes(it, true)).sum();
            Ok((selection, pattern_bytes + FILTER_FACTOR * source.filter.map_or(0, |it| it.len())))
        })
        .await
    }

    /// See [`Selection::of_ascii`].
    pub async fn compile_ascii(
        &self,
        part: SelectionPart,
        pattern: String,
    ) -> Result<(Selection, Room)> {
        self.admit(move || {
            Ok((Selection::of_ascii(part, &pattern)?, pattern_bytes(&pattern, false)))
        })
        .await
    }

    /// One selection always fits, if it is alone.
    async fn admit(
        &self,
        compile: impl FnOnce() -> Result<(Selection, usize)> + Send + 'static,
    ) -> Result<(Selection, Room)> {
        let _turn = self.compilers.acquire().await;
        let (selection, bytes) = blocking(compile).await?;
        if bytes <= FREE_BYTES {
            return Ok((selection, None));
        }
        let (limit, kib) = (self.limit_bytes, bytes.min(self.limit_bytes) >> 10);
        let room = self.free_kib.clone().try_acquire_many_owned(kib as u32).map_err(|_| {
            error!(
                LimitReached,
                "no room for a selection of about {bytes} bytes: the limit for those of all clients is {limit}"
            )
        })?;
        Ok((selection, Some(room)))
    }
}

/// For a pattern that has been compiled already, and so is valid and within its own limit.
fn pattern_bytes(pattern: &str, is_unicode: bool) -> usize {
    let automaton = thompson::Compiler::new()
        .syntax(syntax::Config::new().unicode(is_unicode).utf8(false))
        .configure(thompson::Config::new().utf8(false))
        .build(pattern);
    PATTERN_FACTOR * automaton.map_or(0, |it| it.memory_usage())
}
