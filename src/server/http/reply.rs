//! Responses in JSON, and the status that stands for each kind of error.

use axum::body::Body;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::json;

use crate::error::{Error, ErrorKind};
use crate::text::escape;

pub(super) type Reply<T = Response> = Result<T, Refusal>;

#[derive(Debug)]
pub(in crate::server) struct Refusal {
    status: StatusCode,
    error: Error,
}

impl Refusal {
    pub fn new(status: StatusCode, error: Error) -> Self {
        Self { status, error }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        use ErrorKind::*;

        let status = match error.kind() {
            InvalidInput | Protocol => StatusCode::BAD_REQUEST,
            Denied => StatusCode::FORBIDDEN,
            NotFound => StatusCode::NOT_FOUND,
            ForeignBookmark | AheadOfRing | AlreadyExists | WouldDrop | InUse | TooLate => {
                StatusCode::CONFLICT
            }
            TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            NoServer | LimitReached | TimedOut => StatusCode::SERVICE_UNAVAILABLE,
            NoSpace => StatusCode::INSUFFICIENT_STORAGE,
            NotARing | Unsupported | Damaged | OutcomeUnknown | SyncFailed | Forked | Io => {
                StatusCode::INTERNAL_SERVER_ERROR
            }
        };
        Self { status, error }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        // The cause may quote the URL, where a token has no place but could have been put.
        tracing::debug!(status = %self.status, "refused an HTTP request");
        let mut response = (self.status, json(&explain(&self.error))).into_response();
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => {
                Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")))
            }
            StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, HeaderValue::from_static("1"))),
            _ => None,
        };
        response.headers_mut().extend(advice);
        response
    }
}

pub(super) fn explain(error: &Error) -> serde_json::Value {
    json!({ "error": error.message() })
}

/// One line of JSON, which is safe to show on a terminal.
pub(super) fn json(value: &impl Serialize) -> Response {
    json_with(|out| escape::json(out, value))
}

pub(super) fn json_with(print: impl FnOnce(&mut Vec<u8>)) -> Response {
    let mut line = Vec::new();
    print(&mut line);
    line.push(b'\n');
    json_body(line.into())
}

pub(super) fn json_body(body: Body) -> Response {
    ([(CONTENT_TYPE, "application/json")], body).into_response()
}
