//! The stretch of time that a message's data covers, which DataLink carries with each packet.

use crate::message::{Message, Seq, Time, Value};

/// The integer property that holds [`Span::start`].
pub(super) const DATA_START: &str = "data_start";
/// The integer property that holds [`Span::end`].
pub(super) const DATA_END: &str = "data_end";

/// In microseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Span {
    pub start: i64,
    pub end: i64,
}

/// One message's number and times.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Mark {
    pub seq: Seq,
    pub time: Time,
    pub span: Span,
}

impl Span {
    /// Where a property is missing or no integer, the time at which it was stored stands in.
    #[inline]
    pub fn of(message: Message<'_>) -> Self {
        let micros = |name| match message.properties().get(name) {
            Some(Value::Integer(micros)) => micros,
            _ => (message.time().nanos() / 1000) as i64,
        };
        Self { start: micros(DATA_START), end: micros(DATA_END) }
    }
}

impl Mark {
    #[inline]
    pub fn of(message: Message<'_>) -> Self {
        Self { seq: message.seq(), time: message.time(), span: Span::of(message) }
    }
}
