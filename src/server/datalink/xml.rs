//! Writes the elements and values of INFO replies. Nothing here does I/O.

use std::fmt::{Display, Write};

use quick_xml::escape::escape;

use super::reply::micros;
use crate::message::Time;

/// A document that has attributes and no text.
#[derive(Debug, Default)]
pub struct Xml {
    text: String,
    /// Whether the last tag can still take attributes.
    is_in_tag: bool,
    value: String,
}

impl Xml {
    pub fn open(&mut self, name: &str) -> &mut Self {
        self.text.extend([if self.is_in_tag { "><" } else { "<" }, name]);
        self.is_in_tag = true;
        self
    }

    pub fn set(&mut self, name: &str, value: impl Display) -> &mut Self {
        self.value.clear();
        write!(self.value, "{value}").expect("a string takes any text");
        // XML has no way to spell these.
        let is_forbidden = |it: char| it.is_control() || matches!(it, '\u{fffe}' | '\u{ffff}');
        if self.value.contains(is_forbidden) {
            self.value = self.value.replace(is_forbidden, "\u{fffd}");
        }
        self.text.extend([" ", name, "=\"", &escape(self.value.as_str()), "\""]);
        self
    }

    /// A missing value is a dash.
    pub fn set_some(&mut self, name: &str, value: Option<impl Display>) -> &mut Self {
        match value {
            Some(value) => self.set(name, value),
            None => self.set(name, "-"),
        }
    }

    pub fn set_decimal(&mut self, name: &str, value: impl Into<Option<f64>>) -> &mut Self {
        self.set_some(name, value.into().map(|value| format!("{value:.1}")))
    }

    pub fn set_micros(&mut self, name: &str, time: impl Into<Option<i64>>) -> &mut Self {
        match time.into().and_then(|time| jiff::Timestamp::from_microsecond(time).ok()) {
            Some(time) => self.set(name, format_args!("{time:.6}")),
            None => self.set(name, "-"),
        }
    }

    pub fn set_time(&mut self, name: &str, time: impl Into<Option<Time>>) -> &mut Self {
        self.set_micros(name, time.into().map(|time| micros(time) as i64))
    }

    pub fn close(&mut self, name: &str) -> &mut Self {
        match std::mem::take(&mut self.is_in_tag) {
            true => self.text.push_str("/>"),
            false => self.text.extend(["</", name, ">"]),
        }
        self
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.text.as_bytes()
    }
}
