//! What a client can ask, and the replies that are not reports.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, de};

use super::ChannelOptions;
use crate::message::{Bookmark, Epochs, SelectionSource, Start};
use crate::ring::{Excess, Role};

/// A connection's first packet. The server parses the request only once it knows who asks.
#[derive(Debug, Serialize, Deserialize)]
pub struct Opening<R> {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<Token>,
    /// Who the client says it is, for the list of clients.
    #[serde(default)]
    pub program: String,
    #[serde(default)]
    pub pid: u32,
    pub request: R,
}

/// A secret that stands for rights. It never prints.
#[derive(Clone, PartialEq, Eq, Serialize)]
pub struct Token(pub(crate) String);

impl Token {
    /// Wraps the secret.
    pub fn new(secret: impl Into<String>) -> Self {
        Self(secret.into())
    }
}

/// The usual error for a value of another type would repeat that value.
impl<'de> Deserialize<'de> for Token {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let secret = String::deserialize(deserializer);
        secret.map(Self).map_err(|_| de::Error::custom("a token must be a string"))
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}

/// Each variant names its reply.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "kebab-case")]
pub enum Request {
    /// [`ServerInfo`](super::ServerInfo).
    Hello,
    /// `null`, if the channel exists.
    Find { channel: String },
    /// `true`, sent with two descriptors: the ring, writable only for a publisher, and its roster.
    /// Or `false`, if the client must publish or read through the server.
    Attach { channel: String, role: Role },
    /// [`Publishing`], and then [`Data`](super::Data) both ways. `producer` is a random number that
    /// stays the same when the client reconnects. If it has sent frames that are unconfirmed,
    /// `in_doubt_after` is a place that they cannot lie before.
    Publish { channel: String, producer: u64, in_doubt_after: Option<Bookmark> },
    /// The [`Bookmark`] where reading begins, and then [`Data`](super::Data) both ways: at least
    /// every `heartbeat_ms`, and no more messages than `limit`.
    Read {
        channel: String,
        selection: SelectionSource,
        start: Start,
        heartbeat_ms: Option<u64>,
        limit: Option<u64>,
    },
    /// [`ChannelStatus`](super::ChannelStatus).
    Status { channel: String },
    /// [`Epochs`].
    Epochs { channel: String },
    /// [`Page`]s of [`ClientInfo`](crate::ClientInfo).
    Clients { channel: String },
    /// [`Page`]s of [`TypeSummary`](super::TypeSummary), in the order of their types.
    Types { channel: String, selection: SelectionSource },
    /// [`Page`]s of [`ChannelStatus`](super::ChannelStatus), in the order of their names.
    Channels,
    /// [`Page`]s, of which the last holds one `null`.
    Create {
        channel: String,
        #[serde(default)]
        options: ChannelOptions,
    },
    /// [`Page`]s, of which the last holds one [`Resized`](super::Resized).
    Resize {
        channel: String,
        size: u64,
        #[serde(default)]
        excess: Excess,
    },
    /// [`Page`]s, of which the last holds one `null`.
    Delete { channel: String },
    /// [`Page`]s, of what `about` says.
    Joins { about: super::JoinRequest },
    /// [`Importing`](super::Importing). Then the client sends `Append`, numbered by how far it goes in
    /// the source, or a [`Pass`](super::Pass), and each gets such a reply too. `epochs` are the source's.
    Import { channel: String, join: u64, epochs: Epochs },
    /// [`Page`]s, of what `about` says.
    Subscribers { channel: String, about: super::SubscriberRequest },
    /// [`Working`](super::Working), and then an [`Answer`](super::Answer) to each [`Ask`](super::Ask).
    /// A worker that reconnects gives the `id` that it was told.
    Work { channel: String, subscriber: String, id: Option<u64> },
}

impl Request {
    /// The channel that it is about, if any.
    pub fn channel_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Hello | Self::Channels | Self::Joins { .. } => None,
            Self::Find { channel }
            | Self::Attach { channel, .. }
            | Self::Publish { channel, .. }
            | Self::Read { channel, .. }
            | Self::Status { channel }
            | Self::Epochs { channel }
            | Self::Clients { channel }
            | Self::Types { channel, .. }
            | Self::Create { channel, .. }
            | Self::Resize { channel, .. }
            | Self::Delete { channel }
            | Self::Import { channel, .. }
            | Self::Subscribers { channel, .. }
            | Self::Work { channel, .. } => Some(channel),
        }
    }
}

/// The reply to [`Request::Publish`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Publishing {
    /// Where the ring ends.
    pub end: Bookmark,
    pub max_batch_bytes: usize,
    /// The producer's last frame that is stored, if it is known to have one.
    pub stored: Option<Stored>,
}

/// A producer's number for a frame, and the place after that frame.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stored {
    pub number: u64,
    pub end: Bookmark,
}

/// One reply of a list that may be too long for one. An empty page shows that the server is at work.
#[derive(Debug, Serialize, Deserialize)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub last: bool,
}
