//! Reads back the lines of JSON that messages and gaps print as.
//!
//! Keys that the ring assigns, such as `seq`, `time` and `origin`, are ignored. Content that cannot be
//! stored is refused rather than dropped.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Delivery, properties};
use crate::error::{Result, error};
use crate::message::{Gap, GapReason, Loss, MAX_PAYLOAD_BYTES, Metadata, Seq};

/// Room for the largest payload with each byte escaped as six, and for the other keys.
pub const MAX_LINE_BYTES: usize = 8 * MAX_PAYLOAD_BYTES;

const EXPECTED: &str = r#"expected an object with "type", and either "text" or "base64""#;

/// What one line holds.
#[derive(Debug)]
pub enum Entry<'a> {
    /// A message to store.
    Message {
        /// Its type, which is not checked yet.
        type_name: Cow<'a, str>,
        /// Its bytes.
        payload: &'a [u8],
        /// Its properties and delivery options.
        metadata: &'a Metadata,
    },
    /// A gap that was met by whoever printed the lines.
    Gap(Gap),
    /// Nothing but white space.
    Blank,
}

#[derive(Deserialize)]
struct Object<'a> {
    #[serde(borrow, rename = "type")]
    type_name: Option<Text<'a>>,
    text: Option<Text<'a>>,
    base64: Option<Text<'a>>,
    props: Option<&'a RawValue>,
    delivery: Option<Delivery>,
    gap: Option<GapLine>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = r#"expected a gap with "first", "last" and "reason""#)]
enum GapLine {
    Upstream { first: Seq, last: Seq, count: Option<u64>, source: Loss },
    Here(Gap),
}

impl From<GapLine> for Gap {
    fn from(line: GapLine) -> Self {
        match line {
            GapLine::Upstream { first, last, count, mut source } => {
                source.count = count;
                Self { first, last, reason: GapReason::Upstream(source) }
            }
            GapLine::Here(gap) => gap,
        }
    }
}

/// Serde borrows a `Cow` from the input only where it is a field by itself.
#[derive(Deserialize)]
pub(super) struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// Reads lines of JSON, and keeps the buffers that they are decoded into.
#[derive(Debug)]
pub struct Decoder {
    payload: Vec<u8>,
    metadata: Metadata,
    common: Metadata,
    delivery: Delivery,
}

impl Decoder {
    /// Every message gets the `common` properties and delivery options, in place of its own of the
    /// same names. `delivery` is those options.
    pub fn new(common: Metadata, delivery: Delivery) -> Self {
        Self { payload: Vec::new(), metadata: Metadata::new(), common, delivery }
    }

    /// Reads one line.
    pub fn decode<'a>(&'a mut self, line: &'a [u8]) -> Result<Entry<'a>> {
        // Any line may have a byte-order mark, since files get joined end to end.
        let line = str::from_utf8(line)
            .map_err(|cause| error!(InvalidInput, "not UTF-8: {cause}"))?
            .trim_start_matches('\u{feff}');
        match line.trim_ascii_start().bytes().next() {
            None => return Ok(Entry::Blank),
            _ if line.starts_with("{\0") || line.starts_with("\0{") => {
                return Err(error!(
                    InvalidInput,
                    "UTF-16 needs a byte-order mark; save it as UTF-8"
                ));
            }
            Some(b'{') => {}
            Some(b'[') => {
                return Err(error!(
                    InvalidInput,
                    "{EXPECTED}, one on each line and not in an array"
                ));
            }
            Some(_) => return Err(error!(InvalidInput, "{EXPECTED}")),
        }
        let object: Object<'_> = serde_json::from_str(line)
            .map_err(|cause| match line.contains("}\r{") {
                true => "its lines end in CR alone; save it with LF or CRLF".to_owned(),
                false => cause.to_string().replace(" at line 1 column", " at column"),
            })
            .map_err(|cause| error!(InvalidInput, "invalid JSON: {cause}"))?;
        let metadata = match (object.props.filter(|props| props.get() != "{}"), object.delivery) {
            (None, None) => &self.common,
            (props, delivery) => {
                self.metadata.clear();
                if let Some(props) = props {
                    properties::add_json(&mut self.metadata, props)?;
                }
                for (name, value) in self.common.properties().iter() {
                    self.metadata.set(name, value)?;
                }
                self.delivery.apply_over(&delivery.unwrap_or_default(), &mut self.metadata)?;
                &self.metadata
            }
        };
        self.payload.clear();
        let type_name = match (object.type_name, object.text, object.base64, object.gap) {
            (Some(Text(type_name)), Some(Text(text)), None, None) => {
                self.payload.extend_from_slice(text.as_bytes());
                type_name
            }
            (Some(Text(type_name)), None, Some(Text(code)), None) => {
                BASE64_STANDARD
                    .decode_vec(&*code, &mut self.payload)
                    .map_err(|cause| error!(InvalidInput, "invalid base64: {cause}"))?;
                type_name
            }
            (None, None, None, Some(gap)) => return Ok(Entry::Gap(gap.into())),
            _ => return Err(error!(InvalidInput, "{EXPECTED}")),
        };
        Ok(Entry::Message { type_name, payload: &self.payload, metadata })
    }
}
