//! Packets, and cutting a stream of bytes into them.
//!
//! ```text
//! u32    length of the content
//! u8     tag
//! bytes  content
//! ```

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Result, error};

/// A client's first bytes: the protocol's name, then its version.
pub const PREFACE: [u8; 8] = *b"ringbus\x01";

pub const HEAD_BYTES: usize = 5;
/// A buffer starts this small, and grows only as bytes really arrive.
const FIRST_BUFFER_BYTES: usize = 512;
/// Beyond this it grows only for a packet that is larger.
const STREAM_BUFFER_BYTES: usize = 256 << 10;

/// What a packet holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    /// An [`Opening`](super::Opening), as JSON.
    Request = 1,
    /// What the request asked for, as JSON.
    Reply = 2,
    /// An [`Error`](crate::Error), as JSON. It is the connection's last packet.
    Refusal = 3,
    // The variants of `Data`.
    Append = 4,
    Confirm = 5,
    Sync = 6,
    Poll = 7,
    Progress = 8,
    Frame = 9,
    Gap = 10,
    /// The messages that a worker has taken.
    Taken = 11,
}

impl Tag {
    const ALL: [Self; 11] = [
        Self::Request,
        Self::Reply,
        Self::Refusal,
        Self::Append,
        Self::Confirm,
        Self::Sync,
        Self::Poll,
        Self::Progress,
        Self::Frame,
        Self::Gap,
        Self::Taken,
    ];
}

/// Appends a packet whose content `fill` appends.
pub fn put(out: &mut Vec<u8>, tag: Tag, fill: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend_from_slice(&[0, 0, 0, 0, tag as u8]);
    fill(out);
    let length = (out.len() - start - HEAD_BYTES) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

pub fn put_json(out: &mut Vec<u8>, tag: Tag, value: &impl Serialize) {
    put(out, tag, |out| {
        serde_json::to_writer(out, value).expect("the protocol's types all have a JSON form")
    });
}

pub fn parse_json<T: DeserializeOwned>(content: &[u8]) -> Result<T> {
    serde_json::from_slice(content).map_err(|cause| error!(Protocol, "malformed packet: {cause}"))
}

/// The bytes received so far.
#[derive(Debug)]
pub struct Packets {
    buffer: Vec<u8>,
    /// The bytes received and not yet taken.
    start: usize,
    end: usize,
    max_content_bytes: usize,
}

impl Packets {
    pub fn new(max_content_bytes: usize) -> Self {
        Self { buffer: Vec::new(), start: 0, end: 0, max_content_bytes }
    }

    /// Room to receive into. Then call [`Self::received`].
    pub fn room(&mut self) -> &mut [u8] {
        // A buffer that the last read filled is too small for the pace, or for a packet.
        let must_grow =
            self.end == self.buffer.len() && (self.start == 0 || self.end < STREAM_BUFFER_BYTES);
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if must_grow {
            self.buffer.resize((2 * self.buffer.len()).max(FIRST_BUFFER_BYTES), 0);
        }
        &mut self.buffer[self.end..]
    }

    pub fn set_limit(&mut self, max_content_bytes: usize) {
        self.max_content_bytes = max_content_bytes;
    }

    pub fn pending(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// How many bytes have been received and not yet taken.
    pub fn pending_bytes(&self) -> usize {
        self.end - self.start
    }

    /// Gives back the buffer, if it holds nothing.
    pub fn shrink(&mut self) {
        if self.pending_bytes() == 0 {
            *self = Self::new(self.max_content_bytes);
        }
    }

    pub fn received(&mut self, bytes: usize) {
        self.end += bytes;
    }

    /// Takes this many of the pending bytes, for a protocol that cuts them up itself.
    #[cfg(feature = "server")]
    pub fn consume(&mut self, bytes: usize) {
        self.start += bytes;
    }

    /// Whether [`Self::take`] would find only a part of a packet.
    pub fn needs_more(&self) -> bool {
        self.peek().is_ok_and(|packet| packet.is_none())
    }

    /// Takes the next packet, if all of it is here. A bad one is refused as soon as its head is.
    pub fn take(&mut self) -> Result<Option<(Tag, &[u8])>> {
        Ok(self.peek()?.map(|(tag, length)| {
            self.start += HEAD_BYTES + length;
            (tag, &self.buffer[self.start - length..self.start])
        }))
    }

    fn peek(&self) -> Result<Option<(Tag, usize)>> {
        let Some((&[length @ .., tag], rest)) =
            self.buffer[self.start..self.end].split_first_chunk::<HEAD_BYTES>()
        else {
            return Ok(None);
        };
        let (length, limit) = (u32::from_le_bytes(length) as usize, self.max_content_bytes);
        let Some(tag) = Tag::ALL.into_iter().find(|known| *known as u8 == tag) else {
            return Err(error!(Protocol, "malformed packet: {tag} is no known tag"));
        };
        if length > limit {
            return Err(error!(
                TooLarge,
                "packet too large: it has {length} bytes, and the limit is {limit}"
            ));
        }
        Ok((rest.len() >= length).then_some((tag, length)))
    }
}
