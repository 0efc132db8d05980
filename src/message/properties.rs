//! A message's typed properties, as entries of its metadata.
//!
//! ```text
//! u8, bytes  the name
//! bytes      the value: UTF-8, an i64, an f64, or one byte that is 0 or 1
//! ```

use serde::Serialize;

use super::entries::{self, tag};

/// The value of a property.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value<'a> {
    /// Any text.
    String(&'a str),
    /// A whole number.
    Integer(i64),
    /// A finite number.
    Float(f64),
    /// True or false.
    Boolean(bool),
}

macro_rules! value_from {
    ($($from:ty => $variant:ident),*) => {$(
        impl<'a> From<$from> for Value<'a> {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
value_from!(&'a str => String, i64 => Integer, i32 => Integer, u32 => Integer, f64 => Float, bool => Boolean);

impl<'a> Value<'a> {
    /// Passes its tag and its encoding to `write`.
    pub(super) fn encode<T>(self, write: impl FnOnce(u8, &[u8]) -> T) -> T {
        match self {
            Self::String(text) => write(tag::STRING, text.as_bytes()),
            Self::Integer(number) => write(tag::INTEGER, &number.to_le_bytes()),
            Self::Float(number) => write(tag::FLOAT, &number.to_le_bytes()),
            Self::Boolean(truth) => write(tag::BOOLEAN, &[truth.into()]),
        }
    }

    #[inline]
    fn decode(tag: u8, bytes: &'a [u8]) -> Option<Self> {
        match (tag, bytes) {
            (tag::STRING, _) => str::from_utf8(bytes).ok().map(Self::String),
            (tag::INTEGER, _) => Some(Self::Integer(i64::from_le_bytes(bytes.try_into().ok()?))),
            (tag::FLOAT, _) => Some(f64::from_le_bytes(bytes.try_into().ok()?))
                .filter(|number| number.is_finite())
                .map(Self::Float),
            (tag::BOOLEAN, [truth @ (0 | 1)]) => Some(Self::Boolean(*truth == 1)),
            _ => None,
        }
    }
}

/// The properties of a message, read in place.
#[derive(Clone, Copy, Debug, Default)]
pub struct Properties<'a>(pub(crate) &'a [u8]);

impl<'a> Properties<'a> {
    /// The property of this name. Case matters.
    #[inline]
    pub fn get(self, name: &str) -> Option<Value<'a>> {
        entries::iter(self.0).find_map(|(tag, content)| {
            let (_, value) = split(tag, content).filter(|(found, _)| *found == name.as_bytes())?;
            Value::decode(tag, value)
        })
    }

    /// Each name and value, in the order in which they were set.
    pub fn iter(self) -> impl Iterator<Item = (&'a str, Value<'a>)> {
        entries::iter(self.0).filter_map(|(tag, content)| {
            let (name, value) = split(tag, content)?;
            Some((str::from_utf8(name).ok()?, Value::decode(tag, value)?))
        })
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0.is_empty() || self.iter().next().is_none()
    }
}

/// As an object.
impl Serialize for Properties<'_> {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.iter())
    }
}

/// The name and the encoded value in an entry, if it is a property.
#[inline]
pub(super) fn split(tag: u8, content: &[u8]) -> Option<(&[u8], &[u8])> {
    let (&length, rest) =
        content.split_first().filter(|_| (tag::STRING..=tag::BOOLEAN).contains(&tag))?;
    rest.split_at_checked(length.into())
}
