//! What an async reader hands out. A `Stream` cannot lend, so these own their bytes.

use crate::message::{Bookmark, Gap, Message, Seq};

/// One item of an [`AsyncReader`](crate::AsyncReader).
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "a gap must not be overlooked"]
pub enum OwnedEvent {
    /// The next selected message.
    Message(OwnedMessage),
    /// Messages that this reader will never get, whether it would have selected them or not.
    Gap(Gap),
}

/// A copy of a stored message, which can be kept, or passed to another task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnedMessage {
    bookmark: Bookmark,
    type_name: Box<str>,
    metadata: Box<[u8]>,
    payload: Vec<u8>,
}

impl OwnedMessage {
    /// Its number in the channel.
    pub fn seq(&self) -> Seq {
        self.bookmark.seq
    }

    /// Its type.
    pub fn type_name(&self) -> &str {
        &self.type_name
    }

    /// Its bytes, exactly as sent.
    pub fn payload(&self) -> &[u8] {
        &self.payload
    }

    /// Its bytes, with no further copy.
    pub fn into_payload(self) -> Vec<u8> {
        self.payload
    }

    /// All of it, with its time, properties, origin and bookmark.
    pub fn as_message(&self) -> Message<'_> {
        let Self { bookmark, type_name, metadata, payload } = self;
        Message { bookmark: *bookmark, type_name, metadata, payload }
    }
}

impl From<Message<'_>> for OwnedMessage {
    #[inline]
    fn from(message: Message<'_>) -> Self {
        Self {
            bookmark: message.bookmark,
            type_name: message.type_name.into(),
            metadata: message.metadata.into(),
            payload: message.payload.into(),
        }
    }
}
