//! Gets past a message whose headers the client library cannot read.
//!
//! NATS stores any bytes as headers, and the library answers a delivery that it cannot parse by
//! dropping its connection. JetStream also gives out a message as JSON, which is safe to ask for.

use async_nats::{HeaderName, Message, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;

use super::connection::PATIENCE;
use super::cursor::Stored;
use super::stream::Stream;
use crate::error::{Result, error};
use crate::message::Time;

#[derive(Deserialize)]
struct Found {
    message: Encoded,
}

#[derive(Deserialize)]
struct Encoded {
    subject: String,
    seq: u64,
    time: Time,
    #[serde(default)]
    hdrs: String,
    #[serde(default)]
    data: String,
}

/// The first message after this number, without its headers, if those cannot be read.
pub fn after(stream: &Stream, position: u64) -> Result<Option<Stored>> {
    if stream.state()?.last_seq <= position {
        return Ok(None);
    }
    let api = format!("STREAM.MSG.GET.{}", stream.name());
    let request = json!({ "seq": position + 1, "next_by_subj": ">" });
    let Encoded { subject, seq, time, hdrs, data } =
        stream.ask::<Found>(&api, &request, &[PATIENCE])?.message;
    let decode = |text| {
        let bytes = BASE64_STANDARD.decode(text);
        bytes.map_err(|cause| error!(Protocol, "JetStream gives out message {seq} badly: {cause}"))
    };
    let Some(fault) = fault(&decode(hdrs)?) else { return Ok(None) };
    let message = Message {
        subject: subject.into(),
        reply: None,
        payload: decode(data)?.into(),
        headers: None,
        status: None,
        description: None,
        length: 0,
    };
    Ok(Some(Stored { seq, time, message, fault: Some(fault) }))
}

/// What the library would refuse in these headers.
fn fault(headers: &[u8]) -> Option<&'static str> {
    let Ok(text) = str::from_utf8(headers) else { return Some("its headers are not UTF-8") };
    let mut lines = text.lines();
    let is_version = lines.next()?.strip_prefix("NATS/1.0").is_some_and(|status| {
        status.split_whitespace().next().is_none_or(|code| code.parse::<StatusCode>().is_ok())
    });
    let mut follows_field = false;
    let are_fields = lines.all(|line| {
        let goes_on = follows_field && line.starts_with(char::is_whitespace);
        follows_field = !line.is_empty();
        let name = line.split_once(':').map(|(name, _)| name.parse::<HeaderName>());
        line.is_empty() || goes_on || matches!(name, Some(Ok(_)))
    });
    (!is_version || !are_fields).then_some("its headers are malformed")
}
