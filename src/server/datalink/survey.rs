//! Sums up the streams that a ring holds, from its census.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::connections::Mark;
use crate::error::{Result, error};
use crate::message::Selection;
use crate::server::blocking;
use crate::server::census::{self, Census, Held};
use crate::server::hosted::Hosted;

/// How many are taken at once. Others wait, since after a restart all clients ask together.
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
}

/// How many streams pass the selection.
pub async fn count(channel: &Arc<Hosted>, selection: Selection) -> Result<u64> {
    let (channel, _turn) = (channel.clone(), SURVEYS.acquire().await);
    blocking(move || census::count(channel, selection)).await
}

pub async fn take(
    channel: &Arc<Hosted>,
    readable: Selection,
    wanted: Option<Selection>,
) -> Result<Survey> {
    let _turn = SURVEYS.acquire().await;
    let mut state = Box::new((Census::new(channel.clone(), readable), Survey::default(), wanted));
    loop {
        let is_complete;
        (is_complete, state) = blocking(move || {
            let (census, survey, wanted) = &mut *state;
            let page = census.next_page()?;
            page.items.into_iter().try_for_each(|held| survey.add(held, wanted.as_ref()))?;
            Ok((page.last, state))
        })
        .await?;
        if is_complete {
            return Ok(state.1);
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
