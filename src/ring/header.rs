//! What never changes about a ring file. The first and the last page each start with a copy.
//!
//! ```text
//!  0  magic "ringbus\0"      24  secret
//!  8  u32 format version     32  capacity
//! 12  u32 largest body       40  first sequence number
//! 16  ring id                48  u8, 1 if it waits when full; at 60, the CRC-32 of all before
//! ```

use byteorder::{ByteOrder, LE};
use bytesize::ByteSize;

use super::WhenFull;
use super::layout::{LINE, PAGE};
use super::stored::FRAME_HEADER_BYTES;
use crate::error::{Result, error};
use crate::message::{MAX_BATCH_BYTES, RingId, Seq, Shape};

pub const HEADER_BYTES: usize = 64;
pub const FORMAT_VERSION: u32 = 1;
const MAGIC: [u8; 8] = *b"ringbus\0";
const CRC_AT: usize = HEADER_BYTES - 4;

const MIN_CAPACITY: u64 = 64 << 10;
const MAX_CAPACITY: u64 = 1 << 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    pub id: RingId,
    /// Keeps payloads from imitating a frame's state word. It never leaves the file.
    pub secret: u64,
    /// The size of the data area.
    pub capacity: u64,
    pub max_body_bytes: u32,
    /// The first message that this file ever held.
    pub first_seq: Seq,
    pub when_full: WhenFull,
}

/// The capacity of a ring of this size: rounded up to whole pages, and from 64 KiB to 1 TiB.
pub fn check_size(bytes: u64) -> Result<u64> {
    if !(MIN_CAPACITY..=MAX_CAPACITY).contains(&bytes) {
        return Err(error!(
            InvalidInput,
            "invalid size {}: a ring takes from 64 KiB to 1 TiB",
            ByteSize(bytes)
        ));
    }
    Ok(bytes.next_multiple_of(PAGE))
}

impl Header {
    /// A frame takes at most an eighth of the ring, so that three publishers frozen in the
    /// largest frames, and 31 or more at the default size, always leave room for another.
    pub fn new(id: RingId, secret: u64, capacity: u64) -> Self {
        let max_body_bytes =
            (capacity / 8).saturating_sub(LINE).min(Shape::MAX_BODY_BYTES.into()) as u32;
        Self {
            id,
            secret,
            capacity,
            max_body_bytes,
            first_seq: Seq::FIRST,
            when_full: WhenFull::Overwrite,
        }
    }

    /// The largest batch, which leaves room in the body for any trailer.
    pub fn max_batch_bytes(&self) -> usize {
        (self.max_body_bytes as usize).saturating_sub(u8::MAX.into()).min(MAX_BATCH_BYTES)
    }

    pub fn encode(&self) -> [u8; HEADER_BYTES] {
        let mut bytes = [0; HEADER_BYTES];
        bytes[..8].copy_from_slice(&MAGIC);
        LE::write_u32_into(&[FORMAT_VERSION, self.max_body_bytes], &mut bytes[8..16]);
        LE::write_u64_into(
            &[self.id.0, self.secret, self.capacity, self.first_seq.get()],
            &mut bytes[16..48],
        );
        bytes[48] = (self.when_full == WhenFull::Wait).into();
        let crc = crc32fast::hash(&bytes[..CRC_AT]);
        LE::write_u32(&mut bytes[CRC_AT..], crc);
        bytes
    }

    /// Decodes the first copy that is intact.
    pub fn decode(copies: &[[u8; HEADER_BYTES]; 2]) -> Result<Self> {
        let mut ours = copies.iter().filter(|bytes| bytes.starts_with(&MAGIC)).peekable();
        let Some(&first) = ours.peek() else {
            return Err(error!(
                NotARing,
                "not a ring file: it does not start with a ringbus header"
            ));
        };
        let intact =
            ours.find(|bytes| crc32fast::hash(&bytes[..CRC_AT]) == LE::read_u32(&bytes[CRC_AT..]));
        let version = LE::read_u32(&intact.unwrap_or(first)[8..]);
        if version > FORMAT_VERSION {
            return Err(error!(
                Unsupported,
                "the ring has format version {version}, which is newer than this program's \
                 {FORMAT_VERSION}; upgrade ringbus"
            ));
        }
        intact
            .map(|bytes| Self {
                max_body_bytes: LE::read_u32(&bytes[12..]),
                id: RingId(LE::read_u64(&bytes[16..])),
                secret: LE::read_u64(&bytes[24..]),
                capacity: LE::read_u64(&bytes[32..]),
                first_seq: Seq::new(LE::read_u64(&bytes[40..])),
                when_full: if bytes[48] == 1 { WhenFull::Wait } else { WhenFull::Overwrite },
            })
            .filter(Self::is_sane)
            .ok_or_else(|| error!(Damaged, "the ring's header is damaged, and has no intact copy"))
    }

    fn is_sane(&self) -> bool {
        check_size(self.capacity) == Ok(self.capacity)
            && u64::from(self.max_body_bytes) + FRAME_HEADER_BYTES <= self.capacity / 2
            && (Seq::FIRST..Seq::LIMIT).contains(&self.first_seq)
    }
}
