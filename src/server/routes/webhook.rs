//! Delivers to an HTTP endpoint, with one POST for each message.
//!
//! The names of the headers are fixed, and their values are percent-encoded. The URL is never
//! shown, since many services put a secret in its path.

use std::io::{self, Read};
use std::time::Duration;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tracing::dispatcher::{self, Dispatch};
use ureq::http::{HeaderValue, StatusCode, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, config};

use super::courier::{Attempt, Courier, Depot, Down, Leash};
use super::parcel::Parcel;
use super::trust::{Trust, is_loopback};
use crate::client::Outcome;
use crate::error::{Result, error};
use crate::wire::Token;

/// Besides all that is not ASCII. With `+` among them, a decoder for forms works too.
const ENCODED: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'+');
const MAX_PROPERTIES_BYTES: usize = 64 << 10;
/// A response's body is read only to keep the connection, which is worth no more than this.
const MAX_RESPONSE_BYTES: u64 = 1 << 20;
const RESPONSE_WAIT: Duration = Duration::from_secs(1);

/// An HTTP endpoint that gets each payload in a POST, and all else in `Ringbus-*` headers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Webhook {
    url: Token,
    /// Sent as `Authorization: Bearer`.
    pub token: Option<Token>,
    /// What the payloads are; `application/octet-stream` by default.
    pub content_type: String,
    /// Who may vouch for an `https` endpoint.
    pub trust: Trust,
}

impl Webhook {
    /// An `http` or `https` URL. A user and password in it are sent as `Authorization: Basic`.
    pub fn new(url: &str) -> Self {
        Self {
            url: Token::new(url.trim()),
            token: None,
            content_type: "application/octet-stream".into(),
            trust: Trust::default(),
        }
    }

    pub(super) fn prepare(&self, patience: Duration) -> Result<Endpoint> {
        let invalid =
            || error!(InvalidInput, "invalid URL: expected one such as https://example.org/hook");
        let url: Uri = self.url.0.parse().map_err(|_| invalid())?;
        let authority = url.authority().filter(|it| !it.host().is_empty()).ok_or_else(invalid)?;
        // A port that is no number would silently become the default one.
        if authority.port_u16().is_none() && !authority.as_str().ends_with(authority.host()) {
            return Err(invalid());
        }
        let has_secret = self.token.is_some() || authority.as_str().contains('@');
        let roots = match (url.scheme_str(), &self.trust.0) {
            (Some("https"), Some(roots)) => roots.clone(),
            (Some("https"), None) => rustls_native_certs::load_native_certs().certs,
            (Some("http"), _) if has_secret && !is_loopback(authority.host()) => {
                return Err(error!(
                    InvalidInput,
                    "the webhook's credentials would cross the network in clear; use https"
                ));
            }
            (Some("http"), _) => Vec::new(),
            _ => return Err(invalid()),
        };
        let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(
                rustls::crypto::aws_lc_rs::default_provider().into(),
            )
            .root_certs(RootCerts::Specific(Vec::from_iter(roots).into()));
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(patience))
            .timeout_recv_body(Some(RESPONSE_WAIT.min(patience / 4)))
            .user_agent(concat!("ringbus/", env!("CARGO_PKG_VERSION")));
        let bearer = |token: &Token| header_value("token", &format!("Bearer {}", token.0));
        Ok(Endpoint {
            url,
            config: config.build(),
            content_type: header_value("content type", &self.content_type)?,
            authorization: self.token.as_ref().map(bearer).transpose()?,
        })
    }
}

pub fn header_value(what: &str, text: &str) -> Result<HeaderValue> {
    let value = HeaderValue::from_str(text).ok().filter(|_| text.is_ascii());
    value.ok_or_else(|| error!(InvalidInput, "invalid {what}: it must be one line of ASCII"))
}

pub struct Endpoint {
    url: Uri,
    config: config::Config,
    content_type: HeaderValue,
    authorization: Option<HeaderValue>,
}

impl Depot for Endpoint {
    fn courier<'a>(&'a self, _: &'a Leash) -> Courier<'a> {
        let agent = self.config.new_agent();
        // The HTTP client logs URLs and whole requests, credentials and all.
        let silence = Dispatch::none();
        Box::new(move |parcel| dispatcher::with_default(&silence, || self.post(&agent, parcel)))
    }
}

impl Endpoint {
    fn post(&self, agent: &Agent, parcel: Parcel<'_>) -> Attempt {
        let encode = |text: &str| utf8_percent_encode(text, ENCODED).to_string();
        let properties = encode(&parcel.properties());
        if properties.len() > MAX_PROPERTIES_BYTES {
            return Ok(Outcome::Reject("its properties are too large for a header".into()));
        }
        let mut request = agent
            .post(&self.url)
            .header("content-type", &self.content_type)
            .header("idempotency-key", format!("\"{}\"", parcel.id()))
            .header("ringbus-props", properties);
        for (name, value) in parcel.facts() {
            request = request.header(format!("ringbus-{name}"), encode(&value));
        }
        if let Some(authorization) = &self.authorization {
            request = request.header("authorization", authorization);
        }
        let response = request.send(parcel.message.payload()).map_err(|cause| match cause {
            ureq::Error::BadUri(_) => Down("the webhook's URL is invalid".into()),
            cause => Down(format!("no answer from the webhook: {cause}")),
        })?;
        let status = response.status();
        // The status stands whatever becomes of the body.
        let mut body = response.into_body().into_reader().take(MAX_RESPONSE_BYTES);
        let _ = io::copy(&mut body, &mut io::sink());
        Ok(judge(status))
    }
}

fn judge(status: StatusCode) -> Outcome {
    let reason = || format!("the webhook answered {status}");
    match status.as_u16() {
        200..300 => Outcome::Ack,
        408 | 425 | 429 | 500..600 => Outcome::Retry(reason()),
        _ => Outcome::Reject(reason()),
    }
}
