//! What the tests share: publishing, reading, and a ledger of all that was ever confirmed.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;

use crate::Result;
use crate::message::{Batch, Bookmark, Gap, RingId, Selection, Seq, Start, Time, Unpacker};
use crate::ring::layout::LINE;
use crate::ring::stored::{FRAME_HEADER_BYTES, span};
use crate::ring::{Appender, Blocked, Follower, Header, Memory, Position, Ring, Step};

/// The header of a ring that may be far smaller than any real one.
pub fn header(capacity: u64, seed: u64) -> Header {
    Header::new(RingId(7), Rng::with_seed(seed).u64(..), capacity)
}

/// Runs a property on each seed, and names the one that fails.
pub fn for_seeds(count: u64, property: impl Fn(&mut Rng) + std::panic::RefUnwindSafe) {
    for seed in 0..count {
        let outcome = std::panic::catch_unwind(|| property(&mut Rng::with_seed(seed)));
        assert!(outcome.is_ok(), "the property fails with seed {seed}");
    }
}

/// A message's type and payload.
pub type Content = (String, Vec<u8>);

/// One message that fills a frame of this many lines with one byte.
pub fn filling(lines: u64, byte: u8) -> Vec<Content> {
    let mut empty = Batch::new();
    empty.push("t", &[]).unwrap();
    let length = (lines * LINE - FRAME_HEADER_BYTES) as usize - empty.bytes();
    vec![("t".to_owned(), vec![byte; length])]
}

/// Up to four messages of mixed types and sizes. Some are all zeros, like a ring's unused bytes.
pub fn random_batch(rng: &mut Rng) -> Vec<Content> {
    let message = |rng: &mut Rng| {
        let longest = rng.choice([0, 20, 20, 200]).unwrap();
        let mut payload = vec![0; rng.usize(..=longest)];
        if rng.bool() {
            rng.fill(&mut payload);
        }
        (rng.choice(["pick.a", "pick.b", "wave", "é"]).unwrap().to_owned(), payload)
    };
    (0..rng.usize(1..=4)).map(|_| message(rng)).collect()
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored {
    pub seq: Seq,
    pub time: Time,
    pub content: Content,
}

/// A confirmed append.
#[derive(Clone, Debug)]
pub struct Receipt {
    pub bookmark: Bookmark,
    pub messages: Vec<Stored>,
    pub bytes: u64,
}

pub fn append<M: Memory>(
    appender: &mut Appender,
    ring: &Ring<M>,
    contents: Vec<Content>,
    nanos: u64,
) -> std::result::Result<Receipt, Blocked> {
    let mut batch = Batch::new();
    for (type_name, payload) in &contents {
        batch.push(type_name, payload).unwrap();
    }
    let bookmark = appender.append(ring, batch.body(), Time::from_nanos(nanos))?;
    let numbers = (bookmark.seq.get() + 1 - contents.len() as u64..).map(Seq::new);
    let stored = |(content, seq)| Stored { seq, time: bookmark.guard, content };
    let messages = contents.into_iter().zip(numbers).map(stored).collect();
    Ok(Receipt { bookmark, messages, bytes: span(batch.body().shape) })
}

/// An appender with a handle of its own.
pub struct Writer<M> {
    pub ring: Ring<M>,
    pub appender: Appender,
}

impl<M: Memory> Writer<M> {
    pub fn new(ring: Ring<M>) -> Self {
        Self { appender: Appender::attach(&ring).unwrap(), ring }
    }

    pub fn try_send(&mut self, contents: Vec<Content>) -> std::result::Result<Receipt, Blocked> {
        append(&mut self.appender, &self.ring, contents, 1)
    }

    pub fn send(&mut self, contents: Vec<Content>) -> Receipt {
        self.try_send(contents).unwrap()
    }
}

/// Where the next claim will begin.
pub fn end<M: Memory>(ring: &Ring<M>) -> Position {
    ring.last_claim().unwrap().note.end
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Seen {
    Message(Stored),
    Gap(Gap),
}

pub fn messages(seen: &[Seen]) -> Vec<&Stored> {
    seen.iter()
        .filter_map(|seen| if let Seen::Message(it) = seen { Some(it) } else { None })
        .collect()
}

pub fn gaps(seen: &[Seen]) -> Vec<Gap> {
    seen.iter().filter_map(|seen| if let Seen::Gap(it) = seen { Some(*it) } else { None }).collect()
}

/// A reader, less the waiting.
pub struct Reading {
    follower: Follower,
    unpacker: Unpacker,
}

impl Reading {
    pub fn selecting<M: Memory>(
        ring: &Ring<M>,
        start: Start,
        selection: Selection,
    ) -> Result<Self> {
        let (follower, bookmark) = ring.seek(start, &selection)?;
        Ok(Self { follower, unpacker: Unpacker::new(selection, bookmark) })
    }

    pub fn new<M: Memory>(ring: &Ring<M>, start: Start) -> Self {
        Self::selecting(ring, start, Selection::all()).unwrap()
    }

    pub fn bookmark(&self) -> Bookmark {
        self.unpacker.bookmark()
    }

    /// The next event, unless it has caught up.
    pub fn next<M: Memory>(&mut self, ring: &Ring<M>) -> Result<Option<Seen>> {
        loop {
            if self.unpacker.advance() {
                let message = self.unpacker.message();
                let content = (message.type_name().to_owned(), message.payload().to_vec());
                let (seq, time) = (message.seq(), message.time());
                return Ok(Some(Seen::Message(Stored { seq, time, content })));
            }
            if let Some(gap) = self.unpacker.take_unreadable() {
                return Ok(Some(Seen::Gap(gap)));
            }
            match self.follower.step(ring, self.unpacker.frame_mut())? {
                Step::Frame => self.unpacker.open(),
                Step::Gap(gap) => {
                    self.unpacker.pass_gap(gap);
                    return Ok(Some(Seen::Gap(gap)));
                }
                Step::CaughtUp => return Ok(None),
            }
        }
    }

    pub fn try_drain<M: Memory>(&mut self, ring: &Ring<M>) -> Result<Vec<Seen>> {
        std::iter::from_fn(|| self.next(ring).transpose()).collect()
    }

    pub fn drain<M: Memory>(&mut self, ring: &Ring<M>) -> Vec<Seen> {
        self.try_drain(ring).unwrap()
    }
}

/// Everything from the first number on.
pub fn history<M: Memory>(ring: &Ring<M>) -> Vec<Seen> {
    Reading::new(ring, Start::At(Seq::FIRST)).drain(ring)
}

/// Every message that was ever given a number.
#[derive(Debug, Default)]
pub struct Ledger {
    pub messages: BTreeMap<Seq, Stored>,
    /// Where their frames lie, for those sent through the ledger.
    pub places: BTreeMap<Seq, Range<Position>>,
}

impl Ledger {
    pub fn record(&mut self, receipt: &Receipt) {
        for message in &receipt.messages {
            let earlier = self.messages.insert(message.seq, message.clone());
            assert_eq!(earlier, None, "a number was given twice");
        }
    }

    /// Appends, while nobody else does.
    pub fn send_at<M: Memory>(
        &mut self,
        writer: &mut Writer<M>,
        contents: Vec<Content>,
        nanos: u64,
    ) -> Receipt {
        let receipt = append(&mut writer.appender, &writer.ring, contents, nanos).unwrap();
        let end = end(&writer.ring);
        let place = Position(end.0 - receipt.bytes)..end;
        self.places.extend(receipt.messages.iter().map(|message| (message.seq, place.clone())));
        self.record(&receipt);
        receipt
    }

    pub fn send<M: Memory>(&mut self, writer: &mut Writer<M>, contents: Vec<Content>) -> Receipt {
        self.send_at(writer, contents, 1)
    }

    /// Appends random batches over this many bytes, and checks that a reader gets each at once.
    pub fn fill<M: Memory>(&mut self, writer: &mut Writer<M>, bytes: u64, rng: &mut Rng) {
        let until = end(&writer.ring) + bytes;
        let mut reading = None;
        while end(&writer.ring) < until {
            let receipt = self.send(writer, random_batch(rng));
            let start = Start::At(receipt.messages[0].seq);
            let reading = reading.get_or_insert_with(|| Reading::new(&writer.ring, start));
            let sent: Vec<_> = receipt.messages.into_iter().map(Seen::Message).collect();
            assert_eq!(reading.drain(&writer.ring), sent);
        }
    }

    /// Checks that each number from `first` on comes once and in order, as the message that was
    /// sent or in a gap, and that time never decreases. Returns the number after the last.
    pub fn check(&self, first: Seq, seen: &[Seen]) -> Seq {
        assert!(messages(seen).is_sorted_by_key(|message| message.time));
        seen.iter().fold(first, |expected, seen| match seen {
            Seen::Message(message) => {
                assert_eq!(Some(message), self.messages.get(&expected));
                expected + 1
            }
            Seen::Gap(gap) => {
                assert!(gap.first == expected && gap.last >= expected, "{gap} at {expected}");
                gap.last + 1
            }
        })
    }

    /// Reads and checks the whole of a ring that is at rest.
    pub fn audit<M: Memory>(&self, ring: &Ring<M>) -> Vec<Seen> {
        let seen = history(ring);
        assert_eq!(self.check(Seq::FIRST, &seen), ring.next_seq().unwrap());
        seen
    }

    /// The messages whose frames begin at or above `floor`.
    pub fn held(&self, floor: Position) -> Vec<&Stored> {
        let places = self.places.iter().filter(|(_, place)| place.start >= floor);
        places.map(|(seq, _)| &self.messages[seq]).collect()
    }
}
