//! Answers the requests for messages: one by its number, or a tail.

use std::convert::Infallible;

use axum::body::Body;
use axum::http::header::{CONTENT_TYPE, HeaderName};
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use futures_util::stream;

use super::events::{Events, Extent};
use super::query::{Named, NoQuery, Query, boolean, number, string};
use super::reply::{Refusal, Reply, json_with};
use crate::error::{ErrorKind, Result, error};
use crate::message::{Event, SelectionSource, Seq, Start};
use crate::server::blocking;
use crate::server::session::Session;
use crate::server::tap::Tap;
use crate::text::{self, Formatter};

const STREAM_HEADERS: [(HeaderName, &str); 2] = [
    (CONTENT_TYPE, "text/event-stream"),
    // Or nginx, as a proxy, would hold events back.
    (HeaderName::from_static("x-accel-buffering"), "no"),
];

pub(super) fn selection(query: &mut Query) -> Result<SelectionSource> {
    let mut part = |key| query.filled(key, string);
    Ok(SelectionSource::new(part("match")?, part("reject")?, part("filter")?))
}

pub(super) async fn tail(
    session: Session,
    Named(channel): Named,
    mut query: Query,
    headers: HeaderMap,
) -> Reply {
    let source = selection(&mut query)?;
    let (from, last) = (query.filled("from", text::start)?, query.filled("last", number)?);
    let (count, follow) = (query.filled("count", number)?, query.filled("follow", boolean)?);
    query.finish()?;
    let follows = follow.unwrap_or(true);
    let start = match (resumption(&headers)?, from, last) {
        (_, Some(_), Some(_)) => Err(error!(InvalidInput, "give `from` or `last`, not both"))?,
        (Some(start), ..) | (None, Some(start), None) => start,
        (None, None, Some(count)) => Start::Last(count),
        (None, None, None) if follows => Start::Now,
        (None, None, None) => Start::Oldest,
    };
    let selection = session.compile(&channel, source).await?;
    let events =
        Events::open(session, &channel, selection, Extent { start, count, follows }).await?;
    let pieces = stream::unfold(events, async |mut events| {
        events.next_piece().await.map(|piece| (Ok::<_, Infallible>(piece), events))
    });
    Ok((STREAM_HEADERS, Body::from_stream(pieces)).into_response())
}

fn resumption(headers: &HeaderMap) -> Result<Option<Start>> {
    let id = headers.get("last-event-id").filter(|id| !id.is_empty());
    let bookmark = id.map(|id| String::from_utf8_lossy(id.as_bytes()).parse().map(Start::After));
    bookmark.transpose().map_err(|error| error.about("Last-Event-ID"))
}

pub(super) async fn one(
    session: Session,
    Named((channel, seq)): Named<(String, String)>,
    _: NoQuery,
) -> Reply {
    let allowed = session.compile(&channel, SelectionSource::default()).await?;
    let (channel, seq) = (session.realm.channel(&channel)?, Seq::new(number(&seq)?));
    let missing = move || error!(NotFound, "there is no message {seq}");
    if seq < Seq::FIRST {
        return Err(missing().into());
    }
    let fetched = blocking(move || {
        let mut tap = Tap::open(channel, allowed.clone(), Start::Now)?;
        match tap.fetch(seq) {
            Ok(Event::Message(message)) if allowed.selects_type(message.type_name()) => {
                Ok(Ok(json_with(|out| Formatter::default().json(out, message))))
            }
            Ok(Event::Message(_)) => {
                Err(error!(Denied, "access denied: no right to read the type of message {seq}"))
            }
            Ok(Event::Gap(gap)) => Ok(Err(gap)),
            Err(error) if error.kind() != ErrorKind::AheadOfRing => Err(error),
            Ok(Event::Idle) | Err(_) => Err(missing()),
        }
    });
    fetched.await?.map_err(|gap| {
        Refusal::new(StatusCode::GONE, error!(NotFound, "message {seq} is in a gap: {gap}"))
    })
}
