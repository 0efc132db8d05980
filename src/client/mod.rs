//! What programs use: a [`Realm`], its [`Channel`]s, and their [`Publisher`]s and [`Reader`]s.
//!
//! The server checks a local client and passes it the ring's file. From then on the server is
//! not on its data path, and the client carries on whether the server runs or not.

mod attachment;
mod bookmark_file;
mod channel;
mod connection;
mod mapped_feed;
mod mapped_sink;
mod pacing;
mod publisher;
mod reader;
mod realm;
mod ring_file;
mod wait;

pub use bookmark_file::BookmarkFile;
pub use channel::Channel;
pub use publisher::Publisher;
pub use reader::Reader;
pub use realm::{Realm, connect};
pub use ring_file::RingFile;
pub use wait::Wait;
