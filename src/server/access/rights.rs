//! The rights that there are, and what one client's add up to in a channel.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use regex::RegexSet;

use crate::error::{Error, Result, error};
use crate::wire::DEAD_LETTER_CHANNEL;

/// Something that a client may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Right {
    /// Read messages, list types, clients and subscribers, and browse a subscriber.
    Read,
    /// Read, and take and settle a subscriber's messages, which its other workers then do not get.
    Take,
    /// Send messages.
    Publish,
    /// Send messages, also as a join does: with their origins, and with notices of loss.
    Join,
    /// All that, and manage channels, subscribers and joins. Only a token can have it.
    Admin,
    /// Use its other rights through a mapping, and not through the server. Only a group can have
    /// it, and that group is then trusted not to harm the files or the server.
    Map,
}

const NAMES: [(Right, &str); 6] = [
    (Right::Read, "read"),
    (Right::Take, "take"),
    (Right::Publish, "publish"),
    (Right::Join, "join"),
    (Right::Admin, "admin"),
    (Right::Map, "map"),
];

impl Right {
    fn includes(self, other: Self) -> bool {
        match (self, other) {
            (Self::Admin, other) => other != Self::Map,
            (Self::Take, Self::Read) | (Self::Join, Self::Publish) => true,
            _ => self == other,
        }
    }
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        NAMES.iter().filter(|(right, _)| right == self).try_for_each(|(_, name)| f.write_str(name))
    }
}

impl FromStr for Right {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let named = NAMES.iter().find(|(_, name)| name.eq_ignore_ascii_case(text));
        named.map(|(right, _)| *right).ok_or_else(|| {
            let names = NAMES.map(|(_, name)| name).join(", ");
            error!(InvalidInput, "unknown right {text:?}: expected one of {names}")
        })
    }
}

/// What one rule grants.
#[derive(Debug, PartialEq)]
pub(super) struct Grant {
    pub rights: Vec<Right>,
    pub channels: Option<Vec<String>>,
    /// Anchored at both ends.
    pub types: Option<String>,
}

/// What one client may do.
#[derive(Clone, Debug)]
pub(in crate::server) struct Rights(pub(super) Vec<Arc<Grant>>);

impl Rights {
    /// Whether it has any right in this channel.
    pub fn sees(&self, channel: &str) -> bool {
        self.in_channel(channel).next().is_some()
    }

    pub fn require_any(&self, channel: &str) -> Result<()> {
        self.sees(channel)
            .then_some(())
            .ok_or_else(|| error!(Denied, "access denied: no rights in channel {channel:?}"))
    }

    /// Fails unless it has the right in this channel for some types. Says whether for all.
    pub fn require(&self, right: Right, channel: &str) -> Result<bool> {
        match self.granting(right, channel).map(|grant| grant.types.is_none()).max() {
            Some(all_types) => Ok(all_types),
            None if right == Right::Admin => Err(error!(
                Denied,
                "access denied: managing channel {channel:?} needs the Unix socket or an admin token"
            )),
            None if must_be_named(right, channel) => Err(error!(
                Denied,
                "access denied: to {right} in channel {channel:?} needs a rule that names it"
            )),
            None => {
                Err(error!(Denied, "access denied: no right to {right} in channel {channel:?}"))
            }
        }
    }

    /// The types for which it has the right in this channel; `None` for all. This compiles them.
    pub fn types(&self, right: Right, channel: &str) -> Result<Option<RegexSet>> {
        if self.require(right, channel)? {
            return Ok(None);
        }
        let patterns = self.granting(right, channel).filter_map(|grant| grant.types.as_ref());
        RegexSet::new(patterns).map(Some).map_err(|cause| {
            error!(Denied, "access denied: the rules for this client are too large: {cause}")
        })
    }

    fn granting(&self, right: Right, channel: &str) -> impl Iterator<Item = &Grant> {
        self.in_channel(channel).filter(move |grant| {
            let reaches = grant.channels.is_some() || !must_be_named(right, channel);
            grant
                .rights
                .iter()
                .any(|held| held.includes(right) && (reaches || *held == Right::Admin))
        })
    }

    fn in_channel(&self, channel: &str) -> impl Iterator<Item = &Grant> {
        let names_it = move |names: &Vec<String>| names.iter().any(|name| name == channel);
        self.0
            .iter()
            .map(|grant| &**grant)
            .filter(move |grant| grant.channels.as_ref().is_none_or(names_it))
    }
}

/// A forged dead letter would be put back in place of the message that failed, in any channel. So a
/// rule for all channels does not let its clients write any.
fn must_be_named(right: Right, channel: &str) -> bool {
    matches!(right, Right::Publish | Right::Join) && channel == DEAD_LETTER_CHANNEL
}
