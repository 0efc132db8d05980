//! How a message looks in NATS: its type in the subject, and the rest of what it carries in headers.
//!
//! No name or text of a message becomes a header's name, and text is written only as JSON.

use std::fmt;
use std::time::Duration;

use async_nats::header::{HeaderMap, HeaderName, NATS_MESSAGE_ID};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::chain::Link;
use crate::error::{Result, error};
use crate::message::{
    Bookmark, Epoch, Loss, MAX_PAYLOAD_BYTES, Message, Metadata, Origin, Time, Value, check_type,
};

const ORIGIN: HeaderName = HeaderName::from_static("Ringbus-Origin");
const LINK: HeaderName = HeaderName::from_static("Ringbus-Link");
const PROPERTIES: HeaderName = HeaderName::from_static("Ringbus-Properties");
const DELIVERY: HeaderName = HeaderName::from_static("Ringbus-Delivery");
const LOSS: HeaderName = HeaderName::from_static("Ringbus-Loss");

/// JetStream stores the length of a message's headers in 16 bits.
pub const MAX_HEADER_BYTES: usize = u16::MAX as usize;
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'*').add(b'>');

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Delivery {
    #[serde(skip_serializing_if = "Option::is_none")]
    delay_ns: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    not_before: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ttl_ns: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    to: Vec<String>,
}

/// The subject of a message of this type.
pub fn subject(prefix: &str, type_name: &str) -> String {
    let mut subject = String::with_capacity(prefix.len() + 1 + type_name.len());
    subject.extend([prefix, "."]);
    let mut words = type_name.split('.').peekable();
    while let Some(word) = words.next() {
        subject.extend(utf8_percent_encode(word, ESCAPED));
        // A subject has no empty words.
        match words.peek() {
            Some(next) if word.is_empty() || next.is_empty() => subject.push_str("%2E"),
            Some(_) => subject.push('.'),
            None => {}
        }
    }
    subject
}

/// The type of a message with this subject, unless that lies outside the prefix.
pub fn type_name(prefix: &str, subject: &str) -> Option<String> {
    let rest = if subject == prefix {
        subject
    } else {
        subject.strip_prefix(prefix)?.strip_prefix('.')?
    };
    // A plain publisher may mean a percent sign as it stands.
    let decoded = percent_decode_str(rest).decode_utf8().ok().filter(|it| check_type(it).is_ok());
    Some(decoded.unwrap_or(rest.into()).into_owned())
}

/// The headers of a message. `round` changes when a message must be stored a second time.
pub fn of_message(message: Message<'_>, origin: Origin, link: Link, round: u64) -> HeaderMap {
    let Origin { ring, seq, time, hops_left, epoch: Epoch(epoch) } = origin;
    let mut headers = linked(format_args!("{ring}-{seq}-{epoch:x}"), link, round);
    let place = Bookmark { ring, seq, guard: time };
    headers.insert(
        ORIGIN,
        hops_left.map_or_else(
            || format!("{place} {epoch:x}"),
            |hops| format!("{place} {epoch:x} {hops}"),
        ),
    );
    if !message.properties().is_empty() {
        headers.insert(PROPERTIES, json(&message.properties()));
    }
    let (options, nanos) = (message.delivery(), |span: Duration| span.as_nanos() as u64);
    let delivery = Delivery {
        delay_ns: options.delay().map(nanos),
        not_before: options.not_before(),
        ttl_ns: options.time_to_live().map(nanos),
        to: options.recipients().map(str::to_owned).collect(),
    };
    if delivery != Delivery::default() {
        headers.insert(DELIVERY, json(&delivery));
    }
    headers
}

pub fn of_loss(loss: Loss, link: Link, round: u64) -> HeaderMap {
    let mut headers = linked(format_args!("loss-{}", link.seq), link, round);
    headers.insert(LOSS, json(&loss));
    headers
}

/// The id names the join too, since a message dropped as another join's repeat would break the chain.
fn linked(name: fmt::Arguments<'_>, link: Link, round: u64) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert(NATS_MESSAGE_ID, format!("{name}-{:x}-{round}", link.join));
    headers.insert(LINK, link.to_string());
    headers
}

fn json(value: &impl Serialize) -> String {
    // Older servers look for the names of their own headers anywhere, even within a value.
    serde_json::to_string(value).unwrap_or_default().replace("Nats-", r"Nats\u002d")
}

/// What the headers take on the wire.
pub fn header_bytes(headers: &HeaderMap) -> usize {
    let lines = headers.iter().flat_map(|(name, values)| {
        values.iter().map(move |value| AsRef::<str>::as_ref(name).len() + value.as_str().len())
    });
    "NATS/1.0\r\n\r\n".len() + lines.map(|bytes| bytes + ": \r\n".len()).sum::<usize>()
}

fn header(message: &async_nats::Message, name: HeaderName) -> Option<&str> {
    Some(message.headers.as_ref()?.get(name)?.as_str())
}

pub fn link(message: &async_nats::Message) -> Option<Link> {
    Link::parse(header(message, LINK)?)
}

/// The loss that this is the notice of, if it is one.
pub fn loss(message: &async_nats::Message) -> Option<Loss> {
    serde_json::from_str(header(message, LOSS)?).ok()
}

/// Fills in a message's metadata, and returns its origin if a join sent it.
pub fn read(message: &async_nats::Message, metadata: &mut Metadata) -> Result<Option<Origin>> {
    metadata.clear();
    let Some(origin) = header(message, ORIGIN) else {
        let mut headers: Vec<_> = message.headers.iter().flat_map(HeaderMap::iter).collect();
        headers.sort_by_key(|(name, _)| AsRef::<str>::as_ref(*name));
        for (name, values) in headers {
            let values: Vec<_> = values.iter().map(|value| value.as_str()).collect();
            metadata.set(name.as_ref(), values.join(", ").as_str())?;
        }
        return Ok(None);
    };
    let malformed = |name| error!(InvalidInput, "its header {name} is malformed");
    if let Some(text) = header(message, PROPERTIES) {
        let members = serde_json::Deserializer::from_str(text).deserialize_map(Members);
        for (name, value) in members.map_err(|_| malformed(PROPERTIES))? {
            let text = serde_json::from_str::<String>(value.get()).ok();
            let value = text.as_deref().map(Value::String).or_else(|| scalar(value.get()));
            metadata.set(&name, value.ok_or_else(|| malformed(PROPERTIES))?)?;
        }
    }
    if let Some(text) = header(message, DELIVERY) {
        let Delivery { delay_ns, not_before, ttl_ns, to } =
            serde_json::from_str(text).map_err(|_| malformed(DELIVERY))?;
        delay_ns.map(|nanos| metadata.delay(Duration::from_nanos(nanos))).transpose()?;
        not_before.map(|time| metadata.not_before(time)).transpose()?;
        ttl_ns.map(|nanos| metadata.time_to_live(Duration::from_nanos(nanos))).transpose()?;
        to.iter().try_for_each(|name| metadata.add_recipient(name).map(drop))?;
    }
    read_origin(origin).map(Some).ok_or_else(|| malformed(ORIGIN))
}

/// Checks what a ring asks of any message.
pub fn check(type_name: &str, payload: &[u8]) -> Result<()> {
    match payload.len() {
        0..=MAX_PAYLOAD_BYTES => check_type(type_name),
        bytes => Err(error!(
            TooLarge,
            "its payload has {bytes} bytes, and the limit is {MAX_PAYLOAD_BYTES}"
        )),
    }
}

fn read_origin(text: &str) -> Option<Origin> {
    let mut words = text.split(' ');
    let Bookmark { ring, seq, guard: time } = words.next()?.parse().ok()?;
    let epoch = Epoch(u64::from_str_radix(words.next()?, 16).ok()?);
    Some(Origin {
        ring,
        seq,
        time,
        epoch,
        hops_left: words.next().map(str::parse).transpose().ok()?,
    })
}

/// The standard library's parser gives back exactly the number that was printed.
fn scalar(json: &str) -> Option<Value<'static>> {
    let whole = json.parse().map(Value::Integer).ok();
    whole.or(json.parse().map(Value::Float).ok()).or(json.parse().map(Value::Boolean).ok())
}

/// Reads the members of an object in their order.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(
        self,
        mut map: A,
    ) -> std::result::Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
