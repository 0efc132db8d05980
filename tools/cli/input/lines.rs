//! Splits an input at each `\n`, and at nothing else, without copying the lines.
//!
//! Taking a line never blocks, and refilling may, so the caller can finish its work in between.

use std::io::Read;
use std::time::Duration;

use rustix::event::PollFlags;

use super::{Input, too_large};
use crate::outcome::{Context, Result};
use crate::poll::readiness;

const READ_BYTES: usize = 128 << 10;

pub struct Lines {
    input: Input,
    limit_bytes: usize,
    /// Grows to the longest line and one read, at most.
    buffer: Vec<u8>,
    /// The bytes not yet taken are `start..end`, and there is no `\n` in `start..searched`.
    start: usize,
    searched: usize,
    end: usize,
}

impl Lines {
    pub fn new(input: Input, limit_bytes: usize) -> Self {
        Self { input, limit_bytes, buffer: Vec::new(), start: 0, searched: 0, end: 0 }
    }

    /// The next line that has been read, without its `\n`.
    #[inline]
    pub fn take(&mut self) -> Result<Option<&[u8]>> {
        let found = memchr::memchr(b'\n', &self.buffer[self.searched..self.end]);
        let line = self.start..found.map_or(self.end, |offset| self.searched + offset);
        if line.len() > self.limit_bytes {
            return Err(too_large("the line", self.limit_bytes));
        }
        if found.is_none() {
            self.searched = self.end;
            return Ok(None);
        }
        (self.start, self.searched) = (line.end + 1, line.end + 1);
        Ok(Some(&self.buffer[line]))
    }

    /// Whether [`Self::refill`] would have to wait.
    pub fn would_block(&self) -> bool {
        readiness(&self.input.file, PollFlags::IN, Duration::ZERO).is_empty()
    }

    /// Reads more, once all lines are taken. Says whether there was more.
    pub fn refill(&mut self) -> Result<bool> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            self.end -= self.start;
            (self.start, self.searched) = (0, self.end);
        }
        self.buffer.resize(self.buffer.len().max(self.end + READ_BYTES), 0);
        let Input { content, name, .. } = &mut self.input;
        let room = &mut self.buffer[self.end..][..READ_BYTES];
        match content.read(room).context(format_args!("cannot read {name}"))? {
            0 if self.end == 0 => return Ok(false),
            // The last line lacks its end.
            0 => (room[0], self.end) = (b'\n', self.end + 1),
            bytes => self.end += bytes,
        }
        Ok(true)
    }
}
