//! A frame as it lies in the ring: writing one, copying one out, and finding the next.
//!
//! ```text
//!  0  state       COMMITTED(position), VOID(position), or else undecided
//!  8  first sequence number
//! 16  time
//! 24  shape       body length, count of messages, trailer length
//! 32  checksum    u32
//! 36  link        u32: how many lines back the frame before starts; 0 if unknown
//! 40  body, then whatever was there, up to a multiple of 64
//! ```
//!
//! Frames find themselves: the state word names its own position, and the checksum covers that
//! position too. So there is no index to keep true.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::control::Note;
use super::layout::{DATA, LINE, Position};
use super::{Memory, Ring};
use crate::message::{Body, Frame, Seq, Shape, Time};

const AFTER_STATE: u64 = 8;
pub const FRAME_HEADER_BYTES: u64 = 40;

/// Spreads a position over all 64 bits, so that no small change makes one state into another.
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
const UNSPREAD: u64 = 0xf1de_83e1_9937_733d;
const _: () = assert!(SPREAD.wrapping_mul(UNSPREAD) == 1);

/// What stands at a position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Probe {
    /// A frame, now copied and verified.
    Frame,
    /// No committed frame: nothing yet, a void claim, or the inside of some frame.
    Nothing,
    /// A frame that was overwritten during the copy.
    Overwritten,
    /// A frame that fails its checksum, or that the end of the file cuts.
    Damaged,
}

/// How much of the ring a frame of this shape takes.
#[inline]
pub fn span(shape: Shape) -> u64 {
    (FRAME_HEADER_BYTES + u64::from(shape.body_bytes())).div_ceil(LINE) * LINE
}

/// Mixes the header into the body's CRC, which can so be computed before the place is known.
/// Returns the word that holds the checksum and the link.
#[inline(always)]
fn checksum(
    body_crc: u32,
    position: Position,
    first: Seq,
    time: Time,
    shape: Shape,
    link: u32,
) -> u64 {
    let link = u64::from(link) << 32;
    let fold = |a: u64, b: u64| {
        let product = u128::from(a ^ SPREAD) * u128::from(b ^ UNSPREAD);
        product as u64 ^ (product >> 64) as u64
    };
    let mixed = fold(position.0 ^ link, first.get()) ^ fold(time.nanos(), shape.to_word());
    u64::from(body_crc ^ mixed as u32 ^ (mixed >> 32) as u32) | link
}

impl<M: Memory> Ring<M> {
    #[inline(always)]
    pub(super) fn committed(&self, position: Position) -> u64 {
        position.0.wrapping_mul(SPREAD) ^ self.header.secret
    }

    #[inline(always)]
    pub(super) fn void(&self, position: Position) -> u64 {
        !self.committed(position)
    }

    /// The position that would be committed by this state word, if it lies at `offset`.
    pub(super) fn position_of(&self, state: u64, offset: u64) -> Option<Position> {
        let position = Position((state ^ self.header.secret).wrapping_mul(UNSPREAD));
        (position.is_sane() && self.offset(position) == offset).then_some(position)
    }

    /// The state word of a line; zero beyond the end of a file that was cut short.
    ///
    /// Acquire: pairs with the swap in `decide` that commits, after which the frame is visible.
    #[inline(always)]
    pub(super) fn state(&self, offset: u64) -> u64 {
        if offset + 8 <= self.memory.len() { self.memory.load(offset, Acquire) } else { 0 }
    }

    /// Writes all of a frame but its state word.
    #[inline(always)]
    pub(super) fn write_frame(&self, offset: u64, note: &Note, body: Body<'_>) {
        let Note { position, first_seq: first, time, back_lines, .. } = *note;
        self.write_body(offset, position, body);
        let checksum = checksum(body.crc, position, first, time, body.shape, back_lines);
        self.memory.store_words(
            offset + AFTER_STATE,
            [first.get(), time.nanos(), body.shape.to_word(), checksum],
            Relaxed,
        );
    }

    /// Copies the frame at `position` into `frame`, and verifies the copy.
    #[inline(always)]
    pub(super) fn probe(&self, position: Position, frame: &mut Frame) -> Probe {
        let offset = self.offset(position);
        self.memory.prefetch(offset + LINE);
        if self.state(offset) != self.committed(position) {
            return Probe::Nothing;
        }
        let verified = self.copy(position, offset, frame).is_some();
        // Pairs with the fence in `attempt`: whoever saw a later lap's bytes sees its frontier.
        self.memory.fence(Acquire);
        match (position < self.floor(), verified) {
            (true, _) => Probe::Overwritten,
            (false, true) => Probe::Frame,
            (false, false) => Probe::Damaged,
        }
    }

    /// Nothing that this reads can be trusted until the checksum holds.
    #[inline(always)]
    fn copy(&self, position: Position, offset: u64, frame: &mut Frame) -> Option<()> {
        let room = self
            .memory
            .len()
            .min(DATA + self.header.capacity)
            .checked_sub(offset + FRAME_HEADER_BYTES)?;
        let [first, time, shape, stored] = self.memory.load_words(offset + AFTER_STATE);
        let shape =
            Shape::from_word(shape).filter(|shape| u64::from(shape.body_bytes()) <= room)?;
        let (first, time, link) = (Seq::new(first), Time::from_nanos(time), (stored >> 32) as u32);
        (frame.first, frame.time, frame.back_lines) = (first, time, link);
        let crc = self.read_body(offset, frame.reshape(shape));
        let holds = checksum(crc, position, first, time, shape, link) == stored;
        (holds && (Seq::FIRST..Seq::LIMIT).contains(&first)).then_some(())
    }

    /// Copies the first intact frame that starts within `range`, all of which must be decided.
    pub(super) fn find(&self, range: Range<Position>, frame: &mut Frame) -> Option<Position> {
        // The frontier may be damaged, so it is not all that keeps the scan within one lap.
        let lap_start = Position(range.end.0.saturating_sub(self.header.capacity));
        let mut position = range.start.max(self.floor()).max(lap_start);
        while position < range.end {
            let offset = self.offset(position);
            position = match self.probe(position, frame) {
                Probe::Frame => return Some(position),
                Probe::Overwritten => self.floor().max(position + LINE),
                _ if offset >= self.memory.len() => {
                    position + (DATA + self.header.capacity - offset)
                }
                Probe::Nothing | Probe::Damaged => position + LINE,
            };
        }
        None
    }
}
