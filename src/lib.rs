//! A message store for Linux: one memory-mapped ring, many publishers, and no silent loss.
//!
//! A server owns a directory of circular files. [`Publisher`]s append typed messages to them
//! through shared memory. [`Reader`]s select types by regular expression, resume from
//! [`Bookmark`]s, and get a [`Gap`] for exactly what was overwritten before they came to it.
//!
//! ```
//! use ringbus::{Event, Selection, Start};
//! use std::time::Duration;
//!
//! # let directory = tempfile::tempdir()?;
//! # let _server = ringbus::server::Server::start(ringbus::server::Config::new(directory.path()))?;
//! let channel = ringbus::connect(&directory)?.channel("main")?;
//! let mut reader = channel.reader(Selection::matching(r"^pick\.")?, Start::Now)?;
//!
//! channel.publisher()?.send("pick.CI.PAS", b"P 12:00:03.120")?;
//!
//! match reader.next(Duration::from_secs(1))? {
//!     Event::Message(message) => assert_eq!(message.type_name(), "pick.CI.PAS"),
//!     Event::Gap(gap) => panic!("missed {gap}"),
//!     Event::Idle => panic!("nothing came"),
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Features
//!
//! With `default-features = false` this is the client alone, with no async runtime. The feature
//! `tls` adds TLS to it, `async` adds `AsyncReader` and `AsyncPublisher` for programs on tokio,
//! `server` adds the module `server`, and `cli` adds the `ringbus` program. All are on by default.

// The owner's side of the ring is written beside the clients' side, and only the server calls it.
#![cfg_attr(not(feature = "server"), allow(dead_code, unused_imports))]

mod client;
mod error;
#[cfg(all(feature = "server", any(fuzzing, test)))]
pub mod fuzz;
mod message;
mod ring;
#[cfg(feature = "server")]
pub mod server;
// Public for the `ringbus` program alone, and no promise to others.
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod text;
mod wire;

#[cfg(feature = "async")]
pub use client::{AsyncPublisher, AsyncReader, OwnedEvent, OwnedMessage};
pub use client::{
    BackgroundPublisher, Backlog, BookmarkFile, Channel, Connector, Outcome, Publisher, Reader,
    ReaderGroup, Realm, RingFile, Subscriber, SubscriberGroup, Wait, connect,
};
pub use error::{Error, ErrorKind, Result};
pub use message::{
    Batch, Bookmark, DeliveryOptions, Event, Gap, GapReason, Loss, MAX_BATCH_BYTES,
    MAX_PAYLOAD_BYTES, MAX_TYPE_BYTES, Message, Metadata, Origin, Properties, RingId, Selection,
    SelectionPart, Seq, Start, Taken, Time, Value, Work, check_subscriber_name, check_type,
};
pub use ring::{ClientInfo, Excess, FrameInfo, RingSummary, Role, WhenFull};
pub use wire::{
    ChannelOptions, ChannelStatus, Credentials, DEAD_LETTER_CHANNEL, Direction, End, JoinCounts,
    JoinInfo, JoinOptions, JoinState, MAIN_CHANNEL, MAX_IN_FLIGHT, MessageState, MessageStatus,
    MountInfo, Resized, ServerInfo, SubscriberInfo, SubscriberOptions, Token, TypeSummary,
    check_channel_name,
};
