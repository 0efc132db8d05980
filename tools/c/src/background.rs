//! Sending without waiting.

use std::ffi::{c_int, c_void};
use std::io::{Write, stderr};
use std::mem::MaybeUninit;
use std::sync::Once;

use ringbus::{BackgroundPublisher, Backlog, Bookmark};

use crate::arguments::{array, check_reserved, create, offer, required, ringbus_str, wait};
use crate::bookmark::ringbus_bookmark;
use crate::metadata::ringbus_metadata;
use crate::realm::ringbus_channel;
use crate::status::{Outcome, guard, ringbus_status};

/// A publisher that queues messages, and stores them from a thread of its own: once each and in
/// order, through disconnections and restarts of the server. Until it is confirmed a message is
/// only in this process's memory. After any failure, ringbus_error_unconfirmed() says which are not.
pub struct ringbus_background(BackgroundPublisher);

/// How much a background publisher may have unconfirmed. Zero is the default of each field.
#[repr(C)]
pub struct ringbus_backlog {
    /// The most messages; a million by default.
    pub messages: u64,
    /// The most bytes; 16 MiB by default.
    pub bytes: usize,
    /// For later versions. It must be zero.
    pub reserved: [u64; 4],
}

/// Makes a background publisher. While its backlog is full, a send blocks for up to `timeout_ms`.
/// `backlog` may be NULL.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_background_open(
    channel: Option<&ringbus_channel>,
    backlog: Option<&ringbus_backlog>,
    timeout_ms: i64,
    background: Option<&mut MaybeUninit<*mut ringbus_background>>,
) -> ringbus_status {
    guard(|| {
        create(background, "background", || {
            let mut limits = Backlog { timeout: wait(timeout_ms)?, ..Backlog::default() };
            if let Some(backlog) = backlog {
                check_reserved(&backlog.reserved)?;
                if backlog.messages != 0 {
                    limits.messages = backlog.messages;
                }
                if backlog.bytes != 0 {
                    limits.bytes = backlog.bytes;
                }
            }
            let publisher = required(channel, "channel")?.0.background_publisher(limits)?;
            flush_at_exit(&publisher);
            Ok(ringbus_background(publisher))
        })
    })
}

fn flush_at_exit(publisher: &BackgroundPublisher) {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> c_int;
    }
    extern "C" fn flush() {
        guard(|| {
            for error in BackgroundPublisher::flush_enlisted() {
                let _ =
                    writeln!(stderr(), "ringbus: a background publisher was left open: {error}");
            }
            Ok(())
        });
    }

    static HOOK: Once = Once::new();
    // It fails only for want of memory, which ends the process at Rust's next allocation.
    HOOK.call_once(|| _ = atexit(flush));
    publisher.enlist();
}

/// Queues a copy of a message, and gives its ticket: 1 for the first, and so on. If it fails, this
/// message is not queued. `metadata` and `ticket` may be NULL.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_background_send(
    background: Option<&mut ringbus_background>,
    type_name: ringbus_str,
    payload: *const c_void,
    size: usize,
    metadata: Option<&ringbus_metadata>,
    ticket: Option<&mut MaybeUninit<u64>>,
) -> ringbus_status {
    guard(|| {
        let publisher = &mut required(background, "background")?.0;
        // SAFETY: by the contract, each is NULL or as long as stated.
        let (type_name, payload) =
            unsafe { (type_name.get("type_name")?, array(payload.cast(), size, "payload")?) };
        let queued = match metadata {
            None => publisher.send(type_name, payload)?,
            Some(metadata) => publisher.send_with(type_name, payload, &metadata.0)?,
        };
        offer(ticket, queued);
        Ok(())
    })
}

/// Waits until all is confirmed, and gives the place after the last message, if any was sent.
/// After a timeout the rest are still on their way. `bookmark` may be NULL.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_background_flush(
    background: Option<&mut ringbus_background>,
    timeout_ms: i64,
    bookmark: Option<&mut MaybeUninit<ringbus_bookmark>>,
) -> ringbus_status {
    guard(|| offer_last(bookmark, required(background, "background")?.0.flush(wait(timeout_ms)?)))
}

/// Flushes, and releases the publisher whatever the status. Messages that it reports as unconfirmed
/// are not tried again, but a try that has begun may store them. Both pointers may be NULL.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_background_close(
    background: Option<Box<ringbus_background>>,
    timeout_ms: i64,
    bookmark: Option<&mut MaybeUninit<ringbus_bookmark>>,
) -> ringbus_status {
    guard(|| {
        let Some(background) = background else { return Ok(()) };
        offer_last(bookmark, background.0.close(wait(timeout_ms)?))
    })
}

fn offer_last(
    place: Option<&mut MaybeUninit<ringbus_bookmark>>,
    flushed: ringbus::Result<Option<Bookmark>>,
) -> Outcome {
    if let Some(last) = flushed? {
        offer(place, last.into());
    }
    Ok(())
}
