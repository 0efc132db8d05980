//! What a channel may be called, and how one is made.

use serde::{Deserialize, Serialize};

use crate::error::{Result, error};

/// The longest name of a channel.
pub const MAX_CHANNEL_NAME_BYTES: usize = 64;
/// A server that has this many channels creates no more.
pub const MAX_CHANNELS: usize = 4096;

/// Checks that a channel may have this name: up to 64 ASCII letters, digits, `-`, `_` and `.`,
/// of which the first is a letter or a digit.
pub fn check_channel_name(name: &str) -> Result<()> {
    let is_valid = name.len() <= MAX_CHANNEL_NAME_BYTES
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if is_valid {
        return Ok(());
    }
    let shown = &name[..name.floor_char_boundary(2 * MAX_CHANNEL_NAME_BYTES)];
    Err(error!(
        InvalidInput,
        "invalid channel name {shown:?}: it may have up to {MAX_CHANNEL_NAME_BYTES} ASCII letters, \
         digits, '-', '_' and '.', and starts with a letter or a digit"
    ))
}

/// How a new channel is made. Start from the default, and change what you need.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ChannelOptions {
    /// The size of its ring; 256 MiB by default.
    pub size: Option<u64>,
}

impl ChannelOptions {
    /// The same options, with a ring of this size.
    pub fn with_size(mut self, bytes: u64) -> Self {
        self.size = Some(bytes);
        self
    }
}
