//! One request's way through the types that pass its selection, in the order of their names.
//!
//! Between pages it keeps only a name, so a client that reads slowly costs no memory.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::OwnedSemaphorePermit;

use super::keeper::{self, Answer};
use super::scan::Scan;
use super::{Held, PAGE_TYPES, SLICE};
use crate::error::Result;
use crate::message::Selection;
use crate::server::hosted::Hosted;
use crate::server::turn::Turn;
use crate::server::{Realm, blocking};
use crate::wire::Page;

#[derive(Debug)]
pub(in crate::server) struct Listing {
    realm: Arc<Realm>,
    channel: Arc<Hosted>,
    selection: Arc<Selection>,
    asked: Instant,
    /// The types before this one have been dealt with.
    from: String,
    needs_scan: bool,
    scan: Option<(Box<Scan>, OwnedSemaphorePermit)>,
}

impl Listing {
    pub fn new(realm: Arc<Realm>, channel: Arc<Hosted>, selection: Selection) -> Self {
        Self {
            realm,
            channel,
            needs_scan: selection.has_filter(),
            selection: selection.into(),
            asked: Instant::now(),
            from: String::new(),
            scan: None,
        }
    }

    /// It returns within a few slices of time, with an empty page if it must.
    pub async fn next_page(&mut self) -> Result<Page<Held>> {
        if self.needs_scan {
            self.scan_page().await
        } else {
            self.list_page(PAGE_TYPES, Held::clone).await
        }
    }

    /// How many types there are.
    pub async fn count(mut self) -> Result<u64> {
        let (channel, mut count, mut last) = (self.channel.clone(), 0, false);
        while !last && !self.needs_scan {
            let page = self.list_page(usize::MAX, |_| ()).await?;
            (count, last) = (count + page.items.len() as u64, page.last);
        }
        if !last {
            let _alone = channel.census.counter.lock().await;
            while !last {
                let page = self.scan_page().await?;
                (count, last) = (count + page.items.len() as u64, page.last);
            }
        }
        Ok(count)
    }

    async fn list_page<T: Send + 'static>(
        &mut self,
        most: usize,
        item: fn(&Held) -> T,
    ) -> Result<Page<T>> {
        let answer = keeper::ask(&self.realm, &self.channel, self.asked).await?;
        let Some(Answer::List(list)) = answer else {
            self.needs_scan = answer.is_some();
            return Ok(Page { items: Vec::new(), last: false });
        };
        let start = list.partition_point(|held| held.summary.type_name < self.from);
        let selection = self.selection.clone();
        let _turn = self.realm.costly_turns.acquire().await;
        let (items, next) = blocking(move || {
            let (mut items, mut turn) = (Vec::new(), Turn::new(SLICE, &selection));
            for held in &list[start..] {
                if items.len() == most || !turn.admits_one() {
                    return Ok((items, Some(held.summary.type_name.clone())));
                }
                if selection.selects_type(&held.summary.type_name) {
                    items.push(item(held));
                }
            }
            Ok((items, None))
        })
        .await?;
        let last = next.is_none();
        self.from = next.unwrap_or_default();
        Ok(Page { items, last })
    }

    async fn scan_page(&mut self) -> Result<Page<Held>> {
        let (mut scan, permit) = match self.scan.take() {
            Some(scan) => scan,
            None => {
                let scan = Scan::new(self.channel.clone(), (*self.selection).clone());
                (Box::new(scan.starting_at(&self.from)), self.realm.permit_census()?)
            }
        };
        let (page, scan) = blocking(move || Ok((scan.next_page()?, scan))).await?;
        self.scan = Some((scan, permit));
        Ok(page)
    }
}
