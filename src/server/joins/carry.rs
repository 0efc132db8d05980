//! Carrying messages from a source to a sink, until one of them fails or the join is stopped.

use std::time::{Duration, Instant};

use super::ends::{Sink, Source};
use super::runner::Join;
use crate::client::Wait;
use crate::error::{Error, ErrorKind, Result, error};
use crate::message::{Bookmark, Epochs, Event, Gap, GapReason, Loss, Message, Origin, Seq};

/// How long it waits for a message before it looks up.
const IDLE_WAIT: Duration = Duration::from_millis(100);
/// How often an idle join makes sure that its destination is still there.
const HEARTBEAT: Duration = Duration::from_secs(2);
/// It looks up after this many messages even if more are there.
const STRETCH: usize = 4096;

pub fn carry(join: &Join) -> Result<()> {
    let (definition, [source, destination]) = (&join.definition, &join.places);
    let at_source = |error: Error| error.about(format_args!("source {}", definition.source));
    let at_destination =
        |error: Error| error.about(format_args!("destination {}", definition.destination));

    let start = definition.start;
    let epochs = source.epochs(definition.id, start.ring).map_err(at_source)?;
    let mut sink = destination.open_sink(definition.id, &epochs).map_err(at_destination)?;
    let progress = sink.progress();
    join.note(progress);
    if definition.is_paused {
        return Ok(());
    }
    // A source that was restored from a copy may have parted from the join's start before that.
    let after = match epochs.shared(definition.start_epoch, start.seq).max(progress.through) {
        seq if seq == start.seq && progress.through < seq => start,
        seq => Bookmark::unguarded(start.ring, seq),
    };
    let explain = |error: Error| match error.kind() {
        kind @ (ErrorKind::ForeignBookmark | ErrorKind::AheadOfRing) => Error::new(
            kind,
            format!("it has been replaced, so remove the join and add it again: {error}"),
        ),
        _ => error,
    };
    let reader = source
        .resume_source(definition.id, &join.selection, after)
        .map_err(|error| at_source(explain(error)))?;
    if source.epochs(definition.id, start.ring).map_err(at_source)? != epochs {
        return Err(at_source(error!(NoServer, "its server has just restarted")));
    }
    join.note_running();

    let mut carrier = Carrier { join, source: reader, epochs, metadata: Vec::new() };
    let (mut wait, mut flushed, mut spoke) = (Duration::ZERO, after.seq, Instant::now());
    while !join.is_stopping() {
        let is_idle =
            carrier.stretch(&mut *sink, wait).map_err(at_source)?.map_err(at_destination)?;
        let through = carrier.source.bookmark().seq;
        let had_news = through > flushed;
        if had_news || spoke.elapsed() >= HEARTBEAT {
            sink.flush(through).map_err(at_destination)?;
            (flushed, spoke) = (through, Instant::now());
        } else {
            sink.settle().map_err(at_destination)?;
        }
        // After news it waits only briefly, so that the confirmation soon shows in its counts.
        wait = match (is_idle, had_news) {
            (false, _) => Duration::ZERO,
            (true, true) => IDLE_WAIT / 20,
            (true, false) => IDLE_WAIT,
        };
        join.note(sink.progress());
    }
    sink.settle().map_err(at_destination)?;
    join.note(sink.progress());
    Ok(())
}

struct Carrier<'a> {
    join: &'a Join,
    source: Box<dyn Source>,
    epochs: Epochs,
    /// Scratch space for a message's metadata with its origin.
    metadata: Vec<u8>,
}

impl Carrier<'_> {
    /// Passes on what is there, having waited this long for the first. Says whether that was all.
    /// The outer error is the source's, and the inner the sink's.
    fn stretch(&mut self, sink: &mut dyn Sink, mut wait: Duration) -> Result<Result<bool>> {
        for _ in 0..STRETCH {
            let passed = match self.source.next(Wait::For(std::mem::take(&mut wait)))? {
                Event::Message(message) => {
                    match onward(message, &self.epochs, self.join.definition.options.hops) {
                        Some(origin) => {
                            origin.stamp(message.metadata, &mut self.metadata);
                            sink.push(Message { metadata: &self.metadata, ..message }, origin)
                        }
                        None => Ok(()),
                    }
                }
                Event::Gap(gap) => sink.lose(self.loss(gap), gap.last),
                Event::Idle => return Ok(Ok(true)),
            };
            if let Err(error) = passed {
                return Ok(Err(error));
            }
        }
        Ok(Ok(false))
    }

    /// A loss further upstream goes on as it is, so that it too arrives once by all ways.
    fn loss(&self, gap: Gap) -> Loss {
        let definition = &self.join.definition;
        tracing::warn!(source = %definition.source, destination = %definition.destination, "the join has missed {gap}");
        match gap.reason {
            GapReason::Upstream(loss) => loss,
            _ => Loss {
                ring: definition.start.ring,
                first: gap.first.max(Seq::FIRST),
                last: gap.last,
                count: gap.count(),
                epoch: self.epochs.at(gap.last),
            },
        }
    }
}

/// The origin that a message has after a join with this limit; `None` if it may cross no more.
#[inline]
fn onward(message: Message<'_>, epochs: &Epochs, hops: Option<u8>) -> Option<Origin> {
    let Bookmark { ring, seq, guard: time } = message.bookmark;
    let first_stored = || Origin { ring, seq, time, hops_left: None, epoch: epochs.at(seq) };
    let origin = message.origin().unwrap_or_else(first_stored);
    let hops_left = match origin.hops_left.into_iter().chain(hops).min() {
        Some(hops) => Some(hops.checked_sub(1)?),
        None => None,
    };
    Some(Origin { hops_left, ..origin })
}
