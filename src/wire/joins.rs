//! What clients and other servers say about joins and mounts, and what they are told.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{End, Token};
use crate::message::{Loss, Selection, SelectionSource, Seq, Start};

/// How a server proves itself to another realm or to NATS, and whom it trusts there.
/// Start from the default, and set what you need. Files are on the server's machine.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Credentials {
    /// A token; or for NATS with a `user`, that user's password.
    pub token: Option<Token>,
    /// For NATS: a user name.
    pub user: Option<String>,
    /// For NATS: a `.creds` file.
    pub nats_credentials: Option<PathBuf>,
    /// Uses TLS, and trusts the certificates in this PEM file in place of the system's.
    pub authorities: Option<PathBuf>,
    /// Lets the token cross the network without TLS.
    pub allow_clear_token: bool,
}

/// A join's settings.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct JoinOptions {
    pub(crate) selection: SelectionSource,
    pub(crate) start: Option<Start>,
    pub(crate) hops: Option<u8>,
    pub(crate) source_credentials: Credentials,
    pub(crate) destination_credentials: Credentials,
}

impl JoinOptions {
    /// For all messages from now on, which may go on through any further joins.
    pub fn new() -> Self {
        Self::default()
    }

    /// Which messages it carries.
    pub fn selection(self, selection: &Selection) -> Self {
        Self { selection: selection.into(), ..self }
    }

    /// Where in its source it begins.
    pub fn start(self, start: Start) -> Self {
        Self { start: Some(start), ..self }
    }

    /// Lets a message that takes this join cross at most this many joins from here on, this one
    /// included: from 1 to 255.
    pub fn hops(self, hops: u8) -> Self {
        Self { hops: Some(hops), ..self }
    }

    /// For a source that is given by its address. A mount has its own.
    pub fn source_credentials(self, source_credentials: Credentials) -> Self {
        Self { source_credentials, ..self }
    }

    /// For a destination that is given by its address. A mount has its own.
    pub fn destination_credentials(self, destination_credentials: Credentials) -> Self {
        Self { destination_credentials, ..self }
    }
}

/// What a join is doing. It prints as in JSON, such as `retrying`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum JoinState {
    /// It is reaching its ends for the first time.
    Connecting,
    /// It carries messages, or waits for some.
    Running,
    /// An end has failed, and is tried again after a pause.
    Retrying,
    /// It has been paused.
    Paused,
    /// Another server runs it, and has not been heard from lately.
    Silent,
}

/// Which way a join goes, as seen from the realm that lists it. It prints as in JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    /// From a channel here.
    Outgoing,
    /// To a channel here.
    Incoming,
    /// Both ends are here.
    Internal,
    /// Neither end is here.
    Through,
}

macro_rules! display_as_json {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}
display_as_json!(JoinState, Direction, super::MessageState);

/// A join at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JoinInfo {
    /// Where it reads. In a join that another server runs, the end that is not here is named as
    /// that server names it.
    pub source: End,
    /// Where it writes.
    pub destination: End,
    /// Which way that is from here.
    pub direction: Direction,
    /// The address of the server that runs it, if that is not this one.
    pub run_by: Option<String>,
    /// Its selection, as on the command line; empty if it selects all.
    pub selection: String,
    /// Its limit on hops.
    pub hops: Option<u8>,
    /// What it is doing.
    pub state: JoinState,
    /// How many messages of its source it has yet to look at, if that is known.
    pub lag: Option<u64>,
    /// What has become of the messages so far.
    #[serde(flatten)]
    pub counts: JoinCounts,
    /// Its last failure since its server started, which may be long past if it is running.
    pub last_error: Option<String>,
}

/// What has become of the messages that a join has read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JoinCounts {
    /// Stored at the destination.
    pub carried: u64,
    /// Left out, since the destination had them already by another way.
    pub duplicates: u64,
    /// Gone from the source before they could be carried, or too large for the destination.
    pub lost: u64,
}

/// A realm that is mounted under a name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MountInfo {
    /// The name, which makes its channels `/NAME/CHANNEL`.
    pub name: String,
    /// Its server.
    pub address: String,
}

/// A request about joins or mounts. Each is answered in [`Page`](super::Page)s, of one `null`
/// unless it says otherwise.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "kebab-case")]
pub enum JoinRequest {
    Add {
        source: End,
        destination: End,
        #[serde(default)]
        options: Box<JoinOptions>,
    },
    Remove {
        source: End,
        destination: End,
    },
    Pause {
        source: End,
        destination: End,
        paused: bool,
    },
    /// Each [`JoinInfo`].
    List,
    /// From a server that runs a join with one end here, which `info` names as a local channel.
    Report {
        join: u64,
        info: Box<JoinInfo>,
        is_removed: bool,
    },
    Mount {
        name: String,
        address: String,
        #[serde(default)]
        credentials: Credentials,
    },
    Unmount {
        name: String,
    },
    /// Each [`MountInfo`].
    Mounts,
}

/// How far a join has got, as its destination knows it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// All of the source up to here is dealt with; 0 if nothing is yet.
    pub through: Seq,
    #[serde(flatten)]
    pub counts: JoinCounts,
}

/// The reply to [`Request::Import`](super::Request::Import), and to each packet after it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Importing {
    /// A resize changes it.
    pub max_batch_bytes: usize,
    pub progress: Progress,
}

/// From a join, in a request packet: there is no message for the destination up to here.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Pass {
    pub through: Seq,
    /// What to tell the destination's readers of.
    pub loss: Option<Loss>,
}
