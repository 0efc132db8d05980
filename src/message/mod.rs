//! Messages and the plain data around them. Nothing here does I/O.
//!
//! A [`Batch`] encodes messages as the body of a frame, and an [`Unpacker`] lends them out of a
//! [`Frame`] again. A body is the same bytes in a ring and on the wire.

mod batch;
mod bookmark;
mod delivery;
mod encoder;
mod entries;
mod epoch;
mod event;
mod filter;
mod frame;
mod ids;
mod metadata;
mod origin;
mod pattern;
mod properties;
mod record;
mod selection;
pub(crate) mod short;
mod single;
mod stamp;
mod start;
mod taken;
mod time;
pub(crate) mod unicode;
mod unpack;
mod verdicts;

pub use batch::Batch;
pub(crate) use batch::check_batch_size;
pub use bookmark::Bookmark;
pub use delivery::{DeliveryOptions, check_subscriber_name};
pub(crate) use delivery::{Window, check_plain_name};
pub use event::{Event, Gap, GapReason, Message};
pub use ids::{RingId, Seq};
pub(crate) use metadata::MAX_METADATA_BYTES;
#[cfg(feature = "server")]
pub(crate) use metadata::MAX_PROPERTIES;
pub use metadata::Metadata;
pub use origin::{Loss, Origin};
pub use properties::{Properties, Value};
pub use record::{MAX_BATCH_BYTES, MAX_PAYLOAD_BYTES, MAX_TYPE_BYTES, check_type};
pub(crate) use selection::SelectionSource;
pub use selection::{Selection, SelectionPart};
pub use start::Start;
pub(crate) use taken::Run;
pub use taken::{Taken, Work};
pub use time::Time;

pub(crate) use encoder::{Encoder, Space};
pub(crate) use epoch::{Epoch, Epochs, MAX_EPOCHS};
pub(crate) use frame::{Body, Frame, Shape};
pub(crate) use record::Record;
pub(crate) use single::Single;
pub(crate) use stamp::Stamp;
pub(crate) use unpack::Unpacker;

/// Makes a type travel in JSON as the text that it prints and parses.
macro_rules! serde_as_text {
    ($name:ty) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(
                &self,
                to: S,
            ) -> std::result::Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(
                from: D,
            ) -> std::result::Result<Self, D::Error> {
                String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;
