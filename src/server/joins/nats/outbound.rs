//! A subject as a join's destination.
//!
//! Many messages are under way at once. Progress moves only with acknowledgements that come in the
//! order of sending, and on opening, with what the stream shows to have been stored in that order.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use async_nats::HeaderMap;

use super::Subject;
use super::chain::{Anchor, Link};
use super::connection::{Inbox, PATIENCE};
use super::envelope::{self, MAX_HEADER_BYTES};
use super::ledger::{Ledger, Receipt};
use super::reconcile::reconcile;
use super::stream::{IfMissing, Stream, read_acknowledgement};
use crate::error::{Result, error};
use crate::message::{Epochs, Loss, Message, Origin, RingId, Seq};
use crate::server::joins::ends::Sink;
use crate::server::subscribers::letters::{self, Cause};
use crate::wire::Progress;

/// The most that is under way, and so the most that one failure can leave to be stored twice.
const WINDOW: usize = 2048;
const WINDOW_BYTES: usize = 8 << 20;
/// Room for the notice of a loss, without which a message could not even be left out.
const MIN_SIZE_LIMIT: usize = 512;
const SAVE_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug)]
struct Sent {
    seq: u64,
    bytes: usize,
    /// For a notice, how many messages it counts.
    lost: Option<u64>,
}

#[derive(Debug)]
pub struct Outbound {
    subject: Subject,
    join: u64,
    stream: Stream,
    ring: RingId,
    size_limit: (usize, &'static str),
    inbox: Inbox,
    ledger: Ledger,
    /// As on disk. `None` until the first message, so that merely checking a join leaves no file.
    saved: Option<(Ledger, Instant)>,
    under_way: VecDeque<Sent>,
    bytes_under_way: usize,
    /// Grows from one, so that a stream that keeps failing collects few strays.
    window: usize,
    /// How far the source has been looked at, which counts once nothing is under way.
    passed: Seq,
    heard: Instant,
}

impl Outbound {
    pub fn open(subject: &Subject, join: u64, source: &Epochs) -> Result<Self> {
        let earlier = Ledger::load(&subject.directory, join)?;
        let stream = subject.stream(IfMissing::Create)?;
        check_stream(&stream, &subject.name)?;
        let mut ledger = earlier.unwrap_or_default();
        match earlier {
            Some(_) if ledger.stream == stream.id() => {
                reconcile(&mut ledger, &stream, join, source)?
            }
            Some(_) => {
                tracing::warn!(
                    stream = stream.name(),
                    "the stream has been made again, and lacks what the join had sent to the old one"
                );
                ledger.receipt = None;
            }
            None => {}
        }
        ledger.follow(source);
        (ledger.stream, ledger.anchor.stream_seq) = (stream.id(), stream.info.state.last_seq);
        let mut outbound = Self {
            subject: subject.clone(),
            join,
            ring: stream.ring(&subject.name),
            size_limit: stream.size_limit(),
            inbox: Inbox::open(&stream.connection)?,
            stream,
            ledger,
            saved: earlier.map(|ledger| (ledger, Instant::now())),
            under_way: VecDeque::new(),
            bytes_under_way: 0,
            window: 1,
            passed: Seq::default(),
            heard: Instant::now(),
        };
        if earlier.is_some() {
            outbound.save()?;
        }
        Ok(outbound)
    }

    fn save(&mut self) -> Result<()> {
        if self.saved.is_none_or(|(saved, _)| saved != self.ledger) {
            self.ledger.save(&self.subject.directory, self.join)?;
            self.saved = Some((self.ledger, Instant::now()));
        }
        Ok(())
    }

    /// Makes room for one more message, and returns its link.
    fn next_link(&mut self, seq: Seq) -> Result<Link> {
        if self.saved.is_none() {
            self.save()?;
        }
        if self.under_way.len() >= self.window || self.bytes_under_way >= WINDOW_BYTES {
            // Room for many at once spares both sides a wake-up for each.
            self.collect(self.under_way.len() * 3 / 4)?;
        }
        let known = self.ledger.anchor;
        let previous = self.under_way.back().map_or(known.seq, |sent| sent.seq);
        let join = self.ledger.epoch.writer(self.join);
        Ok(Link { join, stream: self.ledger.stream, seq: seq.get(), previous, known })
    }

    fn send(
        &mut self,
        type_name: &str,
        headers: HeaderMap,
        payload: &[u8],
        sent: Sent,
    ) -> Result<()> {
        let subject = envelope::subject(&self.subject.name, type_name);
        self.stream.connection.send(
            subject,
            self.inbox.address(sent.seq),
            headers,
            payload.into(),
        )?;
        self.bytes_under_way += sent.bytes;
        self.under_way.push_back(sent);
        Ok(())
    }

    /// Takes the acknowledgements that have come, and waits until at most `most` are missing.
    fn collect(&mut self, most: usize) -> Result<()> {
        while let Some(&Sent { seq, bytes, lost }) = self.under_way.front() {
            let must_wait = self.under_way.len() > most;
            let answer = match self.inbox.receive(if must_wait {
                PATIENCE
            } else {
                Duration::ZERO
            })? {
                Some(answer) => answer,
                None if must_wait => {
                    return Err(self.stream.connection.failure("JetStream acknowledges nothing"));
                }
                None => return Ok(()),
            };
            let stream_seq = read_acknowledgement(&answer)?;
            if Inbox::number(&answer) != Some(seq) {
                return Err(error!(NoServer, "JetStream has not acknowledged message {seq}"));
            }
            if stream_seq <= self.ledger.anchor.stream_seq {
                // It was dropped as the repeat of a stray.
                self.ledger.round += 1;
                return Err(error!(NoServer, "JetStream holds message {seq} out of order"));
            }
            self.ledger.anchor = Anchor { seq, stream_seq };
            let writer = self.ledger.epoch.writer(self.join);
            self.ledger.receipt = Some(Receipt { writer, seq, stream_seq });
            self.ledger.count(seq, lost);
            self.under_way.pop_front();
            self.bytes_under_way -= bytes;
            (self.window, self.heard) = (WINDOW.min(self.window + 1), Instant::now());
        }
        self.ledger.progress.through = self.ledger.progress.through.max(self.passed);
        Ok(())
    }

    fn save_if_due(&mut self) -> Result<()> {
        match self.saved {
            Some((_, at)) if at.elapsed() >= SAVE_INTERVAL => self.save(),
            _ => Ok(()),
        }
    }

    /// Leaves a message out: it becomes a dead letter here, and a gap for the stream's readers.
    fn refuse(&mut self, message: Message<'_>, origin: Origin, why: &str) -> Result<()> {
        let (seq, subject) = (message.seq(), &self.subject);
        if self.ledger.lettered != seq {
            tracing::error!(subject = subject.name, "message {seq} is not carried: {why}");
            letters::post_for_join(
                &subject.directory,
                &subject.name,
                message,
                Cause::TooLarge,
                why,
            )?;
            // All before it is stored first, so that only this one can come again.
            self.collect(0)?;
            self.ledger.lettered = seq;
        }
        self.lose(Loss::of(origin), seq)
    }
}

impl Sink for Outbound {
    fn progress(&self) -> Progress {
        self.ledger.progress
    }

    fn push(&mut self, message: Message<'_>, origin: Origin) -> Result<()> {
        if origin.ring == self.ring {
            return Ok(());
        }
        let link = self.next_link(message.seq())?;
        let headers = envelope::of_message(message, origin, link, self.ledger.round);
        let (header_bytes, (limit, setting)) = (envelope::header_bytes(&headers), self.size_limit);
        let bytes = header_bytes + message.payload.len();
        if header_bytes > MAX_HEADER_BYTES {
            let why = format!(
                "its headers take {header_bytes} bytes, and JetStream allows {MAX_HEADER_BYTES}"
            );
            return self.refuse(message, origin, &why);
        }
        if bytes > limit {
            let why =
                format!("it takes {bytes} bytes with its headers, and {setting} allows {limit}");
            return self.refuse(message, origin, &why);
        }
        self.send(
            message.type_name,
            headers,
            message.payload,
            Sent { seq: link.seq, bytes, lost: None },
        )
    }

    fn lose(&mut self, loss: Loss, through: Seq) -> Result<()> {
        if loss.ring == self.ring {
            return Ok(());
        }
        let link = self.next_link(through)?;
        let sent = Sent { seq: link.seq, bytes: 0, lost: Some(loss.count.unwrap_or(0)) };
        self.send(Loss::TYPE, envelope::of_loss(loss, link, self.ledger.round), &[], sent)
    }

    fn flush(&mut self, through: Seq) -> Result<()> {
        if self.saved.is_none() && through > self.passed {
            self.save()?;
        }
        self.passed = through;
        self.collect(usize::MAX)?;
        if self.under_way.is_empty() && self.heard.elapsed() >= SAVE_INTERVAL {
            // This shows that the stream is there, and keeps the next catching up short.
            self.ledger.anchor.stream_seq = self.stream.state()?.last_seq;
            self.heard = Instant::now();
        }
        self.save_if_due()
    }

    fn settle(&mut self) -> Result<()> {
        self.collect(0)?;
        self.stream.connection.check()?;
        self.save_if_due()
    }
}

impl Drop for Outbound {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.saved.map(|_| self.save()) {
            tracing::warn!("cannot save a join's progress: {error}");
        }
    }
}

fn check_stream(stream: &Stream, subject: &str) -> Result<()> {
    let (name, config, (limit, setting)) =
        (stream.name(), &stream.info.config, stream.size_limit());
    let fault = if !stream.covers(subject) {
        format!("takes only {:?}, and the join needs all of {subject}.>", config.subjects)
    } else if config.no_ack {
        "acknowledges nothing (no_ack)".to_owned()
    } else if limit < MIN_SIZE_LIMIT {
        format!("takes messages of {limit} bytes by {setting}, and the join needs {MIN_SIZE_LIMIT}")
    } else {
        return Ok(());
    };
    Err(error!(InvalidInput, "stream {name} {fault}"))
}
