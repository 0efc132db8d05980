//! Moves messages from a ring to a connection's buffer, in turns that hold up nobody else.
//!
//! The next turn is taken only when the socket has taken the last. So a slow connection costs one
//! buffer, is lapped like any slow reader, and delays nobody.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::budget::Share;
use super::tap::Tap;
use super::turn::Turn;
use super::{Realm, blocking};
use crate::error::Result;
use crate::message::{Bookmark, Event, Gap, Message, Seq};

/// How much of the ring is read before the socket, and other connections, get their turn.
const TURN_BYTES: u64 = 256 << 10;
/// The same for a costly selection. Its turns go to another thread, and must be worth the trip.
const COSTLY_TURN_BYTES: u64 = 4 << 20;
/// What a turn packs while the server is short of memory, so that slow readers need not be closed.
const TIGHT_TURN_BYTES: usize = 16 << 10;
/// A turn also ends after this long, and the next is then taken where it holds up no worker.
const TURN: Duration = Duration::from_millis(2);

/// A protocol's way to encode what a reader gets.
pub(super) trait Pack: Send + 'static {
    fn message(&mut self, message: Message<'_>, out: &mut Vec<u8>) -> Result<()>;

    fn gap(&mut self, gap: Gap, out: &mut Vec<u8>);

    /// Whether it takes another message, if this many more bytes are wanted in this turn.
    fn has_room(&self, room_bytes: usize) -> bool {
        room_bytes > 0
    }

    /// Puts out what it has held back. A run never outlasts a frame or a turn.
    fn end_run(&mut self, _out: &mut Vec<u8>) {}

    /// What [`Self::shrink`] would give back.
    fn held_bytes(&self) -> usize {
        0
    }

    /// Gives back its memory.
    fn shrink(&mut self) {}
}

#[derive(Debug)]
pub(super) struct Pump<P> {
    pub packer: P,
    tap: Tap,
    /// Whether its last turn ran out of time.
    is_slow: bool,
    pace: Pace,
    share: Arc<Share>,
    /// The largest frame that it has copied since it last gave back its memory.
    frame_bytes: usize,
}

impl<P: Pack> Pump<P> {
    pub fn new(tap: Tap, packer: P, share: Arc<Share>) -> Box<Self> {
        let from = tap.unpacker.bookmark().seq;
        let pace = Pace { since: Instant::now(), from, was_brisk: false };
        Box::new(Self { packer, tap, is_slow: false, pace, share, frame_bytes: 0 })
    }

    /// All up to here has been packed, or was not selected.
    pub fn bookmark(&self) -> Bookmark {
        self.tap.unpacker.bookmark()
    }

    /// Packs one turn's worth, on another thread if it may take long. Says whether that was all
    /// there is.
    pub async fn take_turn(
        mut self: Box<Self>,
        realm: &Realm,
        out: &mut Vec<u8>,
    ) -> Result<(Box<Self>, bool)> {
        let is_costly = self.is_slow || self.tap.unpacker.selection().is_costly();
        if !is_costly && self.tap.is_at_hand(2 * TURN_BYTES) {
            return self.pack(out).map(|is_caught_up| (self, is_caught_up));
        }
        let _permit = if is_costly { realm.costly_turns.acquire().await.ok() } else { None };
        let mut taken = std::mem::take(out);
        let packed;
        (packed, self, *out) = blocking(move || Ok((self.pack(&mut taken), self, taken))).await?;
        Ok((self, packed?))
    }

    /// Once it has caught up: gives back its memory unless messages come briskly. Says whether it did.
    pub fn rest(&mut self) -> bool {
        let is_quiet = !self.pace.is_brisk(self.bookmark().seq) | self.share.must_shrink();
        if is_quiet {
            self.packer.shrink();
            self.tap.unpacker.shrink();
            self.frame_bytes = 0;
            self.share.keep_besides(0);
        }
        is_quiet
    }

    fn pack(&mut self, out: &mut Vec<u8>) -> Result<bool> {
        let start = self.tap.position();
        let selection = self.tap.unpacker.selection();
        let most_bytes = if selection.is_costly() { COSTLY_TURN_BYTES } else { TURN_BYTES };
        let mut turn = Turn::new(TURN, selection);
        let is_tight = self.share.is_tight();
        let out_bytes = if is_tight { TIGHT_TURN_BYTES } else { TURN_BYTES as usize };
        let is_caught_up = loop {
            self.frame_bytes = self.frame_bytes.max(self.tap.unpacker.frame_mut().records().len());
            if !self.pack_frame(out, out_bytes, &mut turn)?
                || self.tap.position() - start >= most_bytes
            {
                break false;
            }
            match self.tap.refill()? {
                Some(Event::Gap(gap)) => {
                    self.tap.channel.roster.count_gap(gap);
                    self.packer.gap(gap, out);
                }
                Some(_) => break true,
                None => {}
            }
        };
        self.is_slow = turn.is_over();
        if is_tight {
            self.packer.shrink();
            out.shrink_to_fit();
        }
        self.share.keep_besides(self.frame_bytes + self.packer.held_bytes());
        Ok(is_caught_up)
    }

    /// Packs the rest of the open frame, unless the turn or the room ends first.
    fn pack_frame(&mut self, out: &mut Vec<u8>, out_bytes: usize, turn: &mut Turn) -> Result<bool> {
        let Self { packer, tap, .. } = self;
        let room = |out: &[u8]| out_bytes.saturating_sub(out.len());
        while packer.has_room(room(out)) && turn.advance(&mut tap.unpacker) {
            packer.message(tap.unpacker.message(), out)?;
        }
        let is_finished = packer.has_room(room(out)) && !turn.is_over();
        packer.end_run(out);
        Ok(is_finished)
    }
}

/// Whether a reader gets through so many messages that it should keep its buffers between them.
#[derive(Debug)]
struct Pace {
    since: Instant,
    from: Seq,
    was_brisk: bool,
}

impl Pace {
    const BRISK_PER_SECOND: u64 = 10_000;

    fn is_brisk(&mut self, seq: Seq) -> bool {
        let elapsed = self.since.elapsed().as_secs();
        let is_brisk = seq - self.from >= Self::BRISK_PER_SECOND * elapsed.max(1);
        if elapsed > 0 {
            *self = Self { since: Instant::now(), from: seq, was_brisk: is_brisk };
        }
        is_brisk || self.was_brisk
    }
}
