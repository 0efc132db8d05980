//! Reads a request's URL. A key that is unknown or repeated, or text that is not UTF-8, is refused.

use axum::extract::rejection::PathRejection;
use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;

use super::reply::{Refusal, Reply};
use crate::error::{Result, error};

/// The variable parts of the path.
#[derive(Debug)]
pub(super) struct Named<T = String>(pub T);

/// The keys and values that have not been taken yet.
#[derive(Debug)]
pub(super) struct Query {
    pairs: Vec<(String, String)>,
    known: Vec<&'static str>,
}

/// For a path that takes no query.
#[derive(Debug)]
pub(super) struct NoQuery;

impl Query {
    /// The values of a key that may be repeated.
    pub fn all(&mut self, key: &'static str) -> Vec<String> {
        self.known.push(key);
        self.pairs.extract_if(.., |(name, _)| name == key).map(|(_, value)| value).collect()
    }

    pub fn one<T>(
        &mut self,
        key: &'static str,
        parse: impl FnOnce(&str) -> Result<T>,
    ) -> Result<Option<T>> {
        match self.all(key).as_slice() {
            [] => Ok(None),
            [value] => parse(value).map(Some).map_err(|error| error.about(format_args!("`{key}`"))),
            _ => Err(error!(InvalidInput, "`{key}` is given more than once")),
        }
    }

    /// As [`Self::one`], but an empty value is none, as it is from a form's empty field.
    pub fn filled<T>(
        &mut self,
        key: &'static str,
        parse: impl FnOnce(&str) -> Result<T>,
    ) -> Result<Option<T>> {
        self.pairs.retain(|(name, value)| name != key || !value.is_empty());
        self.one(key, parse)
    }

    /// Refuses any key that has not been asked for.
    pub fn finish(self) -> Result<()> {
        let Some((key, _)) = self.pairs.first() else { return Ok(()) };
        let known = if self.known.is_empty() { "none".to_owned() } else { self.known.join(", ") };
        Err(error!(InvalidInput, "unknown query key \"{key:.80}\": this path takes {known}"))
    }
}

pub(super) fn string(text: &str) -> Result<String> {
    Ok(text.to_owned())
}

pub(super) fn number(text: &str) -> Result<u64> {
    text.parse().map_err(|_| error!(InvalidInput, "expected a whole number, not \"{text:.80}\""))
}

pub(super) fn boolean(text: &str) -> Result<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "1" => Ok(true),
        "false" | "0" => Ok(false),
        _ => Err(error!(InvalidInput, "expected true or false, not \"{text:.80}\"")),
    }
}

/// The usual readers of forms replace what is not UTF-8, which would alter a type or a property.
fn decode(text: &str) -> Result<String> {
    percent_decode_str(&text.replace('+', " "))
        .decode_utf8()
        .map(Into::into)
        .map_err(|_| error!(InvalidInput, "the query is not UTF-8 at \"{text:.80}\""))
}

impl<S: Sync> FromRequestParts<S> for Query {
    type Rejection = Refusal;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Reply<Self> {
        let parts = head.uri.query().unwrap_or_default().split('&').filter(|it| !it.is_empty());
        let pairs = parts.map(|part| {
            let (key, value) = part.split_once('=').unwrap_or((part, ""));
            Ok((decode(key)?, decode(value)?))
        });
        Ok(Self { pairs: pairs.collect::<Result<_>>()?, known: Vec::new() })
    }
}

impl<S: Sync> FromRequestParts<S> for NoQuery {
    type Rejection = Refusal;

    async fn from_request_parts(head: &mut Parts, state: &S) -> Reply<Self> {
        Ok(Query::from_request_parts(head, state).await?.finish().map(|()| Self)?)
    }
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Named<T> {
    type Rejection = Refusal;

    async fn from_request_parts(head: &mut Parts, state: &S) -> Reply<Self> {
        let invalid = |cause: PathRejection| error!(InvalidInput, "{}", cause.body_text());
        Ok(Self(Path::from_request_parts(head, state).await.map_err(invalid)?.0))
    }
}
