//! What the parties write down, and all that the checker knows of a run.
//!
//! All records go through one pipe, a line with each write. So they have one order, and it agrees
//! with cause and effect: an intent is written before its call, and an answer after it.

use std::io::Write;

use serde::{Deserialize, Serialize};

/// The kernel keeps a write to a pipe whole up to this length.
const PIPE_BUF: usize = 4096;

/// A message's author, and its place among that author's messages.
pub type Id = (u64, u64);

/// A selection: a bit for each of the four kinds of message.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kinds(pub u8);

impl Kinds {
    pub const ALL: Self = Self(0b1111);

    pub fn has(self, kind: u8) -> bool {
        self.0 >> kind & 1 == 1
    }
}

/// One line.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// A party keeps its number when its process is replaced.
    pub party: usize,
    pub channel: usize,
    pub told: Told,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Told {
    /// It is about to send these, with ids from `first` on; as one batch if `is_batch`.
    Sending {
        first: Id,
        offers: Vec<Offer>,
        is_batch: bool,
    },
    /// The `count` messages up to `last` are confirmed, and that one has this number.
    Stored {
        last: Id,
        count: u64,
        seq: u64,
        micros: u64,
    },
    /// The `count` messages up to `last` are not stored.
    Refused {
        last: Id,
        count: u64,
    },
    /// It is about to damage the frame that holds these numbers.
    Damaging(Span),
    /// The message of this number is the last that anyone sends, and all select it.
    Closed(u64),

    /// A reader begins after this number.
    Opened {
        after: u64,
        kinds: Kinds,
    },
    Read(Sighting),
    Missed(Span, Cause),
    /// A reader's bookmark stands after this number.
    Marked(u64),
    /// A reader tried a bookmark that the ring cannot honour.
    Forged {
        forgery: Forgery,
        refused_as: Option<Forgery>,
    },

    /// A worker is about to take.
    Taking,
    Took(Sighting),
    TookGap(Span, Cause),
    /// A worker is about to acknowledge these.
    Acking(Vec<u64>),
    Acked(Vec<u64>),

    /// A call failed in a way that no fault excuses.
    Failed(String),
    /// A resize or a clean stop, which may hold publishers up, is over.
    Resumed,
    /// A ring's file, now replaced by a resize, had this many claims fenced.
    Fenced(u64),
}

/// A message as it is sent.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Offer {
    pub kind: u8,
    pub bytes: u32,
    pub digest: u32,
}

/// A message as it is received.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sighting {
    pub seq: u64,
    /// In nanoseconds, where the protocol is that exact.
    pub time: Option<u64>,
    pub id: Id,
    pub digest: u32,
    /// Its number and time in a join's source.
    pub origin: Option<(u64, u64)>,
}

/// The first and the last of a run of numbers.
pub type Span = (u64, u64);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    Overwritten,
    Damaged,
    PowerCut,
    /// A join lost these numbers of its source.
    Upstream(Span),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Forgery {
    OtherRing,
    Ahead,
}

/// One party's end of the pipe.
pub struct Journal {
    pub party: usize,
    pub channel: usize,
    pub pipe: Box<dyn Write + Send>,
}

impl Journal {
    pub fn write(&mut self, told: Told) {
        let record = Record { party: self.party, channel: self.channel, told };
        let line = serde_json::to_string(&record).unwrap() + "\n";
        assert!(line.len() <= PIPE_BUF, "a record is too long: {line}");
        self.pipe.write_all(line.as_bytes()).unwrap();
    }
}
