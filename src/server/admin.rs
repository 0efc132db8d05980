//! Answers the requests that change channels, any of which may take long.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tokio::sync::Semaphore;

use super::access::Right;
use super::link::Link;
use super::session::Session;
use super::{Realm, blocking};
use crate::error::Result;
use crate::wire::Page;

/// How many changes are made at once. Others wait, so threads are left for all other work.
pub(super) const MAX_CHANGES: usize = 4;
/// The same for those that involve another server, which may keep each waiting for many seconds.
pub(super) const MAX_FAR_CHANGES: usize = 16;
/// Half of the shortest silence that a client may ask to put up with.
const KEEP_ALIVE: Duration = Duration::from_millis(100);

pub(super) async fn change<T: Serialize + Send + 'static>(
    session: Session,
    link: &mut Link,
    name: String,
    work: impl FnOnce(&Realm, &str) -> Result<T> + Send + 'static,
) -> Result<()> {
    session.rights.require(Right::Admin, &name)?;
    let turns = session.realm.changes.clone();
    carry_through(session.realm, turns, link, move |realm| work(realm, &name)).await
}

/// Once a change has begun, it is carried through whether or not the client stays.
pub(super) async fn carry_through<T: Serialize + Send + 'static>(
    realm: Arc<Realm>,
    turns: Arc<Semaphore>,
    link: &mut Link,
    work: impl FnOnce(&Realm) -> Result<T> + Send + 'static,
) -> Result<()> {
    let changed = async {
        let permit = turns.acquire_owned().await;
        blocking(move || {
            let _permit = permit;
            Ok(vec![work(&realm)?])
        })
        .await
    };
    reply_when_done(link, changed).await
}

pub(super) async fn reply_when_done<T: Serialize>(
    link: &mut Link,
    work: impl Future<Output = Result<Vec<T>>>,
) -> Result<()> {
    let mut work = std::pin::pin!(work);
    loop {
        match tokio::time::timeout(KEEP_ALIVE, &mut work).await {
            Ok(items) => return link.reply_in_pages(items?).await,
            Err(_) => link.reply(&Page::<()> { items: Vec::new(), last: false }).await?,
        }
    }
}
