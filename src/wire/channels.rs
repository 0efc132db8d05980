//! What a channel may be called, and how one is made.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::message::check_plain_name;
use crate::ring::WhenFull;

/// A server that has this many channels creates no more.
pub const MAX_CHANNELS: usize = 4096;

/// Checks that a channel may have this name: up to 64 ASCII letters, digits, `-`, `_` and `.`,
/// of which the first is a letter or a digit.
pub fn check_channel_name(name: &str) -> Result<()> {
    check_plain_name("channel", name)
}

/// How a new channel is made. Start from the default, and change what you need.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ChannelOptions {
    /// The size of its ring; 256 MiB by default.
    pub size: Option<u64>,
    /// Whether named subscribers hold its ring back. This cannot be changed later.
    pub when_full: WhenFull,
}

impl ChannelOptions {
    /// The same options, with this behaviour when the ring is full.
    pub fn with_when_full(mut self, when_full: WhenFull) -> Self {
        self.when_full = when_full;
        self
    }

    /// The same options, with a ring of this size.
    pub fn with_size(mut self, bytes: u64) -> Self {
        self.size = Some(bytes);
        self
    }
}
