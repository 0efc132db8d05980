//! What readers and subscribers are given: messages, their properties, and gaps.

use std::ffi::{c_char, c_void};
use std::mem::{MaybeUninit, transmute};
use std::ptr;

use ringbus::{Gap, GapReason, Message, Properties, Value};

use crate::arguments::{offer, required, ringbus_str, text};
use crate::status::{Failure, Outcome, guard, ringbus_status};

/// As the count of a gap: nobody knows, as after a power cut.
pub const RINGBUS_COUNT_UNKNOWN: u64 = 0;

/// A stored message. What it points to is lent: the call that gave it says for how long.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ringbus_message {
    /// Its number in the channel.
    pub seq: u64,
    /// When it was stored, in nanoseconds since 1970 UTC.
    pub time_ns: u64,
    /// Its type.
    pub type_name: ringbus_str,
    /// Its bytes, exactly as sent, at any alignment.
    pub payload: *const c_void,
    /// How many they are.
    pub size: usize,
    /// Where the library finds its properties.
    opaque: [*const c_void; 2],
}

impl From<Message<'_>> for ringbus_message {
    #[inline(always)]
    fn from(message: Message<'_>) -> Self {
        Self {
            seq: message.seq().get(),
            time_ns: message.time().nanos(),
            type_name: message.type_name().into(),
            payload: message.payload().as_ptr().cast(),
            size: message.payload().len(),
            // SAFETY: they are one slice, and the compiler checks that the sizes agree.
            opaque: unsafe {
                transmute::<Properties<'_>, [*const c_void; 2]>(message.properties())
            },
        }
    }
}

impl ringbus_message {
    unsafe fn properties(&self) -> Properties<'_> {
        if self.opaque == [ptr::null(); 2] {
            return Properties::default();
        }
        // SAFETY: by the contract, the library filled it, and what it lent is still there.
        unsafe { transmute::<[*const c_void; 2], Properties<'_>>(self.opaque) }
    }
}

/// Why messages are missed.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum ringbus_gap_reason {
    /// None of the others.
    RINGBUS_GAP_OTHER = 0,
    /// The ring came round before the reader got there.
    RINGBUS_GAP_OVERWRITTEN = 1,
    /// Their frames fail their checksums.
    RINGBUS_GAP_DAMAGED = 2,
    /// The machine stopped before they reached the disk, if they existed at all.
    RINGBUS_GAP_POWER_CUT = 3,
    /// A join could not carry them here. The gap is one number long, and stands where they would.
    RINGBUS_GAP_UPSTREAM = 4,
}

/// A run of sequence numbers that will never come, whether they would have been selected or not.
#[repr(C)]
pub struct ringbus_gap {
    /// The first number missed.
    pub first: u64,
    /// The last number missed.
    pub last: u64,
    /// How many messages are missed, or RINGBUS_COUNT_UNKNOWN.
    pub count: u64,
    /// Why.
    pub reason: ringbus_gap_reason,
}

/// Hands a gap to the caller. It counts as a failure, so that one who looks only for those sees it.
#[cold]
#[inline(never)]
pub(crate) fn report_gap(gap: Gap, place: &mut MaybeUninit<ringbus_gap>) -> Failure {
    use ringbus_gap_reason::*;

    place.write(ringbus_gap {
        first: gap.first.get(),
        last: gap.last.get(),
        count: gap.count().unwrap_or(RINGBUS_COUNT_UNKNOWN),
        reason: match gap.reason {
            GapReason::Overwritten => RINGBUS_GAP_OVERWRITTEN,
            GapReason::Damaged => RINGBUS_GAP_DAMAGED,
            GapReason::PowerCut => RINGBUS_GAP_POWER_CUT,
            GapReason::Upstream(_) => RINGBUS_GAP_UPSTREAM,
            _ => RINGBUS_GAP_OTHER,
        },
    });
    Failure::new(ringbus_status::RINGBUS_GAP, format_args!("missed {gap}"), None)
}

/// The type of a property's value.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum ringbus_value_kind {
    /// There is no such property.
    RINGBUS_VALUE_NONE = 0,
    RINGBUS_VALUE_STRING = 1,
    RINGBUS_VALUE_INTEGER = 2,
    RINGBUS_VALUE_FLOAT = 3,
    RINGBUS_VALUE_BOOLEAN = 4,
}

/// A property's value, in the field that `kind` names. The others are zero or empty.
#[repr(C)]
pub struct ringbus_value {
    pub kind: ringbus_value_kind,
    pub boolean: bool,
    pub integer: i64,
    pub floating: f64,
    /// Lent for as long as the message is.
    pub string: ringbus_str,
}

impl From<Option<Value<'_>>> for ringbus_value {
    fn from(value: Option<Value<'_>>) -> Self {
        use ringbus_value_kind::*;

        let none = Self {
            kind: RINGBUS_VALUE_NONE,
            boolean: false,
            integer: 0,
            floating: 0.0,
            string: "".into(),
        };
        match value {
            None => none,
            Some(Value::String(text)) => {
                Self { kind: RINGBUS_VALUE_STRING, string: text.into(), ..none }
            }
            Some(Value::Integer(integer)) => Self { kind: RINGBUS_VALUE_INTEGER, integer, ..none },
            Some(Value::Float(floating)) => Self { kind: RINGBUS_VALUE_FLOAT, floating, ..none },
            Some(Value::Boolean(boolean)) => Self { kind: RINGBUS_VALUE_BOOLEAN, boolean, ..none },
        }
    }
}

/// Gives the property of this name, or RINGBUS_VALUE_NONE. Case matters.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_message_property(
    message: Option<&ringbus_message>,
    name: *const c_char,
    value: Option<&mut MaybeUninit<ringbus_value>>,
) -> ringbus_status {
    guard(|| {
        // SAFETY: by the contract, the message is still lent, and `name` is NULL or a C string.
        let found = unsafe { required(message, "message")?.properties().get(text(name, "name")?) };
        put_value(value, found)
    })
}

/// Gives the properties in the order in which they were set, from index 0, and RINGBUS_VALUE_NONE
/// past the last. `name` may be NULL.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_message_property_at(
    message: Option<&ringbus_message>,
    index: usize,
    name: Option<&mut MaybeUninit<ringbus_str>>,
    value: Option<&mut MaybeUninit<ringbus_value>>,
) -> ringbus_status {
    guard(|| {
        // SAFETY: by the contract, the message is still lent.
        let found = unsafe { required(message, "message")?.properties() }.iter().nth(index);
        offer(name, found.map_or("", |(name, _)| name).into());
        put_value(value, found.map(|(_, value)| value))
    })
}

fn put_value(place: Option<&mut MaybeUninit<ringbus_value>>, value: Option<Value<'_>>) -> Outcome {
    required(place, "value")?.write(value.into());
    Ok(())
}
