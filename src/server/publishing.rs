//! Serves a publisher that cannot map the ring.
//!
//! Frames are stored in the order of their arrival. Whatever ends the connection, all that were
//! stored are confirmed before the refusal, and none after it is stored.

use std::sync::Arc;
use std::time::Duration;

use regex::RegexSet;

use super::access::Right;
use super::hosted::Hosted;
use super::link::Link;
use super::producers::Ticket;
use super::session::Session;
use super::{blocking, intake};
use crate::error::{Result, error};
use crate::message::{
    Body, Bookmark, MAX_METADATA_BYTES, MAX_PAYLOAD_BYTES, MAX_PROPERTIES, Origin, Properties,
    Record, RingId, Selection, Seq, Shape, Start, check_type,
};
use crate::ring::Role;
use crate::wire::{Data, Publishing};

const MAX_PACKET_BYTES: usize = Shape::MAX_BODY_BYTES as usize;
/// After this long without a packet, a connection gives back its buffers.
const QUIET: Duration = Duration::from_secs(5);

pub(super) async fn serve(
    mut session: Session,
    link: &mut Link,
    name: &str,
    producer: u64,
    in_doubt_after: Option<Bookmark>,
) -> Result<()> {
    session.rights.require(Right::Publish, name)?;
    let channel = session.realm.channel(name)?;
    let (rights, ours) = (session.rights.clone(), channel.clone());
    let (allowed, ticket, reply) = blocking(move || {
        let allowed = rights.types(Right::Publish, &ours.name)?;
        let (ticket, stored) = intake::admit(&ours, producer, in_doubt_after)?;
        let max_batch_bytes = ours.live_ring()?.header.max_batch_bytes();
        Ok((allowed, ticket, Publishing { end: end_of(&ours)?, max_batch_bytes, stored }))
    })
    .await?;
    let guest = channel.guests.admit(session.describe(Role::Publisher, "", Seq::default()));
    link.packets.set_limit(MAX_PACKET_BYTES);
    link.reply(&reply).await?;

    let mut parcel = intake::Parcel::default();
    loop {
        while let Some((tag, content)) = link.packets.take()? {
            let answer = match Data::parse(tag, content)? {
                Data::Append { number, body } => {
                    check(body, allowed.as_ref(), false)?;
                    let end = store(&channel, &ticket, &mut parcel, number, body).await?;
                    guest.report_seq(end.seq);
                    Data::Confirm { number, end: end.into() }
                }
                Data::Sync { poll, ring, seq } => {
                    Data::Progress { poll, end: sync(&channel, ring, seq).await?.into() }
                }
                Data::Poll { poll } => Data::Progress { poll, end: end_of(&channel)?.into() },
                _ => return Err(error!(Protocol, "a publisher may not send {tag:?}")),
            };
            answer.put(&mut link.out);
        }
        if channel.news.has_listeners() {
            // The readers that these frames have woken go first, since a send takes a while.
            tokio::task::yield_now().await;
        }
        if session.share().must_shrink() {
            parcel = intake::Parcel::default();
        }
        session.share().keep_besides(parcel.held_bytes());
        link.flush().await?;
        let may_shrink = parcel.held_bytes() > 0 && link.packets.pending_bytes() == 0;
        tokio::select! {
            biased;
            error = session.until_reload() => return Err(error),
            is_open = link.receive() => if !is_open? { return Ok(()) },
            () = tokio::time::sleep(QUIET), if may_shrink => {
                parcel = intake::Parcel::default();
                link.shrink();
            }
        }
    }
}

async fn store(
    channel: &Arc<Hosted>,
    ticket: &Ticket,
    parcel: &mut intake::Parcel,
    number: u64,
    body: Body<'_>,
) -> Result<Bookmark> {
    parcel.fill(body, ticket.stamp(number), None);
    intake::store(channel, ticket, parcel).await
}

/// Checks that a body is as many well-formed records as it says, all of types that are allowed.
/// Only those that come through a join may have an origin, and what a server adds to metadata.
pub(super) fn check(body: Body<'_>, allowed: Option<&RegexSet>, is_joined: bool) -> Result<()> {
    let (mut count, mut names) = (0, Vec::new());
    for (type_name, record) in Record::all(body.bytes) {
        if record.type_name.is_some() {
            check_type(type_name)?;
            check_allowed(type_name, allowed)?;
        }
        check_length("payload", record.payload, MAX_PAYLOAD_BYTES)?;
        if !is_joined && !record.metadata.is_empty() {
            check_length("metadata", record.metadata, MAX_METADATA_BYTES)?;
            if Origin::find(record.metadata).is_some() {
                return Err(error!(
                    Protocol,
                    "malformed frame: only a join may give a message an origin"
                ));
            }
            check_properties(Properties(record.metadata), &mut names)?;
        }
        count += 1;
    }
    if count != body.shape.count() {
        return Err(error!(
            Protocol,
            "malformed frame: it has {count} records, and says {}",
            body.shape.count()
        ));
    }
    Ok(())
}

/// `names` are those of the last message that passed. Most have the same, and need no sorting.
fn check_properties<'a>(properties: Properties<'a>, names: &mut Vec<&'a str>) -> Result<()> {
    let found = || properties.iter().map(|(name, _)| name);
    if found().eq(names.iter().copied()) {
        return Ok(());
    }
    names.splice(.., found().take(MAX_PROPERTIES + 1));
    if names.len() > MAX_PROPERTIES {
        return Err(error!(TooLarge, "too many properties: the limit is {MAX_PROPERTIES}"));
    }
    let mut sorted = names.clone();
    sorted.sort_unstable();
    match sorted.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => {
            Err(error!(Protocol, "malformed frame: property {:?} is given twice", pair[0]))
        }
        None => Ok(()),
    }
}

#[inline]
pub(super) fn check_allowed(type_name: &str, allowed: Option<&RegexSet>) -> Result<()> {
    if allowed.is_some_and(|allowed| !allowed.is_match(type_name)) {
        return Err(error!(Denied, "access denied: no right to publish type {type_name:?}"));
    }
    Ok(())
}

fn check_length(part: &str, bytes: &[u8], limit: usize) -> Result<()> {
    match bytes.len() {
        length if length > limit => Err(error!(
            TooLarge,
            "message too large: its {part} is {length} bytes, and the limit is {limit}"
        )),
        _ => Ok(()),
    }
}

/// The place after the newest message.
pub(super) fn end_of(channel: &Hosted) -> Result<Bookmark> {
    Ok(channel.ring()?.seek(Start::Now, &Selection::all())?.1)
}

/// Puts all that is stored on disk, and refuses if a message from `since` on may be gone already.
pub(super) async fn sync(channel: &Arc<Hosted>, ring_id: RingId, since: Seq) -> Result<Bookmark> {
    let (end, ours) = (end_of(channel)?, channel.clone());
    // One thread syncs for all. Those who waited meanwhile are covered by the next sync, together.
    let _turn = channel.syncer.lock().await;
    blocking(move || {
        let ring = ours.live_ring()?;
        if ring.header.id != ring_id || ring.leaps().0.last().is_some_and(|leap| leap.end > since) {
            return Err(error!(
                OutcomeUnknown,
                "the server has lost writes since message {since} was sent, so it may be gone"
            ));
        }
        ring.sync_until(end.seq + 1).map(|()| end)
    })
    .await
}
