//! Holding a ring back, which only a channel made with `--when-full wait` does.
//!
//! The owner names a position, and publishers move the frontier no more than a lap past it. Since
//! the hold is in the file, it stays while the server is down.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use serde::{Deserialize, Serialize};

use super::layout::{HOLD, HOLDER, LINE};
use super::{Memory, Position, Ring};

/// What a publisher does when the ring is full of messages that a subscriber has not acknowledged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WhenFull {
    /// It overwrites the oldest, and the subscriber gets a gap.
    #[default]
    Overwrite,
    /// It waits, and in the end times out. Readers still hold up nobody.
    Wait,
}

impl<M: Memory> Ring<M> {
    /// Keeps the frames from this position on, for this subscriber; or none.
    pub fn hold(&self, hold: Option<(Position, &str)>) {
        let (word, name) = hold.map_or((0, ""), |(position, name)| (position.0 | 1, name));
        if self.memory.load(HOLD, Relaxed) != word || self.holder() != name {
            let mut bytes = name.as_bytes().to_vec();
            bytes.resize(LINE as usize, 0);
            self.memory.write(HOLDER, &bytes);
            // Release: pairs with the load in `held_from`, after which the owner's reads are done.
            self.memory.store(HOLD, word, Release);
        }
    }

    pub(super) fn held_from(&self) -> Option<Position> {
        let word = if self.header.when_full == WhenFull::Wait {
            self.memory.load(HOLD, Acquire)
        } else {
            0
        };
        Some(Position(word ^ 1)).filter(|position| position.is_sane())
    }

    /// The name of the subscriber that holds the ring. It is for people, and may be torn.
    pub(super) fn holder(&self) -> String {
        let mut bytes = [0; LINE as usize];
        self.memory.read(HOLDER, &mut bytes);
        String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned()
    }
}
