//! A subject as a join's source. Its numbers are the stream's own.

use std::collections::VecDeque;
use std::time::Duration;

use super::Subject;
use super::chain::Chains;
use super::cursor::{self, Content, Cursor, Step, Stored};
use super::envelope;
use super::stream::{IfMissing, Stream};
use super::trail::Trail;
use crate::client::Wait;
use crate::error::{Error, ErrorKind, Result, error};
use crate::message::{
    Bookmark, Epoch, Event, Gap, GapReason, Loss, MAX_PAYLOAD_BYTES, Message, Metadata, RingId,
    Selection, Seq, Start, Time, check_type,
};
use crate::server::joins::ends::Source;
use crate::server::subscribers::letters::{self, Cause};

/// After passing over this many messages it says that it is idle, so that the join can look up.
const STRETCH: usize = 4096;
/// The type of a dead letter whose subject makes none.
const UNTYPED: &str = "ringbus.nats";

#[derive(Debug)]
pub struct Inbound {
    subject: Subject,
    selection: Selection,
    stream: Stream,
    ring: RingId,
    cursor: Cursor,
    chains: Chains,
    /// `None` where it is opened only to find a start.
    trail: Option<Trail>,
    start: Bookmark,
    /// The parts of the message that is lent out.
    type_name: String,
    metadata: Metadata,
    stamped: Vec<u8>,
    lent: Option<Box<Stored>>,
}

enum Verdict {
    Selected,
    PassedOver,
    Notice(Loss),
    Unfit(Error),
}

impl Inbound {
    /// Finds the start of a new join.
    pub fn open(subject: &Subject, selection: &Selection, start: Start) -> Result<Self> {
        let is_resuming = matches!(start, Start::After(_));
        let if_missing = if is_resuming { IfMissing::Fail } else { IfMissing::Create };
        let mut inbound = Self::connect(subject, selection, if_missing)?;
        let position = inbound.locate(start)?;
        let guard = cursor::time_of(&inbound.stream, position)?.unwrap_or_default();
        Ok(inbound.starting_after(Seq::new(position), guard))
    }

    /// Goes on from a join's place, if the stream still has what the join has read.
    pub fn resume(
        subject: &Subject,
        join: u64,
        selection: &Selection,
        after: Bookmark,
    ) -> Result<Self> {
        let mut inbound = Self::connect(subject, selection, IfMissing::Fail)?;
        let trail = Trail::load(&subject.directory, join, inbound.ring)?;
        inbound.check_own(after)?;
        inbound.trail.insert(trail).verify(&inbound.stream, after)?;
        Ok(inbound.starting_after(after.seq, after.guard))
    }

    fn connect(subject: &Subject, selection: &Selection, if_missing: IfMissing) -> Result<Self> {
        let stream = subject.stream(if_missing)?;
        if !stream.is_log() {
            return Err(error!(
                Unsupported,
                "stream {} has the retention {:?}, and a join can read only one with \"limits\"",
                stream.name(),
                stream.info.config.retention
            ));
        }
        let ring = stream.ring(&subject.name);
        Ok(Self {
            subject: subject.clone(),
            selection: selection.clone(),
            ring,
            cursor: Cursor::new(&stream, 0, Content::Whole)?,
            stream,
            chains: Chains::starting_after(0),
            trail: None,
            start: Bookmark::unguarded(ring, Seq::default()),
            type_name: String::new(),
            metadata: Metadata::new(),
            stamped: Vec::new(),
            lent: None,
        })
    }

    fn starting_after(mut self, seq: Seq, guard: Time) -> Self {
        (self.cursor.position, self.chains) = (seq.get(), Chains::starting_after(seq.get()));
        Self { start: Bookmark { ring: self.ring, seq, guard }, ..self }
    }

    fn check_own(&self, bookmark: Bookmark) -> Result<()> {
        let name = self.stream.name();
        match bookmark.ring == self.ring {
            true => Ok(()),
            false => Err(error!(
                ForeignBookmark,
                "stream {name} is not the one that the bookmark is from"
            )),
        }
    }

    /// The number after which it is to start.
    fn locate(&mut self, start: Start) -> Result<u64> {
        let (state, name) = (self.stream.info.state, self.stream.name());
        let position = match start {
            Start::After(bookmark) => self.check_own(bookmark).map(|()| bookmark.seq.get())?,
            Start::At(seq) => seq.previous().get(),
            Start::Oldest => state.discarded(),
            Start::Now => state.last_seq,
            Start::Since(time) if state.messages > 0 && time < state.first_ts => 0,
            Start::Since(time) => return cursor::position_at(&self.stream, time),
            Start::Last(count) => return self.before_last(count),
        };
        if position > state.last_seq {
            let last = state.last_seq;
            return Err(error!(AheadOfRing, "stream {name} ends at {last}, before {position}"));
        }
        Ok(position)
    }

    /// Looks back in spans that double, until it has found this many selected messages.
    fn before_last(&mut self, count: u64) -> Result<u64> {
        let state = self.stream.info.state;
        let (mut end, mut span, mut wanted) = (state.last_seq, count, count as usize);
        while wanted > 0 && end > state.discarded() {
            let after = end.saturating_sub(span).max(state.discarded());
            let mut cursor = Cursor::new(&self.stream, after, Content::Headers)?;
            let mut found = VecDeque::new();
            while let Some(step) = cursor.next_until(end)? {
                if let Step::Stored(stored) = step
                    && matches!(self.examine(&stored), Verdict::Selected)
                {
                    found.push_back(stored.seq);
                    found.drain(..found.len().saturating_sub(wanted));
                }
            }
            wanted -= found.len();
            end = if wanted == 0 { found[0] - 1 } else { after };
            span = span.saturating_mul(2);
        }
        Ok(end)
    }

    /// Reads a message's type and metadata into their places.
    fn examine(&mut self, stored: &Stored) -> Verdict {
        let (message, prefix) = (&stored.message, &self.subject.name);
        let type_name = envelope::type_name(prefix, &message.subject);
        if let Some(loss) = envelope::loss(message) {
            // A join that writes to a wider subject may have lost messages of this one.
            let is_wider =
                message.subject.strip_suffix(Loss::TYPE).is_some_and(|it| prefix.starts_with(it));
            return if type_name.is_some() || is_wider {
                Verdict::Notice(loss)
            } else {
                Verdict::PassedOver
            };
        }
        match type_name.filter(|name| self.selection.selects_type(name)) {
            Some(type_name) => self.type_name = type_name,
            None => return Verdict::PassedOver,
        }
        if let Some(fault) = stored.fault {
            self.metadata.clear();
            return Verdict::Unfit(error!(InvalidInput, "{fault}"));
        }
        match envelope::read(message, &mut self.metadata) {
            Ok(_) if !self.selection.selects_properties(self.metadata.properties()) => {
                return Verdict::PassedOver;
            }
            Ok(Some(origin)) => origin.stamp(&self.metadata.0, &mut self.stamped),
            Ok(None) => self.stamped.clone_from(&self.metadata.0),
            Err(why) => return Verdict::Unfit(why),
        }
        envelope::check(&self.type_name, &message.payload)
            .map_or_else(Verdict::Unfit, |()| Verdict::Selected)
    }

    /// Makes a dead letter of as much of a message as a ring can hold.
    fn refuse(&self, stored: &Stored, why: &Error) -> Result<Loss> {
        let (seq, subject, payload) =
            (Seq::new(stored.seq), &self.subject, &*stored.message.payload);
        tracing::error!(stream = self.stream.name(), "message {seq} is a dead letter: {why}");
        let message = Message {
            bookmark: Bookmark { ring: self.ring, seq, guard: stored.time },
            type_name: check_type(&self.type_name).map_or(UNTYPED, |()| &self.type_name),
            metadata: &self.metadata.0,
            payload: if payload.len() > MAX_PAYLOAD_BYTES { &[] } else { payload },
        };
        let cause =
            if why.kind() == ErrorKind::TooLarge { Cause::TooLarge } else { Cause::Malformed };
        letters::post_for_join(&subject.directory, &subject.name, message, cause, why.message())?;
        Ok(Loss {
            ring: self.ring,
            first: seq,
            last: seq,
            count: Some(1),
            epoch: self.trail.as_ref().map_or(Epoch::sole(self.ring), |it| it.epochs().at(seq)),
        })
    }

    fn lend(&mut self, stored: Box<Stored>) -> Message<'_> {
        let stored = self.lent.insert(stored);
        Message {
            bookmark: Bookmark { ring: self.ring, seq: Seq::new(stored.seq), guard: stored.time },
            type_name: &self.type_name,
            metadata: &self.stamped,
            payload: &stored.message.payload,
        }
    }

    fn gap(&self, first: u64, reason: GapReason) -> Event<'static> {
        Event::Gap(Gap { first: Seq::new(first), last: Seq::new(self.cursor.position), reason })
    }
}

impl Source for Inbound {
    fn next(&mut self, wait: Wait) -> Result<Event<'_>> {
        let mut span = match wait {
            Wait::No => Duration::ZERO,
            Wait::For(span) => span,
            Wait::Forever => Duration::MAX,
        };
        for _ in 0..STRETCH {
            let next = self.cursor.position + 1;
            if self.trail.as_ref().is_some_and(|trail| trail.is_in_doubt(next)) {
                self.cursor.position = next;
                self.chains.note_gap(next);
                return Ok(self.gap(next, GapReason::PowerCut));
            }
            let stored = match self.cursor.next(std::mem::take(&mut span))? {
                Step::Stored(stored) => stored,
                Step::Discarded(first) => {
                    self.chains.note_gap(self.cursor.position);
                    return Ok(self.gap(first, GapReason::Overwritten));
                }
                Step::CaughtUp | Step::Waiting => break,
            };
            if let Some(trail) = &mut self.trail {
                trail.note(&self.stream, &stored)?;
            }
            if let Some(link) = envelope::link(&stored.message)
                && !self.chains.admit(&self.stream, link, stored.seq)?
            {
                continue;
            }
            let loss = match self.examine(&stored) {
                Verdict::Selected => return Ok(Event::Message(self.lend(stored))),
                Verdict::PassedOver => continue,
                Verdict::Notice(loss) => loss,
                Verdict::Unfit(why) => self.refuse(&stored, &why)?,
            };
            return Ok(self.gap(stored.seq, GapReason::Upstream(loss)));
        }
        Ok(Event::Idle)
    }

    fn bookmark(&self) -> Bookmark {
        match Seq::new(self.cursor.position) {
            seq if seq == self.start.seq => self.start,
            seq => Bookmark::unguarded(self.ring, seq),
        }
    }
}
