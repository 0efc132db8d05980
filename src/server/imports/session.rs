//! Serves one join's connection to its destination. Each packet is answered with the join's progress.

use std::sync::Arc;

use regex::RegexSet;

use super::{checkpoint, checkpoint_soon, with_state};
use crate::error::{Result, error};
use crate::message::{Epochs, Seq, Shape};
use crate::server::access::Right;
use crate::server::hosted::Hosted;
use crate::server::link::Link;
use crate::server::producers::Ticket;
use crate::server::session::Session;
use crate::server::{Realm, blocking, intake, publishing};
use crate::wire::{Data, Importing, Packets, Progress, Tag, parse_json, put_json};

struct Entry {
    realm: Arc<Realm>,
    channel: Arc<Hosted>,
    allowed: Option<RegexSet>,
    ticket: Ticket,
    progress: Progress,
}

pub async fn serve(
    mut session: Session,
    link: &mut Link,
    name: &str,
    join: u64,
    source: Epochs,
) -> Result<()> {
    session.rights.require(Right::Join, name)?;
    let (realm, rights, channel) =
        (session.realm.clone(), session.rights.clone(), session.realm.channel(name)?);
    let mut entry = blocking(move || {
        let allowed = rights.types(Right::Join, &channel.name)?;
        // The ticket comes first. It shuts out earlier connections, so the progress is final.
        let (ticket, _) = intake::admit(&channel, source.newest().writer(join), None)?;
        let (progress, is_inherited) =
            with_state(&realm, &channel, |state| state.writers.resume(join, &source))?;
        if is_inherited {
            // Its frames alone would not bring back what it has taken over.
            checkpoint(&channel)?;
        }
        Ok(Box::new(Entry { realm, channel, allowed, ticket, progress }))
    })
    .await?;
    let max_batch_bytes = entry.channel.live_ring()?.header.max_batch_bytes();
    link.packets.set_limit(Shape::MAX_BODY_BYTES as usize);
    link.reply(&Importing { max_batch_bytes, progress: entry.progress }).await?;
    loop {
        tokio::select! {
            biased;
            error = session.until_reload() => return Err(error),
            is_open = link.receive() => if !is_open? { return Ok(()) },
        }
        if link.packets.needs_more() {
            continue;
        }
        let (mut packets, mut out, before) = (
            std::mem::replace(&mut link.packets, Packets::new(0)),
            std::mem::take(&mut link.out),
            entry.progress,
        );
        let taken;
        (taken, entry, link.packets, link.out) =
            blocking(move || Ok((entry.take(&mut packets, &mut out), entry, packets, out))).await?;
        if entry.progress != before {
            checkpoint_soon(&entry.channel);
        }
        taken?;
        link.flush().await?;
    }
}

impl Entry {
    fn take(&mut self, packets: &mut Packets, out: &mut Vec<u8>) -> Result<()> {
        let max_batch_bytes = self.channel.live_ring()?.header.max_batch_bytes();
        while let Some((tag, content)) = packets.take()? {
            let Self { realm, channel, ticket, .. } = &*self;
            let (progress, is_crowded) = with_state(realm, channel, |state| {
                let progress = match tag {
                    Tag::Request => state.pass(channel, ticket, parse_json(content)?),
                    _ => match Data::parse(tag, content)? {
                        Data::Append { number, body } => {
                            publishing::check(body, self.allowed.as_ref(), true)?;
                            state.import(channel, ticket, Seq::new(number), body)
                        }
                        _ => Err(error!(Protocol, "a join may not send {tag:?}")),
                    },
                };
                Ok((progress?, state.is_crowded()))
            })?;
            self.progress = progress;
            if is_crowded {
                checkpoint(&self.channel)?;
            }
            put_json(out, Tag::Reply, &Importing { max_batch_bytes, progress });
        }
        Ok(())
    }
}
