//! The mark by which a server knows a remote publisher's frame again, even after a crash.

use byteorder::{ByteOrder, LE};

use super::entries::{self, tag};

/// Who sent a frame, and the number that they gave it. It goes in the frame's trailer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub producer: u64,
    pub number: u64,
}

impl Stamp {
    pub fn put(self, trailer: &mut Vec<u8>) {
        entries::put(
            trailer,
            tag::PRODUCER,
            &[&self.producer.to_le_bytes(), &self.number.to_le_bytes()],
        );
    }

    pub fn find(trailer: &[u8]) -> Option<Self> {
        let (_, content) = entries::iter(trailer)
            .find(|(tag, content)| *tag == tag::PRODUCER && content.len() == 16)?;
        Some(Self { producer: LE::read_u64(content), number: LE::read_u64(&content[8..]) })
    }
}
