//! The binary packets that follow a request to publish or to read. All numbers are little-endian.
//!
//! ```text
//! Append    number, body               Frame     first number, time, body
//! Confirm   number, seq, time          Gap       first, last, reason
//! Sync      poll, ring id, seq         Progress  poll, seq, time
//! Poll      poll
//!
//! body:  u64 shape, u64 CRC-32, records, as in a ring's frame but with no trailer
//! ```

use byteorder::{ByteOrder, LE};

use super::packet::{self, Tag};
use crate::error::{Result, error};
use crate::message::{Body, Bookmark, Gap, GapReason, Loss, RingId, Seq, Shape, Time};

const REASONS: [GapReason; 3] = [GapReason::Overwritten, GapReason::Damaged, GapReason::PowerCut];

/// The reason that is followed by the four words of a loss.
const UPSTREAM: u64 = 3;

/// A bookmark in the ring that the connection is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark(Seq, Time);

impl Mark {
    pub fn in_ring(self, ring: RingId) -> Bookmark {
        Bookmark { ring, seq: self.0, guard: self.1 }
    }
}

impl From<Bookmark> for Mark {
    fn from(bookmark: Bookmark) -> Self {
        Self(bookmark.seq, bookmark.guard)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Data<'a> {
    /// To the server: store this, unless a frame with this number or a higher one is stored.
    Append {
        number: u64,
        body: Body<'a>,
    },
    /// To a publisher: all up to this number are stored, and the last of them ends here.
    Confirm {
        number: u64,
        end: Mark,
    },
    /// To the server: put all on disk, and refuse if anything from `seq` on was lost before.
    Sync {
        poll: u64,
        ring: RingId,
        seq: Seq,
    },
    /// To the server: answer with `Progress`, once all that the ring holds now has been sent.
    Poll {
        poll: u64,
    },
    /// To a client: nothing more up to here is for you, and polls up to this one are answered.
    Progress {
        poll: u64,
        end: Mark,
    },
    /// To a reader: selected messages with consecutive numbers. Those before were not selected.
    Frame {
        first: Seq,
        time: Time,
        body: Body<'a>,
    },
    Gap(Gap),
}

impl<'a> Data<'a> {
    pub fn put(&self, out: &mut Vec<u8>) {
        let mut put = |tag, words: &[u64], body: Option<Body<'_>>| {
            packet::put(out, tag, |out| {
                words.iter().for_each(|word| out.extend_from_slice(&word.to_le_bytes()));
                body.into_iter().for_each(|body| put_body(out, body));
            });
        };
        match *self {
            Self::Append { number, body } => put(Tag::Append, &[number], Some(body)),
            Self::Confirm { number, end } => {
                put(Tag::Confirm, &[number, end.0.get(), end.1.nanos()], None)
            }
            Self::Sync { poll, ring, seq } => put(Tag::Sync, &[poll, ring.0, seq.get()], None),
            Self::Poll { poll } => put(Tag::Poll, &[poll], None),
            Self::Progress { poll, end } => {
                put(Tag::Progress, &[poll, end.0.get(), end.1.nanos()], None)
            }
            Self::Frame { first, time, body } => {
                put(Tag::Frame, &[first.get(), time.nanos()], Some(body))
            }
            Self::Gap(Gap { first, last, reason: GapReason::Upstream(loss) }) => {
                put(
                    Tag::Gap,
                    &[[first.get(), last.get(), UPSTREAM].as_slice(), &loss.to_words()].concat(),
                    None,
                );
            }
            Self::Gap(Gap { first, last, reason }) => {
                let reason = REASONS.iter().position(|known| *known == reason).unwrap_or_default();
                put(Tag::Gap, &[first.get(), last.get(), reason as u64], None);
            }
        }
    }

    /// Parses a packet, and verifies its body's checksum.
    pub fn parse(tag: Tag, content: &'a [u8]) -> Result<Self> {
        Self::fields(tag, content)
            .ok_or_else(|| error!(Protocol, "malformed or unexpected packet: {tag:?}"))
    }

    fn fields(tag: Tag, mut content: &'a [u8]) -> Option<Self> {
        let mut word = || content.split_off(..8).map(LE::read_u64);
        let seq = |word: u64| Some(Seq::new(word)).filter(|seq| *seq < Seq::LIMIT);
        Some(match tag {
            Tag::Append => Self::Append { number: word()?, body: parse_body(content)? },
            Tag::Confirm => Self::Confirm {
                number: word()?,
                end: Mark(seq(word()?)?, Time::from_nanos(word()?)),
            },
            Tag::Sync => Self::Sync { poll: word()?, ring: RingId(word()?), seq: seq(word()?)? },
            Tag::Poll => Self::Poll { poll: word()? },
            Tag::Progress => Self::Progress {
                poll: word()?,
                end: Mark(seq(word()?)?, Time::from_nanos(word()?)),
            },
            Tag::Frame => Self::Frame {
                first: seq(word()?).filter(|first| *first >= Seq::FIRST)?,
                time: Time::from_nanos(word()?),
                body: parse_body(content)?,
            },
            Tag::Gap => Self::Gap(Gap {
                first: seq(word()?)?,
                last: seq(word()?)?,
                reason: match word()? {
                    UPSTREAM => GapReason::Upstream(Loss::from_words([
                        word()?,
                        word()?,
                        word()?,
                        word()?,
                        word()?,
                    ])),
                    reason => *REASONS.get(reason as usize)?,
                },
            }),
            Tag::Request | Tag::Reply | Tag::Refusal | Tag::Taken => return None,
        })
    }
}

pub(super) fn put_body(out: &mut Vec<u8>, body: Body<'_>) {
    out.extend_from_slice(&body.shape.to_word().to_le_bytes());
    out.extend_from_slice(&u64::from(body.crc).to_le_bytes());
    out.extend_from_slice(body.bytes);
}

pub(super) fn parse_body(content: &[u8]) -> Option<Body<'_>> {
    let (sizes, bytes) = content.split_at_checked(16)?;
    let (shape, crc) = (Shape::from_word(LE::read_u64(sizes))?, crc32fast::hash(bytes));
    let intact = shape.body_bytes() as usize == bytes.len()
        && shape.trailer_bytes() == 0
        && LE::read_u64(&sizes[8..]) == u64::from(crc);
    intact.then_some(Body { bytes, shape, crc })
}
