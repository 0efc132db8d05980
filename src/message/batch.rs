//! Messages that are encoded as the body of one frame. A refused message leaves it as it was.

use super::encoder::{Encoder, Plan, SHORT_RECORD_BYTES};
use super::record::Record;
use super::{Body, MAX_BATCH_BYTES, Message, Metadata, Shape, short};
use crate::error::{Result, error};

/// Half of what the smallest ring takes at once.
const PIECE_BYTES: usize = 4 << 10;

/// Messages to be stored together: all of them, under consecutive numbers, or none.
///
/// Reuse a batch with [`Batch::clear`], and filling it allocates nothing.
///
/// ```
/// let mut batch = ringbus::Batch::new();
/// batch.push("pick.CI.PAS", b"P 12:00:03.120")?;
/// batch.push_in_place("count", 8, |payload| payload.copy_from_slice(&7u64.to_le_bytes()))?;
/// assert_eq!(batch.len(), 2);
/// # Ok::<(), ringbus::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Batch {
    /// The encoder knows how much of it is records.
    buffer: Vec<u8>,
    encoder: Encoder,
}

impl Default for Batch {
    fn default() -> Self {
        Self::new()
    }
}

impl Batch {
    /// An empty batch.
    pub fn new() -> Self {
        Self { buffer: Vec::new(), encoder: Encoder::new() }
    }

    /// Adds a message.
    #[inline(always)]
    pub fn push(&mut self, type_name: &str, payload: &[u8]) -> Result<()> {
        // The mask changes nothing, but shows the compiler that the sum cannot overflow.
        let at = self.encoder.used & u32::MAX as usize;
        if let Some(free) = self.buffer.get_mut(at..at + SHORT_RECORD_BYTES)
            && self.encoder.push_short(free, type_name, payload).is_some()
        {
            return Ok(());
        }
        self.push_any(type_name, payload, &[])
    }

    /// Adds a message with properties.
    #[inline]
    pub fn push_with(
        &mut self,
        type_name: &str,
        payload: &[u8],
        metadata: &Metadata,
    ) -> Result<()> {
        self.push_any(type_name, payload, &metadata.0)
    }

    /// Adds a message whose payload `build` writes straight into the frame, over `length` zeros.
    #[inline]
    pub fn push_in_place(
        &mut self,
        type_name: &str,
        length: usize,
        build: impl FnOnce(&mut [u8]),
    ) -> Result<()> {
        let plan = self.make_room(type_name, &[], length)?;
        let free = &mut self.buffer[self.encoder.used..];
        let payload = self.encoder.begin(free, plan);
        payload.fill(0);
        build(payload);
        Ok(())
    }

    /// How many messages it holds.
    #[inline]
    pub fn len(&self) -> usize {
        self.encoder.count as usize
    }

    /// Whether it holds none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.encoder.count == 0
    }

    /// Its encoded size. A message takes its payload and 4 bytes, its type and 1 byte if that
    /// changes, and its metadata and 2 bytes if it has any.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.encoder.used
    }

    /// Empties it, and keeps its memory.
    #[inline]
    pub fn clear(&mut self) {
        self.encoder.restart(0, 0);
    }

    /// Its messages, in batches that a ring of any size takes, or else alone. This is for a sender
    /// whose channel has shrunk, and who does not need them stored together.
    pub fn split(&self) -> Vec<Self> {
        let mut pieces: Vec<Self> = Vec::new();
        for (type_name, Record { metadata, payload, .. }) in Record::all(self.body().bytes) {
            let has_room = |piece: &mut Self| {
                let plan = piece.encoder.plan(type_name, metadata, payload.len());
                plan.is_ok_and(|plan| plan.end <= PIECE_BYTES)
            };
            let mut piece = pieces.pop_if(has_room).unwrap_or_default();
            piece.push_any(type_name, payload, metadata).expect("it was checked when first added");
            pieces.push(piece);
        }
        pieces
    }

    #[inline(always)]
    pub(crate) fn records(&self) -> &[u8] {
        &self.buffer[..self.encoder.used]
    }

    #[inline(always)]
    pub(crate) fn body(&self) -> Body<'_> {
        Body::of(self.encoder.count, self.records())
    }

    #[inline(never)]
    pub(crate) fn push_any(
        &mut self,
        type_name: &str,
        payload: &[u8],
        metadata: &[u8],
    ) -> Result<()> {
        let plan = self.make_room(type_name, metadata, payload.len())?;
        let free = &mut self.buffer[self.encoder.used..];
        self.encoder.push(free, plan, payload);
        Ok(())
    }

    /// If its last message has this type, gives it this payload, which must be as long as the old.
    #[inline(always)]
    pub(super) fn replace_payload(&mut self, type_name: &str, payload: &[u8]) -> bool {
        let repeats = self.encoder.repeats(type_name);
        if repeats {
            short::copy(&mut self.buffer[..], self.encoder.used - payload.len(), payload);
        }
        repeats
    }

    /// Adds a copy of a stored message.
    #[inline]
    pub(crate) fn push_copy(&mut self, message: Message<'_>) -> Result<()> {
        self.push_any(message.type_name, message.payload, message.metadata)
    }

    /// Becomes a copy of `count` records that were encoded elsewhere.
    pub(crate) fn copy_from(&mut self, count: u32, records: &[u8]) {
        self.buffer.clear();
        self.buffer.extend_from_slice(records);
        self.encoder.restart(records.len(), count);
    }

    /// Adds the messages in `records`, but for the first `skip`.
    pub(crate) fn extend_from(&mut self, records: &[u8], skip: usize) -> Result<()> {
        Record::all(records).skip(skip).try_for_each(|(type_name, record)| {
            self.push_any(type_name, record.payload, record.metadata)
        })
    }

    #[inline(always)]
    fn make_room<'a>(
        &mut self,
        type_name: &'a str,
        metadata: &'a [u8],
        length: usize,
    ) -> Result<Plan<'a>> {
        let plan = self.encoder.plan(type_name, metadata, length)?;
        if plan.end > self.buffer.len() {
            self.grow(plan.end)?;
        }
        Ok(plan)
    }

    #[cold]
    fn grow(&mut self, needed: usize) -> Result<()> {
        if needed > MAX_BATCH_BYTES {
            return Err(error!(
                TooLarge,
                "batch too large: it would be {needed} bytes, and the limit is {MAX_BATCH_BYTES}"
            ));
        }
        self.buffer.resize(needed.next_power_of_two().min(MAX_BATCH_BYTES), 0);
        Ok(())
    }
}

impl<'a> Body<'a> {
    /// Of `count` records, with no trailer.
    #[inline(always)]
    pub fn of(count: u32, records: &'a [u8]) -> Self {
        let shape = Shape::new(records.len() as u32, count, 0);
        Self { bytes: records, shape, crc: crc32fast::hash(records) }
    }
}

/// Refuses a batch of `count` messages that is larger than its channel takes.
#[inline(always)]
pub(crate) fn check_batch_size(count: u32, bytes: usize, limit: usize) -> Result<()> {
    if bytes > limit {
        let what = if count == 1 { "message" } else { "batch" };
        return Err(error!(
            TooLarge,
            "{what} too large: it takes {bytes} bytes, and this channel's limit is {limit}; use a larger ring"
        ));
    }
    Ok(())
}
