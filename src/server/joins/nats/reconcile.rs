//! Brings an outbound join's ledger into line with what its stream holds.
//!
//! The stream may hold more, since the ledger lags. It may also hold less: by default JetStream
//! acknowledges before it syncs, so a power cut takes its newest messages, and frees their numbers.

use super::cursor::{Content, Cursor, Step};
use super::envelope;
use super::ledger::{Ledger, Receipt};
use super::stream::Stream;
use crate::error::Result;
use crate::message::{Epochs, Seq};

pub fn reconcile(ledger: &mut Ledger, stream: &Stream, join: u64, source: &Epochs) -> Result<()> {
    match ledger.receipt {
        _ if !stream.is_log() => Ok(()),
        Some(receipt) if is_lost(receipt, stream)? => go_back(ledger, stream, join, source),
        _ => catch_up(ledger, stream, join),
    }
}

/// Whether the stream ends before this message, or has another in its place. One that it has
/// discarded is not lost in this sense, since its readers get a gap.
fn is_lost(Receipt { writer, seq, stream_seq }: Receipt, stream: &Stream) -> Result<bool> {
    if stream.info.state.last_seq < stream_seq {
        return Ok(true);
    }
    let mut cursor = Cursor::new(stream, stream_seq.saturating_sub(1), Content::Headers)?;
    let Some(Step::Stored(stored)) = cursor.next_until(stream_seq)? else { return Ok(false) };
    Ok(envelope::link(&stored.message).is_none_or(|link| (link.join, link.seq) != (writer, seq)))
}

/// Returns to the join's last message that the stream still has in order, or else to its start.
fn go_back(ledger: &mut Ledger, stream: &Stream, join: u64, source: &Epochs) -> Result<()> {
    let mut cursor = Cursor::new(stream, 0, Content::Headers)?;
    let (mut end, mut receipt) = (0, None);
    while let Some(step) = cursor.next_until(stream.info.state.last_seq)? {
        if let Step::Stored(stored) = step
            && let Some(link) = envelope::link(&stored.message)
            && let Some((_, last)) = source.ends().find(|(it, _)| it.writer(join) == link.join)
            && link.extend(&mut end)
        {
            end = end.min(last.get());
            receipt = Some(Receipt { writer: link.join, seq: link.seq, stream_seq: stored.seq });
        }
    }
    tracing::warn!(
        stream = stream.name(),
        "the stream has lost messages that it acknowledged; all after message {end} are sent again"
    );
    (ledger.anchor.seq, ledger.receipt) = (end, receipt);
    ledger.progress.through = Seq::new(end);
    ledger.round += 1;
    Ok(())
}

/// Counts what was stored after the ledger was saved. What this misses is merely sent again.
fn catch_up(ledger: &mut Ledger, stream: &Stream, join: u64) -> Result<()> {
    let mut cursor = Cursor::new(stream, ledger.anchor.stream_seq, Content::Headers)?;
    let (writer, mut last_stray) = (ledger.epoch.writer(join), 0);
    while let Some(step) = cursor.next_until(stream.info.state.last_seq)? {
        let Step::Stored(stored) = step else { continue };
        let Some(link) = envelope::link(&stored.message).filter(|link| link.join == writer) else {
            continue;
        };
        let is_new = link.seq > ledger.anchor.seq;
        if !link.extend(&mut ledger.anchor.seq) {
            last_stray = link.seq.max(last_stray);
        } else if is_new {
            let loss = envelope::loss(&stored.message);
            ledger.receipt = Some(Receipt { writer, seq: link.seq, stream_seq: stored.seq });
            ledger.count(link.seq, loss.map(|loss| loss.count.unwrap_or(0)));
        }
    }
    ledger.round += u64::from(last_stray > ledger.anchor.seq);
    Ok(())
}
