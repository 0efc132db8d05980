//! One round of a channel's subscribers: all that has come up since the last, in one transaction.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::scout::Scout;
use super::store::Tables;
use super::subscriber::{Record, Subscriber};
use crate::error::{Result, error};
use crate::message::{
    Epoch, RingId, Selection, SelectionPart, Seq, Start, Time, check_subscriber_name,
};
use crate::ring::{WhenFull, random};
use crate::server::hosted::Hosted;
use crate::wire::SubscriberOptions;

const MAX_SUBSCRIBERS: usize = 10_000;

/// What is stored of the channel as a whole.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChannelRecord {
    pub ring: RingId,
    /// The last message that the scout has read, and the epoch of that number.
    pub scouted: Seq,
    pub epoch: Epoch,
    /// When this was stored, by the system clock.
    pub stored_at: Time,
    /// How many dead letters were made, and how many of those have left the outbox.
    pub letters: u64,
    pub letters_published: u64,
}

/// What every step of a round works with.
pub struct Books<'a, 't> {
    pub tables: Tables<'t>,
    pub channel: &'a Arc<Hosted>,
    pub record: &'a mut ChannelRecord,
    pub ring: RingId,
    pub scouted: Seq,
    pub now: Time,
}

/// What a job may use.
pub struct Round<'a, 't> {
    pub books: Books<'a, 't>,
    /// In the order of their names.
    pub subscribers: &'a mut Vec<Subscriber>,
    pub scout: &'a mut Scout,
    /// Something has changed that no subscriber's flag shows.
    pub is_changed: bool,
}

impl<'a, 't> Round<'a, 't> {
    /// The subscriber of this name, which must have this id if one is given.
    pub fn find(
        &mut self,
        name: &str,
        id: Option<u64>,
    ) -> Result<(&mut Subscriber, &mut Books<'a, 't>)> {
        match self.index(name) {
            Ok(index) if id.is_none_or(|id| id == self.subscribers[index].id) => {
                Ok((&mut self.subscribers[index], &mut self.books))
            }
            _ => Err(no_subscriber(&self.books.channel.name, name, id)),
        }
    }

    pub fn each(
        &mut self,
        mut step: impl FnMut(&mut Subscriber, &mut Books<'a, 't>) -> Result<()>,
    ) -> Result<()> {
        self.subscribers.iter_mut().try_for_each(|subscriber| step(subscriber, &mut self.books))
    }

    pub fn add(
        &mut self,
        name: &str,
        options: &SubscriberOptions,
        selection: Selection,
    ) -> Result<()> {
        check_subscriber_name(name)?;
        let Err(index) = self.index(name) else {
            return Err(error!(AlreadyExists, "subscriber {name:?} exists already"));
        };
        if self.subscribers.len() == MAX_SUBSCRIBERS {
            return Err(error!(
                LimitReached,
                "the channel has {MAX_SUBSCRIBERS} subscribers, which is the limit"
            ));
        }
        let mut record = Record::new(name);
        record.configure(options)?;
        let ring = self.books.channel.live_ring()?;
        if ring.header.when_full == WhenFull::Wait {
            // The end of the round lets go of what it does not need.
            ring.hold(Some((ring.floor(), name)));
        }
        record.before_start = ring.seek(options.start.unwrap_or(Start::Now), &selection)?.1.seq;
        record.cursor = record.before_start;
        let mut subscriber = Subscriber::new(random()?.max(1), record, selection);
        // Messages that name it may lie anywhere before its start, so the scout must be there.
        while !self.scout.run(&mut self.books, self.subscribers)? {}
        subscriber.review(&mut self.books, Start::Oldest)?;
        self.subscribers.insert(index, subscriber);
        self.scout.forget_types();
        Ok(())
    }

    pub fn change(
        &mut self,
        name: &str,
        options: &SubscriberOptions,
        selection: Selection,
        keep: &[SelectionPart],
    ) -> Result<()> {
        if options.start.is_some() {
            return Err(error!(
                InvalidInput,
                "a subscriber's start cannot be changed; remove it and add it again"
            ));
        }
        let (subscriber, books) = self.find(name, None)?;
        let selected = subscriber.record.selection.clone();
        let restore = |new: Selection, part: &_| new.with_part_of(&subscriber.selection, *part);
        let selection = keep.iter().fold(selection, restore);
        let source = options.selection.as_ref().map(|_| (&selection).into());
        subscriber.record.configure(&SubscriberOptions { selection: source, ..options.clone() })?;
        subscriber.is_changed = true;
        if subscriber.record.selection != selected {
            (subscriber.selection, subscriber.tap, subscriber.has_news) = (selection, None, true);
            if let Some(start) = subscriber.waiting_after(books.scouted, Seq::default()) {
                subscriber.review(books, start)?;
            }
            self.scout.forget_types();
        }
        Ok(())
    }

    pub fn remove(&mut self, name: &str) -> Result<()> {
        let index =
            self.index(name).map_err(|_| no_subscriber(&self.books.channel.name, name, None))?;
        self.books.tables.remove(self.subscribers.remove(index).id)?;
        self.scout.forget_types();
        self.is_changed = true;
        Ok(())
    }

    fn index(&self, name: &str) -> std::result::Result<usize, usize> {
        self.subscribers.binary_search_by(|subscriber| subscriber.record.name.as_str().cmp(name))
    }
}

impl Subscriber {
    /// Does for what the scout has passed what it would have done with this subscriber there.
    fn review(&mut self, books: &mut Books<'_, '_>, start: Start) -> Result<()> {
        self.look_ahead(books, start, |this, books, message| {
            let (window, is_early) =
                (message.delivery().window(message.time()), message.seq() <= this.record.cursor);
            if is_early && message.delivery().names(&this.record.name)
                || !is_early && window.due > message.time()
            {
                this.set_aside(books, message)?;
            } else if !is_early {
                this.expect_expiry(window.expires);
            }
            Ok(true)
        })?;
        self.is_changed = true;
        self.catch_up(books)
    }
}

pub fn no_subscriber(channel: &str, name: &str, id: Option<u64>) -> crate::Error {
    match id {
        Some(_) => error!(NotFound, "subscriber {name:?} has been removed"),
        None => error!(
            NotFound,
            "channel {channel:?} has no subscriber {name:?}; add it with `ringbus subscriber add`"
        ),
    }
}
