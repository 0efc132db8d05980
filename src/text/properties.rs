//! Reads properties from assignments and from JSON. Each keeps its type and its value, or is refused.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::decoder::Text;
use crate::error::{Error, Result, error};
use crate::message::{Metadata, Value};

/// Adds the property that `KEY=VALUE` or `KEY:TYPE=VALUE` gives.
///
/// Without a type, the value is a number or a boolean if it would print back the same.
pub fn add_property(metadata: &mut Metadata, text: &str) -> Result<()> {
    assignment(text).and_then(|(name, value)| add(metadata, name, value))
}

fn assignment(argument: &str) -> Result<(&str, Value<'_>)> {
    let (key, text) = argument.split_once('=').ok_or_else(|| expected("KEY=VALUE"))?;
    let Some((name, type_name)) = key.rsplit_once(':') else { return Ok((key, guess(text))) };
    let value = match type_name.to_ascii_lowercase().as_str() {
        "string" => Value::String(text),
        "integer" => integer(text)?,
        "float" => float(text)?,
        "boolean" => Value::Boolean(
            text.to_ascii_lowercase().parse().map_err(|_| expected("true or false"))?,
        ),
        _ => return Err(expected("string, integer, float or boolean after the key's last colon")),
    };
    Ok((name, value))
}

/// A number or a boolean if that would print as this very text, so that nothing is lost.
fn guess(text: &str) -> Value<'_> {
    let readings = [integer(text).ok(), float(text).ok(), text.parse().ok().map(Value::Boolean)];
    let prints_back = |value: &Value<'_>| serde_json::to_string(value).is_ok_and(|it| it == text);
    readings.into_iter().flatten().find(prints_back).unwrap_or(Value::String(text))
}

/// Adds the members of a JSON object.
pub(super) fn add_json(metadata: &mut Metadata, object: &RawValue) -> Result<()> {
    let members =
        serde_json::Deserializer::from_str(object.get()).deserialize_map(Members(metadata));
    members
        .unwrap_or_else(|_| Err(expected(r#""props" to be an object with keys of valid Unicode"#)))
}

struct Members<'m>(&'m mut Metadata);

impl<'de> Visitor<'de> for Members<'_> {
    type Value = Result<()>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> std::result::Result<Result<()>, A::Error> {
        let mut outcome = Ok(());
        while let Some((Text(name), json)) = map.next_entry::<_, &RawValue>()? {
            outcome = outcome.and_then(|()| {
                add_member(self.0, &name, json.get())
                    .map_err(|error| error.about(format_args!("property \"{name:.80}\"")))
            });
        }
        Ok(outcome)
    }
}

/// Goes by how the value is spelled, since a parser turns an integer that is too large into a float.
fn add_member(metadata: &mut Metadata, name: &str, json: &str) -> Result<()> {
    let text: Text<'_>;
    let value = match json.as_bytes() {
        [b'"', ..] => {
            text = serde_json::from_str(json).map_err(|_| expected("valid Unicode"))?;
            Value::String(&text.0)
        }
        b"true" => Value::Boolean(true),
        b"false" => Value::Boolean(false),
        b"null" | [b'[' | b'{', ..] => {
            return Err(expected(format_args!(
                "a string, a number, true or false, not {json:.40}"
            )));
        }
        _ if json.contains(['.', 'e', 'E']) => float(json)?,
        _ => integer(json)?,
    };
    add(metadata, name, value)
}

fn integer(text: &str) -> Result<Value<'static>> {
    let refusal = |_| expected(format_args!("an integer from {} to {}", i64::MIN, i64::MAX));
    text.parse().map(Value::Integer).map_err(refusal)
}

fn float(text: &str) -> Result<Value<'static>> {
    let mantissa = || text.bytes().take_while(|byte| !matches!(byte, b'e' | b'E'));
    let is_lost = |number| number == 0.0 && mantissa().any(|byte| matches!(byte, b'1'..=b'9'));
    let number = text.parse::<f64>().ok().filter(|&number| number.is_finite() && !is_lost(number));
    number.map(Value::Float).ok_or_else(|| expected("a number in the range of a 64-bit float"))
}

fn add(metadata: &mut Metadata, name: &str, value: Value<'_>) -> Result<()> {
    if metadata.properties().get(name).is_some() {
        return Err(error!(InvalidInput, "this key is given twice"));
    }
    metadata.set(name, value)?;
    Ok(())
}

fn expected(what: impl fmt::Display) -> Error {
    error!(InvalidInput, "expected {what}")
}
