//! What a server reports. The JSON of these types is what the command line prints.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::message::{Seq, Time};
use crate::ring::RingSummary;

/// The server of a realm.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ServerInfo {
    /// Its version of ringbus.
    pub version: String,
    /// Its process id, in its own namespace.
    pub pid: u32,
    /// When it started.
    pub started: Time,
    /// The addresses on which it takes TCP connections.
    pub listening: Vec<SocketAddr>,
    /// Those on which it speaks DataLink.
    pub datalink: Vec<SocketAddr>,
    /// Those on which it speaks HTTP.
    pub http: Vec<SocketAddr>,
}

impl ServerInfo {
    /// All its addresses, whatever it speaks there.
    pub fn addresses(&self) -> impl Iterator<Item = SocketAddr> {
        self.listening.iter().chain(&self.datalink).chain(&self.http).copied()
    }
}

/// A channel at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChannelStatus {
    /// Its name.
    pub channel: String,
    /// Whether it keeps its promises, which is when it has no `problem`.
    pub healthy: bool,
    /// What is wrong, such as a deleted file or a failed sync.
    pub problem: Option<String>,
    /// What its ring holds, unless the problem makes that unreadable.
    #[serde(flatten)]
    pub ring: Option<RingSummary>,
    /// How many publishers it has.
    pub publishers: u64,
    /// How many readers it has.
    pub readers: u64,
    /// The longest that a message waits before the server starts to write it to disk.
    pub flush_interval_ms: u64,
    /// How often new messages have been synced to disk.
    pub syncs: u64,
    /// Its server.
    pub server: ServerInfo,
}

/// What a resize has done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Resized {
    /// The ring's size now.
    pub size: u64,
    /// How many of the oldest messages did not fit.
    pub dropped: u64,
    /// How long the channel took no messages.
    pub pause_micros: u64,
}

/// The messages of one type that a ring holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TypeSummary {
    /// The type.
    #[serde(rename = "type")]
    pub type_name: String,
    /// How many there are.
    pub count: u64,
    /// The sum of their payloads' lengths.
    pub bytes: u64,
    /// The oldest one's number.
    pub oldest_seq: Seq,
    /// The oldest one's time.
    pub oldest_time: Time,
    /// The newest one's number.
    pub newest_seq: Seq,
    /// The newest one's time.
    pub newest_time: Time,
}
