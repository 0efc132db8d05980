//! Answers the requests that manage and inspect subscribers.

use std::collections::HashSet;
use std::sync::Arc;

use super::inquiry::Standing;
use super::round::{Round, no_subscriber};
use super::{call, start};
use crate::error::{Result, error};
use crate::message::Selection;
use crate::server::access::Right;
use crate::server::admin::reply_when_done;
use crate::server::hosted::Hosted;
use crate::server::link::Link;
use crate::server::session::Session;
use crate::server::{blocking, lock};
use crate::wire::{
    DEAD_LETTER_CHANNEL, MAX_IN_FLIGHT, SubscriberInfo, SubscriberOptions, SubscriberRequest,
};

pub async fn answer(
    session: Session,
    link: &mut Link,
    channel: &str,
    request: SubscriberRequest,
) -> Result<()> {
    match request {
        SubscriberRequest::List | SubscriberRequest::Status { .. } => {
            require_reading(&session, channel)?
        }
        _ => drop(session.rights.require(Right::Admin, channel)?),
    }
    let channel = session.realm.channel(channel)?;
    match request {
        SubscriberRequest::Add { name, options } => {
            let selection = compile(&session, &channel, &options).await?;
            start(&session.realm, &channel);
            about(link, &channel, name, move |round, name| round.add(name, &options, selection))
                .await
        }
        SubscriberRequest::Change { name, options, keep } => {
            let selection = compile(&session, &channel, &options).await?;
            about(link, &channel, name, move |round, name| {
                round.change(name, &options, selection, &keep)
            })
            .await
        }
        SubscriberRequest::Remove { name } => {
            if lock(&session.realm.routed).contains(&(channel.name.clone(), name.clone())) {
                return Err(error!(
                    InUse,
                    "subscriber {name:?} belongs to a route; take that out of the configuration and reload first"
                ));
            }
            about(link, &channel, name, |round, name| round.remove(name)).await
        }
        SubscriberRequest::Status { name, seq } => {
            about(link, &channel, name, move |round, name| {
                round.find(name, None).and_then(|(it, books)| it.status(books, seq))
            })
            .await
        }
        SubscriberRequest::Requeue { name, seqs } => {
            if seqs.as_ref().is_some_and(|seqs| seqs.len() > MAX_IN_FLIGHT as u64) {
                return Err(error!(
                    TooLarge,
                    "too many numbers: the limit is {MAX_IN_FLIGHT}; give none to put all back"
                ));
            }
            let wanted: Option<HashSet<_>> = seqs.map(|seqs| seqs.iter().collect());
            let realm = session.realm.clone();
            about(link, &channel, name, move |round, name| {
                let (subscriber, books) = round.find(name, None)?;
                let Ok(letter_box) = realm.channel(DEAD_LETTER_CHANNEL) else { return Ok(0) };
                subscriber.requeue(books, letter_box, |seq| {
                    wanted.as_ref().is_none_or(|wanted| wanted.contains(&seq))
                })
            })
            .await
        }
        SubscriberRequest::List => reply_when_done(link, list(&session, &channel.name)).await,
    }
}

/// Each subscriber of the channel, in the order of their names.
pub async fn list(session: &Session, channel: &str) -> Result<Vec<SubscriberInfo>> {
    require_reading(session, channel)?;
    let channel = session.realm.channel(channel)?;
    let surveys = call(&channel, |round| {
        let subscribers = round.subscribers.iter_mut();
        subscribers.map(|it| it.survey(&mut round.books)).collect::<Result<Vec<_>>>()
    });
    let Some(surveys) = surveys else { return Ok(Vec::new()) };
    let (surveys, _permit) = (surveys.await?, session.realm.permit_census()?);
    blocking(move || surveys.into_iter().map(|survey| survey.complete(&channel)).collect()).await
}

/// Where each stands. Unlike [`list`], this reads no backlog.
pub async fn standings(session: &Session, channel: &str) -> Result<Vec<Standing>> {
    require_reading(session, channel)?;
    let channel = session.realm.channel(channel)?;
    let standings = call(&channel, |round| {
        let subscribers = round.subscribers.iter_mut();
        subscribers.map(|it| it.standing(&mut round.books)).collect::<Result<Vec<_>>>()
    });
    let Some(standings) = standings else { return Ok(Vec::new()) };
    standings.await
}

/// A subscriber shows messages of any type, so a right that is limited by type is not enough.
pub fn require_reading(session: &Session, channel: &str) -> Result<()> {
    match session.rights.require(Right::Read, channel)? {
        true => Ok(()),
        false => Err(error!(Denied, "access denied: subscribers need the right to read all types")),
    }
}

async fn compile(
    session: &Session,
    channel: &Hosted,
    options: &SubscriberOptions,
) -> Result<Selection> {
    session.compile(&channel.name, options.selection.clone().unwrap_or_default()).await
}

/// Runs a job about one subscriber, and replies with its outcome.
async fn about<T: serde::Serialize + Send + 'static>(
    link: &mut Link,
    channel: &Arc<Hosted>,
    name: String,
    work: impl FnOnce(&mut Round<'_, '_>, &str) -> Result<T> + Send + 'static,
) -> Result<()> {
    let unknown = no_subscriber(&channel.name, &name, None);
    let outcome = call(channel, move |round| work(round, &name)).ok_or(unknown)?;
    reply_when_done(link, async { Ok(vec![outcome.await?]) }).await
}
