//! Gathering messages to be stored together.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use ringbus::Batch;

use crate::arguments::{array, create, required, ringbus_str};
use crate::metadata::ringbus_metadata;
use crate::status::{guard, release, ringbus_status};

/// Messages to be stored together, under consecutive numbers. A channel takes a batch of up to
/// 4 MiB, or just under an eighth of a ring that is smaller than 32 MiB.
pub struct ringbus_batch(pub(crate) Batch);

/// Makes an empty batch.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_batch_new(
    batch: Option<&mut MaybeUninit<*mut ringbus_batch>>,
) -> ringbus_status {
    guard(|| create(batch, "batch", || Ok(ringbus_batch(Batch::new()))))
}

/// Adds a copy of a message. `metadata` may be NULL.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_batch_add(
    batch: Option<&mut ringbus_batch>,
    type_name: ringbus_str,
    payload: *const c_void,
    size: usize,
    metadata: Option<&ringbus_metadata>,
) -> ringbus_status {
    guard(|| {
        let batch = &mut required(batch, "batch")?.0;
        // SAFETY: by the contract, each is NULL or as long as stated.
        let (type_name, payload) =
            unsafe { (type_name.get("type_name")?, array(payload.cast(), size, "payload")?) };
        Ok(match metadata {
            None => batch.push(type_name, payload),
            Some(metadata) => batch.push_with(type_name, payload, &metadata.0),
        }?)
    })
}

/// Adds `count` messages of one type, whose payloads lie end to end, each `size` bytes long. It is
/// faster than a call for each. If one does not fit, those before it stay. `metadata` may be NULL.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_batch_add_array(
    batch: Option<&mut ringbus_batch>,
    type_name: ringbus_str,
    payloads: *const c_void,
    size: usize,
    count: usize,
    metadata: Option<&ringbus_metadata>,
) -> ringbus_status {
    guard(|| {
        let batch = &mut required(batch, "batch")?.0;
        // SAFETY: by the contract, each is NULL or as long as stated.
        let (type_name, all) = unsafe {
            (
                type_name.get("type_name")?,
                array(payloads.cast(), size.saturating_mul(count), "payloads")?,
            )
        };
        let mut payloads = (0..count).map(|index| &all[index * size..][..size]);
        Ok(match metadata {
            None => payloads.try_for_each(|payload| batch.push(type_name, payload)),
            Some(metadata) => {
                payloads.try_for_each(|payload| batch.push_with(type_name, payload, &metadata.0))
            }
        }?)
    })
}

/// How many messages it holds; 0 for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_batch_count(batch: Option<&ringbus_batch>) -> usize {
    batch.map_or(0, |batch| batch.0.len())
}

/// Its size, as the limit on a batch counts it; 0 for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_batch_size(batch: Option<&ringbus_batch>) -> usize {
    batch.map_or(0, |batch| batch.0.bytes())
}

/// Empties it, and keeps its memory.
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_batch_clear(batch: Option<&mut ringbus_batch>) {
    if let Some(batch) = batch {
        batch.0.clear();
    }
}

/// Releases it.
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_batch_free(batch: Option<Box<ringbus_batch>>) {
    release(batch);
}
