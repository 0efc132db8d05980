//! What clients say about named subscribers, and what they are told.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::{Result, error};
use crate::message::{Gap, RingId, Selection, SelectionPart, SelectionSource, Seq, Start, Time};

/// The channel that gets a copy of each message that fails or expires. It is made when needed.
pub const DEAD_LETTER_CHANNEL: &str = "dead-letters";
/// The most messages of one take, and the most that a subscriber has in flight.
pub const MAX_IN_FLIGHT: usize = 1 << 16;
/// The longest lease, and the longest first backoff.
pub const LONGEST_SPAN_MS: u64 = 24 * 3600 * 1000;
/// How much is kept of the reason for a failure.
const MAX_REASON_BYTES: usize = 1024;

/// A subscriber's settings. When it is added, those left out get their defaults; when it is
/// changed, they stay as they are.
///
/// ```
/// use std::time::Duration;
///
/// let options = ringbus::SubscriberOptions::new()
///     .selection(&ringbus::Selection::matching(r"^alarm\.")?)
///     .ack_wait(Duration::from_secs(60))
///     .max_tries(5);
/// # Ok::<(), ringbus::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct SubscriberOptions {
    pub(crate) selection: Option<SelectionSource>,
    pub(crate) start: Option<Start>,
    pub(crate) ack_wait_ms: Option<u64>,
    pub(crate) backoff_ms: Option<u64>,
    pub(crate) max_tries: Option<u32>,
}

impl SubscriberOptions {
    /// With nothing set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Which messages it gets; all by default.
    pub fn selection(self, selection: &Selection) -> Self {
        Self { selection: Some(selection.into()), ..self }
    }

    /// Where it begins; now by default. Earlier messages that name it as a recipient come too.
    /// This cannot be changed.
    pub fn start(self, start: Start) -> Self {
        Self { start: Some(start), ..self }
    }

    /// How long a worker has a message before it is delivered again: up to a day, and 30 seconds
    /// by default.
    pub fn ack_wait(self, lease: Duration) -> Self {
        Self { ack_wait_ms: Some(millis(lease)), ..self }
    }

    /// The pause before the second try: up to a day, and 1 second by default. It doubles with each
    /// further try, until it reaches 15 minutes.
    pub fn backoff(self, pause: Duration) -> Self {
        Self { backoff_ms: Some(millis(pause)), ..self }
    }

    /// How often a message is delivered before it becomes a dead letter; 10 times by default.
    pub fn max_tries(self, tries: u32) -> Self {
        Self { max_tries: Some(tries), ..self }
    }
}

pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u64::MAX)
}

/// A subscriber at one moment.
///
/// Each message that is meant for it is in exactly one of `backlog`, `delayed`, `in_flight`, `done`,
/// `failed`, `expired` and `lost`, except that one which has just expired takes a moment to be counted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SubscriberInfo {
    /// Its name.
    pub name: String,
    /// Its selection, as on the command line; empty if it selects all.
    pub selection: String,
    /// How long a lease lasts.
    pub ack_wait_ms: u64,
    /// The pause before a second try.
    pub backoff_ms: u64,
    /// How often a message is delivered at most.
    pub max_tries: u32,
    /// How many workers are connected.
    pub workers: u64,
    /// Messages that could be taken now.
    pub backlog: u64,
    /// Messages that wait for their time, or for a retry.
    pub delayed: u64,
    /// Messages that are taken and not yet settled.
    pub in_flight: u64,
    /// Messages that are acknowledged.
    pub done: u64,
    /// Dead letters that were rejected or ran out of tries.
    pub failed: u64,
    /// Dead letters whose time to live ran out.
    pub expired: u64,
    /// Messages in gaps. Since their types are gone too, this counts unselected ones as well.
    pub lost: u64,
    /// For how long the oldest message of the backlog, or in flight, has been due.
    pub oldest_age_ms: Option<u64>,
}

/// Where one message stands with one subscriber. It prints as in JSON, such as `in-flight`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum MessageState {
    /// It could be taken now.
    Waiting,
    /// It waits for its time, or for a retry.
    Delayed,
    /// A worker has it.
    InFlight,
    /// It is acknowledged. A message that the subscriber passed over also counts as done once the
    /// ring no longer holds it.
    Done,
    /// It was rejected or ran out of tries, and is a dead letter.
    Failed,
    /// Its time to live ran out.
    Expired,
    /// It is in a gap: it was overwritten, damaged or lost in a power cut before it was taken.
    Overwritten,
    /// It is not selected, is for other recipients, or came before the subscriber's start.
    NotSelected,
    /// It is settled, but so long ago that the outcome is no longer kept.
    Forgotten,
}

/// A message's state, with what is known of an unsettled one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MessageStatus {
    /// Where it stands.
    pub state: MessageState,
    /// How often it has been taken, while it is waiting, delayed or in flight.
    pub tries: Option<u32>,
    /// When a delayed one can be taken.
    pub due: Option<Time>,
}

/// A request about a channel's subscribers. Each is answered in [`Page`](super::Page)s.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "kebab-case")]
pub enum SubscriberRequest {
    /// One `null`, as for the next two.
    Add {
        name: String,
        #[serde(default)]
        options: SubscriberOptions,
    },
    Change {
        name: String,
        options: SubscriberOptions,
        /// The parts of the old selection that stay, if `options` has a new one.
        #[serde(default)]
        keep: Vec<SelectionPart>,
    },
    Remove {
        name: String,
    },
    /// Each [`SubscriberInfo`], in the order of their names.
    List,
    /// One [`MessageStatus`].
    Status {
        name: String,
        seq: Seq,
    },
    /// One count of the dead letters put back: those with these numbers, or else all.
    Requeue {
        name: String,
        seqs: Option<Runs>,
    },
}

/// The reply to [`Request::Work`](super::Request::Work).
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Working {
    pub ring: RingId,
    /// Tells the subscriber from an earlier or later one of the same name.
    pub id: u64,
    pub ack_wait_ms: u64,
}

/// What a worker asks, in a request packet. Each gets one [`Answer`], in order.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "ask", rename_all = "kebab-case")]
pub enum Ask {
    /// Leases what can be taken now. The messages come before the answer, in a `Taken` packet.
    Take {
        most: usize,
    },
    /// The same, but leases nothing, and gives only messages after `after`.
    Browse {
        most: usize,
        after: Seq,
    },
    /// Answers once the last take or browse may have more to give, at the next ask, or in time.
    Await {
        most_ms: u64,
    },
    Settle {
        seqs: Runs,
        verdict: Verdict,
    },
    /// Says only that the last gaps have arrived, as any ask does.
    Leave,
}

impl Ask {
    /// A refusal ends the connection and all its leases, so a worker checks before it asks.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::Take { most: 0 } | Self::Browse { most: 0, .. } => {
                Err(error!(InvalidInput, "cannot take or browse 0 messages"))
            }
            Self::Settle { seqs, .. } if seqs.len() > MAX_IN_FLIGHT as u64 => Err(error!(
                TooLarge,
                "too many messages in one verdict: the limit is {MAX_IN_FLIGHT}"
            )),
            Self::Settle { verdict: Verdict::Extend(millis), .. } => check_lease(*millis),
            _ => Ok(()),
        }
    }
}

pub fn check_lease(millis: u64) -> Result<()> {
    if !(1..=LONGEST_SPAN_MS).contains(&millis) {
        return Err(error!(
            InvalidInput,
            "invalid lease of {millis} ms: it may be from 1 ms to a day"
        ));
    }
    Ok(())
}

/// As much of a reason as is kept.
pub fn cut_reason(reason: &str) -> &str {
    &reason[..reason.floor_char_boundary(MAX_REASON_BYTES)]
}

/// What becomes of messages that a worker has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Ack,
    /// The try failed, for this reason.
    Retry(String),
    /// No try can succeed, for this reason.
    Reject(String),
    /// They were not tried, and the take does not count.
    Release,
    /// Their lease ends this many milliseconds from now.
    Extend(u64),
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<Gap>,
    /// The messages that could not be settled, since they are no longer the worker's.
    #[serde(skip_serializing_if = "Runs::is_empty")]
    pub too_late: Runs,
    /// For a take: how long its leases last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ack_wait_ms: Option<u64>,
}

/// Sequence numbers, as pairs of a first and a count.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Runs(pub Vec<(Seq, u32)>);

impl Runs {
    pub fn push(&mut self, seq: Seq) {
        match self.0.last_mut() {
            Some((first, count)) if *first + u64::from(*count) == seq && *count < u32::MAX => {
                *count += 1
            }
            _ => self.0.push((seq, 1)),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Seq> + '_ {
        self.0.iter().flat_map(|&(first, count)| (0..count).map(move |index| first + index.into()))
    }

    pub fn len(&self) -> u64 {
        self.0.iter().map(|(_, count)| u64::from(*count)).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<Seq> for Runs {
    fn from_iter<I: IntoIterator<Item = Seq>>(seqs: I) -> Self {
        let mut runs = Self::default();
        seqs.into_iter().for_each(|seq| runs.push(seq));
        runs
    }
}
