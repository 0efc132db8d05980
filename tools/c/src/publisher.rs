//! Sending, and waiting for the confirmation.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use ringbus::Publisher;

use crate::arguments::{array, create, offer, required, ringbus_str, wait};
use crate::batch::ringbus_batch;
use crate::bookmark::ringbus_bookmark;
use crate::metadata::ringbus_metadata;
use crate::realm::ringbus_channel;
use crate::status::{guard, release, ringbus_status};

/// Appends messages to a channel. When a send returns RINGBUS_OK, readers can see the message, and
/// it survives the death of any process. A send that fails has stored nothing, unless its status
/// is RINGBUS_SYNC_FAILED or RINGBUS_OUTCOME_UNKNOWN. A remote publisher reconnects by itself.
pub struct ringbus_publisher(Publisher);

/// Makes a publisher. Make one for each thread.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_publisher_open(
    channel: Option<&ringbus_channel>,
    publisher: Option<&mut MaybeUninit<*mut ringbus_publisher>>,
) -> ringbus_status {
    guard(|| {
        create(publisher, "publisher", || {
            Ok(ringbus_publisher(required(channel, "channel")?.0.publisher()?))
        })
    })
}

/// Sets how long a send waits for a ring that cannot take it yet, as when the server has been
/// stopped or cannot be reached. The default is 10 seconds.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_publisher_set_timeout(
    publisher: Option<&mut ringbus_publisher>,
    timeout_ms: i64,
) -> ringbus_status {
    guard(|| {
        required(publisher, "publisher")?.0.set_timeout(wait(timeout_ms)?);
        Ok(())
    })
}

/// Stores one message, and gives the place just after it. A type is 1 to 255 bytes with no control
/// characters, and a payload up to 1 MiB. `metadata` and `bookmark` may be NULL.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_publisher_send(
    publisher: Option<&mut ringbus_publisher>,
    type_name: ringbus_str,
    payload: *const c_void,
    size: usize,
    metadata: Option<&ringbus_metadata>,
    bookmark: Option<&mut MaybeUninit<ringbus_bookmark>>,
) -> ringbus_status {
    guard(|| {
        let publisher = &mut required(publisher, "publisher")?.0;
        // SAFETY: by the contract, each is NULL or as long as stated.
        let (type_name, payload) =
            unsafe { (type_name.get("type_name")?, array(payload.cast(), size, "payload")?) };
        let stored = match metadata {
            None => publisher.send(type_name, payload)?,
            Some(metadata) => publisher.send_with(type_name, payload, &metadata.0)?,
        };
        offer(bookmark, stored.into());
        Ok(())
    })
}

/// As ringbus_publisher_send(), but the message, and all before it, survive a power cut.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_publisher_send_synced(
    mut publisher: Option<&mut ringbus_publisher>,
    type_name: ringbus_str,
    payload: *const c_void,
    size: usize,
    metadata: Option<&ringbus_metadata>,
    bookmark: Option<&mut MaybeUninit<ringbus_bookmark>>,
) -> ringbus_status {
    let sender = publisher.as_deref_mut();
    // SAFETY: it has the same contract.
    match unsafe { ringbus_publisher_send(sender, type_name, payload, size, metadata, bookmark) } {
        ringbus_status::RINGBUS_OK => ringbus_publisher_sync(publisher),
        failure => failure,
    }
}

/// Stores all of a batch or none of it, and gives the place after its last message. The batch
/// stays as it is, and an empty one is refused. `bookmark` may be NULL.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_publisher_send_batch(
    publisher: Option<&mut ringbus_publisher>,
    batch: Option<&ringbus_batch>,
    bookmark: Option<&mut MaybeUninit<ringbus_bookmark>>,
) -> ringbus_status {
    guard(|| {
        let stored =
            required(publisher, "publisher")?.0.send_batch(&required(batch, "batch")?.0)?;
        offer(bookmark, stored.into());
        Ok(())
    })
}

/// Makes all that has been sent survive a power cut.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_publisher_sync(
    publisher: Option<&mut ringbus_publisher>,
) -> ringbus_status {
    guard(|| Ok(required(publisher, "publisher")?.0.sync()?))
}

/// Releases a publisher.
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_publisher_close(publisher: Option<Box<ringbus_publisher>>) {
    release(publisher);
}
