//! Decides whether a request is heard at all, and with which rights.

use axum::extract::{FromRequestParts, Request};
use axum::http::header::{
    AUTHORIZATION, CACHE_CONTROL, CONTENT_SECURITY_POLICY, HOST, HeaderName, ORIGIN, USER_AGENT,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::reply::{Refusal, Reply};
use crate::error::{Result, error};
use crate::server::caller::Caller;
use crate::server::session::Session;
use crate::server::web_origin::{check_host, check_origin};
use crate::wire::Token;

/// Every response has these, unless it sets its own. With them a browser neither runs it nor lends
/// it to another page, even where that page's request looks like any other.
const PRECAUTIONS: [(HeaderName, &str); 4] = [
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    (CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'"),
    (CACHE_CONTROL, "no-store"),
];

pub(super) async fn around(request: Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    let mut response = match check(&head) {
        Ok(()) => next.run(Request::from_parts(head, body)).await,
        Err(error) => Refusal::from(error).into_response(),
    };
    for (name, value) in PRECAUTIONS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

fn check(head: &Parts) -> Result<()> {
    let caller = caller(head);
    caller.peer.as_ref().map_err(Clone::clone)?;
    let header = |name: &str| head.headers.get(name).map(HeaderValue::as_bytes);
    let host = header(HOST.as_str());
    check_host(host, &caller.realm.config.http_hosts)?;
    check_origin(header(ORIGIN.as_str()), host)?;
    // A browser names no origin when it follows a link, or loads an image or a script.
    let follows_link = head.method == Method::GET
        && head.uri.path() == "/"
        && header("sec-fetch-dest") == Some(b"document");
    match header("sec-fetch-site") {
        None | Some(b"same-origin" | b"none") => Ok(()),
        Some(_) if follows_link => Ok(()),
        Some(_) => Err(error!(
            Denied,
            "access denied: a foreign web page has made this request; it may only link to /"
        )),
    }
}

fn caller(head: &Parts) -> &Caller {
    head.extensions.get().expect("the connection adds its caller to each request")
}

impl<S: Sync> FromRequestParts<S> for Session {
    type Rejection = Refusal;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Reply<Self> {
        let agent = head.headers.get(USER_AGENT).map(|it| String::from_utf8_lossy(it.as_bytes()));
        let program = agent.map_or("HTTP".to_owned(), |agent| format!("HTTP {agent}"));
        token(head)
            .and_then(|token| Self::admit(caller(head).clone(), token.as_ref(), &program, 0))
            .map_err(|error| Refusal::new(StatusCode::UNAUTHORIZED, error))
    }
}

fn token(head: &Parts) -> Result<Option<Token>> {
    let Some(value) = head.headers.get(AUTHORIZATION) else { return Ok(None) };
    match str::from_utf8(value.as_bytes()).ok().and_then(|text| text.split_once(' ')) {
        Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => {
            Ok(Some(Token::new(secret.trim_ascii())))
        }
        _ => Err(error!(Denied, "access denied: expected `Authorization: Bearer TOKEN`")),
    }
}
