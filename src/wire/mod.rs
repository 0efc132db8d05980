//! The protocol between clients and a server. Nothing here does I/O.
//!
//! A connection carries one request. The client sends the [`PREFACE`] and a request packet, and
//! the server answers with one or more replies, or a refusal. To publish or read, both then go on
//! in binary [`Data`] packets. `docs/protocol.md` has it all.

mod channels;
mod data;
mod end;
mod joins;
mod packet;
mod reports;
mod request;
mod subscribers;
mod taken;

pub use channels::{ChannelOptions, MAX_CHANNELS, check_channel_name};
pub(crate) use data::Data;
pub use end::End;
pub use joins::{Credentials, Direction, JoinCounts, JoinInfo, JoinOptions, JoinState, MountInfo};
pub(crate) use joins::{Importing, JoinRequest, Pass, Progress};
pub(crate) use packet::{
    HEAD_BYTES as PACKET_HEAD_BYTES, PREFACE, Packets, Tag, parse_json, put_json,
};
pub use reports::{ChannelStatus, Resized, ServerInfo, TypeSummary};
pub use request::Token;
pub(crate) use request::{Opening, Page, Publishing, Request, Stored};
pub(crate) use subscribers::{
    Answer, Ask, LONGEST_SPAN_MS, Runs, SubscriberRequest, Verdict, Working, check_lease,
    cut_reason, millis,
};
pub use subscribers::{
    DEAD_LETTER_CHANNEL, MAX_IN_FLIGHT, MessageState, MessageStatus, SubscriberInfo,
    SubscriberOptions,
};
pub(crate) use taken::{parse_taken, put_taken};

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

/// The channel that every realm has.
pub const MAIN_CHANNEL: &str = "main";

pub(crate) fn ring_path(directory: &Path, channel: &str) -> PathBuf {
    directory.join(format!("{channel}.ring"))
}

/// The realm's socket, named through its open directory. A socket's path may have only 107
/// bytes, and this one is short however long the directory's is.
pub(crate) fn socket_path(directory: &File) -> PathBuf {
    format!("/proc/self/fd/{}/ringbus.sock", directory.as_raw_fd()).into()
}
