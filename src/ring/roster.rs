//! The side file of a channel: the little that readers must write, kept apart from the ring.
//!
//! It holds the bell that wakes sleeping readers, and a seat for each attached client, so both
//! outlive the server. Its last numbers show up a ring that has been replaced by an old copy.
//!
//! ```text
//!    0  bell   u32: bit 0 says that someone sleeps; the other bits count the rings
//!   64  how many messages the seats' readers have missed
//!   72  how many gaps readers have met, for each of the four reasons
//!  512  the server's own seat, with only a last number and a ring id
//! 4096  seats  4096 of 512 bytes. A lock on a seat's first byte proves that its client lives.
//!
//! seat:  0 role   8 last number   16 messages lost   24 process id   32 time attached   40 ring id
//!       64 program, padded with zeros   128 selection, padded with zeros
//! ```

use std::fs::File;
use std::net::SocketAddr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::Duration;

use rustix::fs::{SeekFrom, seek};
use rustix::io::Errno;
use rustix::thread::futex::{self, Flags, Timespec, WakeOp, WakeOpCmp};
use serde::{Deserialize, Serialize};

use super::file::random;
use super::layout::PAGE;
use super::{Access, Mapping, Memory};
use crate::error::{Context, Result, error};
use crate::message::{Gap, GapReason, RingId, Seq, Time};

const BELL: u64 = 0;
const LOST_TOTAL: u64 = 64;
const GAPS: u64 = 72;
const SERVER_SEAT: u64 = 512;
const SEAT_COUNT: u64 = 4096;
const SEAT_BYTES: u64 = 512;

const ROLE: u64 = 0;
const LAST_SEQ: u64 = 8;
const LOST: u64 = 16;
const PID: u64 = 24;
const SINCE: u64 = 32;
const RING: u64 = 40;
const PROGRAM: (u64, usize) = (64, 64);
const SELECTION: (u64, usize) = (128, 384);

/// What a client does with a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// It appends.
    Publisher = 1,
    /// It reads.
    Reader = 2,
}

/// One client of a channel, as it describes itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClientInfo {
    /// Whether it publishes or reads.
    pub role: Role,
    /// The name of its program.
    pub program: String,
    /// Its process id, in its own namespace.
    pub pid: u32,
    /// Where it connects from, if that is over TCP.
    pub address: Option<SocketAddr>,
    /// When it attached.
    pub since: Time,
    /// A reader's selection, cut to 384 bytes; empty if it selects all.
    pub selection: String,
    /// The last message that it has sent, or looked at; 0 if none.
    pub seq: Seq,
    /// How many messages a reader has yet to look at.
    pub lag: Option<u64>,
    /// How many messages a reader has been told that it missed.
    pub lost: u64,
}

#[derive(Debug)]
pub(crate) struct Roster(Mapping);

/// A client's place in the roster, which it keeps until the roster is dropped.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Seat(u64);

impl Roster {
    /// A publisher may die between its commit and the bell, and no other may come. So no sleep is
    /// longer than this.
    pub const LONGEST_SLEEP: Duration = Duration::from_secs(1);
    pub const FILE_BYTES: u64 = PAGE + SEAT_COUNT * SEAT_BYTES;

    pub fn open(file: File) -> Result<Self> {
        let mapping =
            Mapping::new(file, Access::Write).context("cannot map the channel's roster")?;
        if mapping.len() != Self::FILE_BYTES {
            return Err(error!(
                Damaged,
                "the channel's roster has the wrong length; restart the server"
            ));
        }
        // Most of it is never used, and a server may have thousands.
        mapping.forgo_read_ahead();
        Ok(Self(mapping))
    }

    pub fn file(&self) -> &File {
        self.0.file()
    }

    /// Wakes all sleepers. It makes a system call only if there are any.
    ///
    /// SeqCst: with the commit before it, pairs with the fence in `listen`. Either the publisher
    /// sees the sleeper, or the sleeper sees the frame.
    #[inline(always)]
    pub fn ring_bell(&self) {
        let bell = self.0.futex(BELL);
        if bell.load(SeqCst) & 1 == 1 {
            // The kernel adds 1 and wakes in one call, so no publisher can stop between the two and
            // leave sleepers whom the next will not hear. A failure leaves the bit for the next.
            let (all, add) = (i32::MAX as u32, WakeOp::Add);
            let _ = futex::wake_op(bell, Flags::empty(), all, 0, bell, add, WakeOpCmp::Lt, 1, 0);
        }
    }

    /// Announces a sleeper, who must then look for frames once more before it sleeps.
    pub fn listen(&self) -> u32 {
        let ticket = self.0.futex(BELL).fetch_or(1, SeqCst) | 1;
        self.0.fence(SeqCst);
        ticket
    }

    /// Sleeps until the bell has rung since `listen` gave the ticket, a signal comes, or `limit`.
    pub fn sleep(&self, ticket: u32, limit: Duration) {
        // Whatever ended the sleep, the caller looks again.
        let _ = futex::wait(
            self.0.futex(BELL),
            Flags::empty(),
            ticket,
            Timespec::try_from(limit).ok().as_ref(),
        );
    }

    /// Takes a free seat. The search starts anywhere, so that it is short however many are taken.
    pub fn take_seat(
        &self,
        role: Role,
        program: &str,
        selection: &str,
        ring: RingId,
    ) -> Result<Seat> {
        let start = random()? % SEAT_COUNT;
        for seat in (start..SEAT_COUNT).chain(0..start).map(seat_offset) {
            if self.0.try_lock(seat).context("cannot lock a seat in the channel's roster")? {
                self.0.store(seat + LAST_SEQ, 0, Relaxed);
                self.0.store(seat + RING, ring.0, Release);
                self.0.store(seat + LOST, 0, Relaxed);
                self.0.store(seat + PID, std::process::id().into(), Relaxed);
                self.0.store(seat + SINCE, Time::now().nanos(), Relaxed);
                self.write_text(seat, PROGRAM, program);
                self.write_text(seat, SELECTION, selection);
                // Release: pairs with the load in `clients`.
                self.0.store(seat + ROLE, role as u64, Release);
                return Ok(Seat(seat));
            }
        }
        Err(error!(
            LimitReached,
            "the channel already has {SEAT_COUNT} attached clients, which is the limit"
        ))
    }

    #[inline(always)]
    pub fn report_seq(&self, seat: Seat, last: Seq) {
        self.0.store(seat.0 + LAST_SEQ, last.get(), Relaxed);
    }

    #[cold]
    pub fn report_gap(&self, seat: Seat, gap: Gap) {
        for word in [seat.0 + LOST, LOST_TOTAL] {
            self.0.update(word, |lost| lost.saturating_add(gap.count().unwrap_or(0)));
        }
        self.count_gap(gap);
    }

    /// For a reader that has no seat.
    pub fn count_gap(&self, gap: Gap) {
        let index = match gap.reason {
            GapReason::Overwritten => 0,
            GapReason::Damaged => 1,
            GapReason::PowerCut => 2,
            GapReason::Upstream(_) => 3,
        };
        self.0.update(GAPS + 8 * index, |count| count.saturating_add(1));
    }

    /// How many gaps readers have met, by reason.
    pub fn gaps(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let reasons = ["overwritten", "damaged", "power-cut", "upstream"].into_iter().zip(0..);
        reasons.map(|(reason, index)| (reason, self.0.load(GAPS + 8 * index, Relaxed)))
    }

    /// How many messages the readers with seats have missed, departed ones too.
    pub fn lost_total(&self) -> u64 {
        self.0.load(LOST_TOTAL, Relaxed)
    }

    /// For the server: notes that this ring has given out this number.
    pub fn witness(&self, ring: RingId, last: Seq) {
        // An idle server must not keep the page dirty.
        self.0.update(SERVER_SEAT + LAST_SEQ, |_| last.get());
        self.0.update(SERVER_SEAT + RING, |_| ring.0);
    }

    /// The highest number that anyone, living or dead, has seen this ring give out; 0 if none.
    pub fn witnessed(&self, ring: RingId) -> Seq {
        /// Any client can write the roster, and must not be able to use up the ring's numbers.
        const CREDIBLE: u64 = 1 << 53;

        // Acquire: pairs with the store in `take_seat`, which follows the reset of the number.
        let seats = self
            .seats_ever_taken()
            .chain([SERVER_SEAT])
            .filter(|seat| self.0.load(seat + RING, Acquire) == ring.0);
        Seq::new(
            seats
                .map(|seat| self.0.load(seat + LAST_SEQ, Relaxed))
                .filter(|seq| *seq < CREDIBLE)
                .max()
                .unwrap_or(0),
        )
    }

    /// The living clients, in no order and without their lag.
    pub fn clients(&self) -> impl Iterator<Item = ClientInfo> {
        self.seats_ever_taken().filter_map(|seat| {
            let role = self.0.load(seat + ROLE, Acquire);
            let role =
                [Role::Publisher, Role::Reader].into_iter().find(|known| *known as u64 == role)?;
            self.0.is_locked(seat).unwrap_or(true).then(|| ClientInfo {
                role,
                program: self.read_text(seat, PROGRAM),
                pid: self.0.load(seat + PID, Relaxed) as u32,
                address: None,
                since: Time::from_nanos(self.0.load(seat + SINCE, Relaxed)),
                selection: self.read_text(seat, SELECTION),
                seq: Seq::new(self.0.load(seat + LAST_SEQ, Relaxed)),
                lag: None,
                lost: self.0.load(seat + LOST, Relaxed),
            })
        })
    }

    /// At least the seats that have been written. The file system knows which pages never were,
    /// and passing over those keeps an idle channel's roster out of memory.
    fn seats_ever_taken(&self) -> impl Iterator<Item = u64> {
        let written_from = |offset| match seek(self.file(), SeekFrom::Data(offset)) {
            Err(Errno::NXIO) => None,
            found => Some(found.unwrap_or(offset) / PAGE * PAGE),
        };
        let pages =
            std::iter::successors(written_from(PAGE), move |page| written_from(page + PAGE));
        pages
            .take_while(|page| *page < Self::FILE_BYTES)
            .flat_map(|page| (page..page + PAGE).step_by(SEAT_BYTES as usize))
    }

    fn write_text(&self, seat: u64, (at, width): (u64, usize), text: &str) {
        let mut bytes = text.as_bytes().to_vec();
        bytes.resize(width, 0);
        self.0.write(seat + at, &bytes);
    }

    fn read_text(&self, seat: u64, (at, width): (u64, usize)) -> String {
        let mut bytes = vec![0; width];
        self.0.read(seat + at, &mut bytes);
        String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned()
    }
}

fn seat_offset(index: u64) -> u64 {
    PAGE + index * SEAT_BYTES
}
