//! Answers the requests about joins and mounts, after checking the right to make each.

use super::Joins;
use crate::error::{Result, error};
use crate::server::access::{Right, Rights};
use crate::server::admin::{self, reply_when_done};
use crate::server::blocking;
use crate::server::link::Link;
use crate::server::session::Session;
use crate::wire::{Direction, End, JoinInfo, JoinRequest, MountInfo};

/// No channel has this name, so only a rule for all channels covers it.
const EVERYWHERE: &str = "*";

pub async fn answer(session: Session, link: &mut Link, request: JoinRequest) -> Result<()> {
    let (realm, rights) = (session.realm.clone(), session.rights.clone());
    match request {
        JoinRequest::Add { source, destination, options } => {
            require_admin(&rights, [&source, &destination])?;
            let is_far = is_far([&source, &destination]);
            change(session, link, is_far, move |joins| joins.add(source, destination, *options))
                .await
        }
        JoinRequest::Remove { source, destination } => {
            require_admin(&rights, [&source, &destination])?;
            let is_far = is_far([&source, &destination]);
            change(session, link, is_far, move |joins| joins.remove(&source, &destination)).await
        }
        JoinRequest::Pause { source, destination, paused } => {
            require_admin(&rights, [&source, &destination])?;
            let is_far = is_far([&source, &destination]);
            change(session, link, is_far, move |joins| joins.pause(&source, &destination, paused))
                .await
        }
        JoinRequest::Mount { name, address, credentials } => {
            rights.require(Right::Admin, EVERYWHERE)?;
            change(session, link, true, move |joins| {
                joins.mount(&name, &address, credentials, false)
            })
            .await
        }
        JoinRequest::Unmount { name } => {
            rights.require(Right::Admin, EVERYWHERE)?;
            change(session, link, false, move |joins| joins.unmount(&name)).await
        }
        JoinRequest::Mounts => link.reply_in_pages(list_mounts(&session)?).await,
        JoinRequest::List => reply_when_done(link, list(&session)).await,
        JoinRequest::Report { join, info, is_removed } => {
            let (right, End::Local(channel)) = (match info.direction {
                Direction::Outgoing => (Right::Read, &info.source),
                _ => (Right::Join, &info.destination),
            }) else {
                return Err(error!(Protocol, "the report names no channel here"));
            };
            rights.require(right, channel)?;
            realm.channel(channel)?;
            let direction =
                if right == Right::Read { Direction::Outgoing } else { Direction::Incoming };
            realm.joins.reports.hear(
                join,
                JoinInfo { run_by: Some(session.host()), direction, ..*info },
                is_removed,
            )?;
            link.reply_in_pages(vec![()]).await
        }
    }
}

pub fn list_mounts(session: &Session) -> Result<Vec<MountInfo>> {
    session.rights.require_any(EVERYWHERE)?;
    Ok(session.realm.joins.list_mounts())
}

/// The joins that this client may see.
pub async fn list(session: &Session) -> Result<Vec<JoinInfo>> {
    let (realm, rights) = (session.realm.clone(), session.rights.clone());
    blocking(move || {
        let lag = |channel: &str, through| {
            let ring = realm.channel(channel).and_then(|channel| channel.ring()).ok()?;
            Some(ring.leaps().count(through + 1..ring.next_seq().ok()?))
        };
        Ok(realm.joins.list(lag).into_iter().filter(|info| may_see(&rights, info)).collect())
    })
    .await
}

/// An end that is given by its address makes the server reach out, so that needs all rights.
fn require_admin(rights: &Rights, ends: [&End; 2]) -> Result<()> {
    ends.into_iter().try_for_each(|end| match end {
        End::Local(_) | End::Mounted { .. } => {
            rights.require(Right::Admin, &end.to_string()).map(drop)
        }
        _ => rights.require(Right::Admin, EVERYWHERE).map(drop),
    })
}

/// A join's selection names types, so it is shown to those who may read all types of its ends here.
fn may_see(rights: &Rights, info: &JoinInfo) -> bool {
    let may_read = |name: &str| rights.require(Right::Read, name) == Ok(true);
    let (source, destination) = (info.source.to_string(), info.destination.to_string());
    match info.direction {
        Direction::Outgoing => may_read(&source),
        Direction::Incoming => may_read(&destination),
        Direction::Internal => may_read(&source) && may_read(&destination),
        Direction::Through => may_read(EVERYWHERE),
    }
}

fn is_far(ends: [&End; 2]) -> bool {
    !matches!(ends, [End::Local(_), End::Local(_)])
}

/// Changes that may wait for another server have turns of their own, and so hold up no others.
async fn change(
    session: Session,
    link: &mut Link,
    is_far: bool,
    work: impl FnOnce(&Joins) -> Result<()> + Send + 'static,
) -> Result<()> {
    let turns = if is_far { &session.realm.far_changes } else { &session.realm.changes }.clone();
    admin::carry_through(session.realm, turns, link, |realm| work(&realm.joins)).await
}
