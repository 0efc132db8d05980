//! What programs use: a [`Realm`], its [`Channel`]s, and their [`Publisher`]s and [`Reader`]s.
//!
//! The server checks a local client and passes it the ring's file. From then on the server is
//! not on its data path, and the client carries on whether the server runs or not. Any other
//! client exchanges frames with the server. A [`sink`] and a [`feed`] hide the difference.

mod address;
#[cfg(feature = "async")]
mod asynchronous;
mod attachment;
mod background;
mod backoff;
mod bookmark_file;
mod channel;
mod connection;
mod connector;
mod feed;
mod group;
mod importer;
mod joins;
mod launch;
mod mapped_feed;
mod mapped_sink;
mod pacing;
mod publisher;
mod reader;
mod realm;
mod redial;
mod relay;
mod remote_feed;
mod remote_sink;
mod ring_file;
mod sink;
mod socket;
mod stream;
mod subscriber;
pub(crate) mod text_file;
mod wait;

#[cfg(feature = "async")]
pub use asynchronous::{AsyncPublisher, AsyncReader, OwnedEvent, OwnedMessage};
pub use background::{BackgroundPublisher, Backlog};
pub use bookmark_file::BookmarkFile;
pub use channel::Channel;
pub use connector::{Connector, connect};
pub use group::ReaderGroup;
pub use publisher::Publisher;
pub use reader::Reader;
pub use realm::Realm;
pub use ring_file::RingFile;
pub use subscriber::{Outcome, Subscriber, SubscriberGroup};
pub use wait::Wait;
pub(crate) use {address::Address, importer::Importer, stream::Tls};
