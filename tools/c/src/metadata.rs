//! The properties and delivery options that go with a message.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::time::Duration;

use ringbus::{Metadata, Time, Value};

use crate::arguments::{create, required, ringbus_str, text};
use crate::status::{Outcome, guard, release, ringbus_status};

/// Typed properties and delivery options, ready to go with any number of messages. There may be
/// 256 properties, and 60 KiB in all. Setting a property replaces any of that name.
pub struct ringbus_metadata(pub(crate) Metadata);

fn edit(
    metadata: Option<&mut ringbus_metadata>,
    change: impl FnOnce(&mut Metadata) -> Outcome<&mut Metadata>,
) -> ringbus_status {
    guard(|| change(&mut required(metadata, "metadata")?.0).map(drop))
}

/// Makes one with nothing in it.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_metadata_new(
    metadata: Option<&mut MaybeUninit<*mut ringbus_metadata>>,
) -> ringbus_status {
    guard(|| create(metadata, "metadata", || Ok(ringbus_metadata(Metadata::new()))))
}

/// Sets a property to a copy of some text.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_metadata_set_string(
    metadata: Option<&mut ringbus_metadata>,
    name: *const c_char,
    value: ringbus_str,
) -> ringbus_status {
    // SAFETY: by the contract, both are NULL or valid.
    edit(metadata, |it| Ok(unsafe { it.set(text(name, "name")?, value.get("value")?) }?))
}

/// Sets a property to a whole number.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_metadata_set_integer(
    metadata: Option<&mut ringbus_metadata>,
    name: *const c_char,
    value: i64,
) -> ringbus_status {
    // SAFETY: by the contract, it is NULL or a C string.
    edit(metadata, |it| Ok(it.set(unsafe { text(name, "name") }?, Value::Integer(value))?))
}

/// Sets a property to a finite number.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_metadata_set_float(
    metadata: Option<&mut ringbus_metadata>,
    name: *const c_char,
    value: f64,
) -> ringbus_status {
    // SAFETY: by the contract, it is NULL or a C string.
    edit(metadata, |it| Ok(it.set(unsafe { text(name, "name") }?, Value::Float(value))?))
}

/// Sets a property to true or false.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_metadata_set_boolean(
    metadata: Option<&mut ringbus_metadata>,
    name: *const c_char,
    value: bool,
) -> ringbus_status {
    // SAFETY: by the contract, it is NULL or a C string.
    edit(metadata, |it| Ok(it.set(unsafe { text(name, "name") }?, Value::Boolean(value))?))
}

/// Has named subscribers get the message only this long after it is stored.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_metadata_set_delay(
    metadata: Option<&mut ringbus_metadata>,
    delay_ms: u64,
) -> ringbus_status {
    edit(metadata, |it| Ok(it.delay(Duration::from_millis(delay_ms))?))
}

/// The same, until a time in nanoseconds since 1970 UTC. With both, the later counts.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_metadata_set_not_before(
    metadata: Option<&mut ringbus_metadata>,
    time_ns: u64,
) -> ringbus_status {
    edit(metadata, |it| Ok(it.not_before(Time::from_nanos(time_ns))?))
}

/// Makes the message a dead letter for each subscriber that has not finished it this long after it is due.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_metadata_set_time_to_live(
    metadata: Option<&mut ringbus_metadata>,
    span_ms: u64,
) -> ringbus_status {
    edit(metadata, |it| Ok(it.time_to_live(Duration::from_millis(span_ms))?))
}

/// Names a subscriber that the message is for. Once any is named, no other gets it.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_metadata_add_recipient(
    metadata: Option<&mut ringbus_metadata>,
    subscriber: *const c_char,
) -> ringbus_status {
    // SAFETY: by the contract, it is NULL or a C string.
    edit(metadata, |it| Ok(it.add_recipient(unsafe { text(subscriber, "subscriber") }?)?))
}

/// Empties it, and keeps its memory.
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_metadata_clear(metadata: Option<&mut ringbus_metadata>) {
    if let Some(metadata) = metadata {
        metadata.0.clear();
    }
}

/// Releases it.
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_metadata_free(metadata: Option<Box<ringbus_metadata>>) {
    release(metadata);
}
