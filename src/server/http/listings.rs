//! The reports of the command line, as JSON.

use axum::body::Body;
use futures_util::{StreamExt, stream};

use super::places::{Places, Reader};
use super::query::{Named, NoQuery, Query, number};
use super::read::selection;
use super::reply::{Reply, json, json_body};
use crate::error::Result;
use crate::ring::Role;
use crate::server::reports::Types;
use crate::server::session::Session;
use crate::server::{self, blocking};
use crate::text::escape;

pub(super) async fn channels(session: Session, _: NoQuery) -> Reply {
    Ok(json(&session.channels().await?))
}

pub(super) async fn status(session: Session, Named(channel): Named, _: NoQuery) -> Reply {
    Ok(json(&session.status(channel).await?))
}

pub(super) async fn clients(session: Session, Named(channel): Named, _: NoQuery) -> Reply {
    Ok(json(&session.clients(channel).await?))
}

/// All who can be lapped, each with its place.
pub(super) async fn readers(session: Session, Named(channel): Named, _: NoQuery) -> Reply {
    let clients = session.clients(channel.clone()).await?.into_iter();
    let clients = clients.filter(|client| client.role == Role::Reader).map(Reader::Client);
    let subscribers = server::subscribers::standings(&session, &channel).await?;
    let readers = clients.chain(subscribers.into_iter().map(Reader::Subscriber));
    let listed = blocking(move || {
        let mut places = Places::new(&*session.realm.channel(&channel)?)?;
        Ok(json(&Vec::from_iter(readers.map(|reader| places.add_to(reader)))))
    });
    Ok(listed.await?)
}

pub(super) async fn subscribers(session: Session, Named(channel): Named, _: NoQuery) -> Reply {
    Ok(json(&server::subscribers::list(&session, &channel).await?))
}

pub(super) async fn joins(session: Session, _: NoQuery) -> Reply {
    Ok(json(&server::joins::list(&session).await?))
}

pub(super) async fn mounts(session: Session, _: NoQuery) -> Reply {
    Ok(json(&server::joins::list_mounts(&session)?))
}

/// There may be millions, so they go out a page at a time. A failure after the first page breaks
/// the connection off, with the array still open.
pub(super) async fn types(session: Session, Named(channel): Named, mut query: Query) -> Reply {
    let (source, limit) = (selection(&mut query)?, query.filled("limit", number)?);
    query.finish()?;
    let types = session.types(&channel, source).await?;
    let array = Array { types, left: limit.unwrap_or(u64::MAX), is_open: false };
    let (first, rest) = array.next_piece().await?;
    let rest = stream::try_unfold(rest, async |rest| match rest {
        Some(array) => array.next_piece().await.map(Some),
        None => Ok(None),
    });
    Ok(json_body(Body::from_stream(stream::iter([Ok(first)]).chain(rest))))
}

/// What is yet to be sent of a JSON array of types.
struct Array {
    types: Types,
    left: u64,
    is_open: bool,
}

impl Array {
    async fn next_piece(mut self) -> Result<(Vec<u8>, Option<Self>)> {
        let mut piece = Vec::new();
        while piece.is_empty() {
            let page;
            (page, self.types) = self.types.next_page().await?;
            for summary in page.items.iter().take(self.left.try_into().unwrap_or(usize::MAX)) {
                piece.push(if self.is_open { b',' } else { b'[' });
                escape::json(&mut piece, summary);
                (self.left, self.is_open) = (self.left - 1, true);
            }
            if page.last || self.left == 0 {
                piece.extend_from_slice(if self.is_open { b"]\n" } else { b"[]\n" });
                return Ok((piece, None));
            }
        }
        Ok((piece, Some(self)))
    }
}
