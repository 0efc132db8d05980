//! `/metrics`: the reports that this caller may see, as samples for Prometheus.
//!
//! All is gathered when it is asked for, so metrics cost nothing between scrapes. A channel whose
//! figures cannot be had keeps no other's from being shown.

mod names;
mod sheet;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use tokio::sync::Semaphore;

use super::places::Places;
use super::query::NoQuery;
use super::reply::Reply;
use crate::error::{ErrorKind, Result};
use crate::message::{Seq, Time};
use crate::ring::{ClientInfo, RingSummary};
use crate::server::hosted::Hosted;
use crate::server::session::Session;
use crate::server::subscribers::Standing;
use crate::server::{blocking, joins, subscribers};
use crate::wire::{ChannelStatus, JoinInfo, JoinState, SubscriberInfo};
use names::*;
use sheet::{Labels, Sheet};

/// Of each channel's readers, only so many have series: those that lag most.
const MAX_READER_SERIES: usize = 100;
/// Further scrapes wait, so that they leave threads and turns at counting for other work.
static SCRAPES: Semaphore = Semaphore::const_new(2);

/// What the caller may see of one channel.
#[derive(Debug)]
struct Sighting {
    status: ChannelStatus,
    channel: Result<Arc<Hosted>>,
    clients: Result<Vec<ClientInfo>>,
    subscribers: Result<Vec<SubscriberInfo>>,
    standings: Result<Vec<Standing>>,
}

pub(super) async fn answer(session: Session, _: NoQuery) -> Reply {
    let _turn = SCRAPES.acquire().await;
    let mut sightings = Vec::new();
    for status in session.channels().await? {
        sightings.push(Sighting {
            channel: session.realm.channel(&status.channel),
            clients: if_allowed(session.clients(status.channel.clone()).await),
            subscribers: if_allowed(subscribers::list(&session, &status.channel).await),
            standings: if_allowed(subscribers::standings(&session, &status.channel).await),
            status,
        });
    }
    let joins = joins::list(&session).await?;
    let printed = blocking(move || {
        let (mut sheet, server, none) = (Sheet::default(), &session.realm.info, Labels::default());
        sheet.set(BUILD, &none.and("version", &server.version), 1.0);
        sheet.set(STARTED, &none, seconds(server.started));
        sightings.into_iter().for_each(|sighting| add_channel(&mut sheet, sighting));
        joins.iter().for_each(|join| add_join(&mut sheet, join));
        Ok(sheet.print())
    });
    let headers = [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
    Ok((headers, printed.await?).into_response())
}

fn if_allowed<T>(listed: Result<Vec<T>>) -> Result<Vec<T>> {
    listed.or_else(|error| match error.kind() {
        ErrorKind::Denied => Ok(Vec::new()),
        _ => Err(error),
    })
}

fn add_channel(sheet: &mut Sheet, sighting: Sighting) {
    let Sighting { status, channel, clients, subscribers, standings } = sighting;
    let labels = &Labels::default().and("channel", &status.channel);
    sheet.count(HEALTHY, labels, status.healthy);
    sheet.count(PUBLISHERS, labels, status.publishers);
    sheet.count(READERS, labels, status.readers);
    status.ring.iter().for_each(|ring| add_extent(sheet, labels, ring));
    subscribers.iter().flatten().for_each(|subscriber| add_subscriber(sheet, labels, subscriber));
    let added = channel.and_then(|channel| {
        add_counters(sheet, labels, &channel)?;
        let mut places = Places::new(&channel)?;
        add_readers(sheet, labels, &mut places, clients?);
        for Standing { subscriber, seq, .. } in standings? {
            if let Some(place) = places.after(seq) {
                let labels = labels.and("subscriber", subscriber);
                sheet.set(SUBSCRIBER_HEADROOM, &labels, place.headroom);
            }
        }
        Ok(())
    });
    sheet.count(COMPLETE, labels, status.ring.is_some() && subscribers.is_ok() && added.is_ok());
}

fn add_extent(sheet: &mut Sheet, labels: &Labels, ring: &RingSummary) {
    sheet.count(HELD, labels, ring.messages);
    sheet.count(SIZE, labels, ring.size);
    sheet.count(USED, labels, ring.used);
    sheet.count(FENCED, labels, ring.fenced);
    let span = ring.newest_time.zip(ring.oldest_time).map(|(newest, oldest)| newest - oldest);
    sheet.set(SPAN, labels, span.unwrap_or_default().as_secs_f64());
    ring.newest_time.into_iter().for_each(|time| sheet.set(NEWEST, labels, seconds(time)));
}

fn add_counters(sheet: &mut Sheet, labels: &Labels, channel: &Hosted) -> Result<()> {
    // This also makes sure that the roster may be touched.
    let ring = channel.ring()?;
    sheet.count(MESSAGES, labels, ring.leaps().count(Seq::FIRST..ring.next_seq()?));
    sheet.count(WRITTEN, labels, channel.written_bytes()?);
    sheet.count(SYNCS, labels, channel.syncs()?);
    let lost = channel.roster.lost_total().saturating_add(channel.guests.lost_total());
    sheet.count(LOST, labels, lost);
    for (reason, count) in channel.roster.gaps() {
        sheet.count(GAPS, &labels.and("reason", reason), count);
    }
    Ok(())
}

/// No label changes when a reader restarts. Of readers that look alike, the one that lags most counts.
fn add_readers(
    sheet: &mut Sheet,
    labels: &Labels,
    places: &mut Places,
    mut clients: Vec<ClientInfo>,
) {
    clients.sort_by_key(|client| Reverse(client.lag));
    let mut seen = BTreeSet::new();
    let readers = clients.iter().filter_map(|client| {
        let host = client.address.map_or("local".to_owned(), |address| address.ip().to_string());
        let labels = labels.and("program", &client.program).and("host", host);
        Some((labels.and("selection", &client.selection), client.lag?, client.seq))
    });
    let worst = readers.filter(|(labels, ..)| seen.insert(labels.clone()));
    for (labels, lag, seq) in worst.take(MAX_READER_SERIES) {
        sheet.count(READER_LAG, &labels, lag);
        if let Some(place) = places.after(seq) {
            sheet.set(READER_HEADROOM, &labels, place.headroom);
        }
    }
}

fn add_subscriber(sheet: &mut Sheet, labels: &Labels, info: &SubscriberInfo) {
    let labels = &labels.and("subscriber", &info.name);
    // Dead letters can be put back, so their counts are no counters.
    for (state, count) in [
        ("backlog", info.backlog),
        ("delayed", info.delayed),
        ("in-flight", info.in_flight),
        ("failed", info.failed),
        ("expired", info.expired),
    ] {
        sheet.count(SUBSCRIBER_MESSAGES, &labels.and("state", state), count);
    }
    sheet.count(SUBSCRIBER_DONE, labels, info.done);
    sheet.count(SUBSCRIBER_LOST, labels, info.lost);
    sheet.count(SUBSCRIBER_WORKERS, labels, info.workers);
    sheet.set(SUBSCRIBER_AGE, labels, info.oldest_age_ms.unwrap_or(0) as f64 / 1e3);
}

fn add_join(sheet: &mut Sheet, join: &JoinInfo) {
    use JoinState::*;

    let ends = Labels::default().and("source", &join.source).and("destination", &join.destination);
    let labels = &ends.and("run_by", join.run_by.as_deref().unwrap_or("local"));
    for state in [Connecting, Running, Retrying, Paused, Silent] {
        sheet.count(JOIN_STATE, &labels.and("state", state), join.state == state);
    }
    join.lag.into_iter().for_each(|lag| sheet.count(JOIN_LAG, labels, lag));
    sheet.count(JOIN_CARRIED, labels, join.counts.carried);
    sheet.count(JOIN_DUPLICATES, labels, join.counts.duplicates);
    sheet.count(JOIN_LOST, labels, join.counts.lost);
}

fn seconds(time: Time) -> f64 {
    (time - Time::default()).as_secs_f64()
}
