//! Sums up the streams that a ring holds, from its census.

use std::sync::Arc;

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::error::{Result, error};
use crate::message::Selection;
use crate::server::census::{Held, Listing};
use crate::server::hosted::Hosted;
use crate::server::span::Mark;
use crate::server::{Realm, blocking};
use crate::wire::Page;

/// How many exist at once. Others wait, since after a restart all clients ask together.
static SURVEYS: Semaphore = Semaphore::const_new(4);
/// A list is one frame, and this many streams make it about 35 MB.
const MAX_LISTED: usize = 100_000;

/// The streams that one client may read.
#[derive(Debug, Default)]
pub struct Survey {
    pub streams: u64,
    pub earliest: Option<Mark>,
    pub latest: Option<Mark>,
    /// Those that it has asked for, in the order of their names.
    pub listed: Vec<Held>,
    _turn: Option<SemaphorePermit<'static>>,
}

pub async fn take(
    realm: &Arc<Realm>,
    channel: &Arc<Hosted>,
    readable: Selection,
    wanted: Option<Selection>,
) -> Result<Survey> {
    let survey = Survey { _turn: SURVEYS.acquire().await.ok(), ..Survey::default() };
    let mut listing = Listing::new(realm.clone(), channel.clone(), readable);
    let mut state = Box::new((survey, wanted));
    loop {
        let Page { items, last } = listing.next_page().await?;
        state = blocking(move || {
            let (survey, wanted) = &mut *state;
            items.into_iter().try_for_each(|held| survey.add(held, wanted.as_ref()))?;
            Ok(state)
        })
        .await?;
        if last {
            return Ok(state.0);
        }
    }
}

impl Survey {
    fn add(&mut self, held: Held, wanted: Option<&Selection>) -> Result<()> {
        let summary = &held.summary;
        let oldest = Mark { seq: summary.oldest_seq, time: summary.oldest_time, span: held.oldest };
        let newest = Mark { seq: summary.newest_seq, time: summary.newest_time, span: held.newest };
        self.streams += 1;
        self.earliest = self.earliest.into_iter().chain([oldest]).min_by_key(|mark| mark.seq);
        self.latest = self.latest.into_iter().chain([newest]).max_by_key(|mark| mark.seq);
        if wanted.is_some_and(|wanted| wanted.selects_type(&summary.type_name)) {
            if self.listed.len() == MAX_LISTED {
                return Err(error!(
                    LimitReached,
                    "a list has at most {MAX_LISTED} streams: give a narrower pattern"
                ));
            }
            self.listed.push(held);
        }
        Ok(())
    }
}
