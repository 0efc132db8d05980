//! Stores the messages of a POST as one frame: all of them, or none.

use std::io::Read;

use axum::body::Body;
use axum::http::header::CONTENT_ENCODING;
use axum::http::{HeaderMap, StatusCode};
use serde::Serialize;

use super::body::{self, SMALL_BODY_BYTES};
use super::query::{Named, Query, boolean};
use super::reply::{Refusal, Reply, json};
use crate::error::{Context, Error, Result, error};
use crate::message::{
    Batch, Bookmark, MAX_BATCH_BYTES, MAX_PAYLOAD_BYTES, Metadata, Seq, check_type,
};
use crate::server::access::Right;
use crate::server::session::Session;
use crate::server::{blocking, intake, publishing};
use crate::text::{self, Decoder, Delivery, Entry, Unicode};

/// Room for the largest batch in base64, or for the longest line.
const MAX_LINES_BYTES: usize = 4 * MAX_BATCH_BYTES;
const _: () = assert!(MAX_LINES_BYTES >= text::MAX_LINE_BYTES);
const HINT: &str = "; to store the body itself, add ?type=TYPE";

/// What the query says.
#[derive(Debug)]
struct Order {
    /// Without it, the body is lines of JSON.
    type_name: Option<String>,
    metadata: Metadata,
    delivery: Delivery,
    wants_sync: bool,
}

#[derive(Debug, Serialize)]
struct Receipt {
    /// Of the last message.
    seq: Seq,
    bookmark: Bookmark,
    count: usize,
    /// How many lines told of a gap. Those are not stored.
    gaps: u64,
}

pub(super) async fn answer(
    session: Session,
    Named(name): Named,
    query: Query,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let may_send_all = session.rights.require(Right::Publish, &name)?;
    let (channel, order) = (session.realm.channel(&name)?, Order::read(query)?);
    if headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
        let error =
            error!(Unsupported, "a body is stored as it is, so it takes no Content-Encoding");
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, error));
    }
    let limit_bytes = if order.type_name.is_some() { MAX_PAYLOAD_BYTES } else { MAX_LINES_BYTES };
    let (body, wants_sync) =
        (body::receive(body, limit_bytes, session.share()).await?, order.wants_sync);
    let (mut batch, gaps, _body) = if may_send_all && body.bytes.len() <= SMALL_BODY_BYTES {
        order.encode(&body.bytes).map(|(batch, gaps)| (batch, gaps, body))?
    } else {
        let rights = session.rights.clone();
        blocking(move || {
            let (batch, gaps) = order.encode(&body.bytes)?;
            if let Some(allowed) = rights.types(Right::Publish, &name)? {
                publishing::check(batch.body(), Some(&allowed), false)?;
            }
            Ok((batch, gaps, body))
        })
        .await?
    };
    let count = batch.len();
    let bookmark = intake::store_once(&channel, &mut batch).await?;
    if wants_sync {
        // Whatever the cause, the status must not invite the client to send it all again.
        publishing::sync(&channel, bookmark.ring, bookmark.seq).await.map_err(|cause| {
            error!(SyncFailed, "stored up to message {}, but not synced: {cause}", bookmark.seq)
        })?;
    }
    Ok(json(&Receipt { seq: bookmark.seq, bookmark, count, gaps }))
}

impl Order {
    fn read(mut query: Query) -> Result<Self> {
        let type_name = query.one("type", |name| check_type(name).map(|()| name.to_owned()))?;
        let mut metadata = Metadata::new();
        for property in query.all("prop") {
            text::add_property(&mut metadata, &property)
                .map_err(|error| error.about(format_args!("`prop={property:.80}`")))?;
        }
        let wants_sync = query.one("sync", boolean)?.unwrap_or(false);
        let delivery = Delivery {
            delay: query.one("delay", text::duration)?,
            not_before: query.one("not_before", text::time)?,
            ttl: query.one("ttl", text::duration)?,
            to: query.all("to"),
        };
        query.finish()?;
        delivery.apply_over(&Delivery::default(), &mut metadata)?;
        Ok(Self { type_name, metadata, delivery, wants_sync })
    }

    /// The body's messages, of which there is at least one, and how many gaps it told of.
    fn encode(self, body: &[u8]) -> Result<(Batch, u64)> {
        let (mut batch, mut gaps) = (Batch::new(), 0);
        if let Some(type_name) = &self.type_name {
            return batch.push_with(type_name, body, &self.metadata).map(|()| (batch, gaps));
        }
        let mut decoder = Decoder::new(self.metadata, self.delivery);
        let mut lines = Vec::with_capacity(body.len());
        Unicode::new(body).read_to_end(&mut lines).context("cannot read the body")?;
        for (line, number) in lines.split(|&byte| byte == b'\n').zip(1u64..) {
            let added = decoder.decode(line).and_then(|entry| match entry {
                Entry::Message { type_name, payload, metadata } => {
                    batch.push_with(&type_name, payload, metadata)
                }
                Entry::Gap(_) => {
                    gaps += 1;
                    Ok(())
                }
                Entry::Blank => Ok(()),
            });
            added.map_err(|cause| {
                let hint = if batch.is_empty() { HINT } else { "" };
                Error::new(
                    cause.kind(),
                    format_args!("line {number}: {cause}; nothing was stored{hint}"),
                )
            })?;
        }
        if batch.is_empty() {
            return Err(error!(InvalidInput, "the body holds no message{HINT}"));
        }
        Ok((batch, gaps))
    }
}
