//! What a client can ask.

use serde::{Deserialize, Serialize};

use crate::message::Selection;
use crate::ring::Role;

/// Each variant names its reply.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "kebab-case")]
pub enum Request {
    /// [`ServerInfo`](super::ServerInfo).
    Hello,
    /// `null`, if the channel exists.
    Find { channel: String },
    /// `null`, sent with two descriptors: the ring, writable only for a publisher, and its roster.
    Attach { channel: String, role: Role },
    /// [`ChannelStatus`](super::ChannelStatus).
    Status { channel: String },
    /// A list of [`ClientInfo`](crate::ClientInfo).
    Clients { channel: String },
    /// [`Page`]s of [`TypeSummary`](super::TypeSummary), in the order of their types.
    Types { channel: String, selection: Selection },
}

/// One reply of a list that may be too long for one. An empty page shows that the server is at work.
#[derive(Debug, Serialize, Deserialize)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub last: bool,
}
