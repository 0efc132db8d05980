//! Receiving messages.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ops::ControlFlow::{Break, Continue};

use ringbus::{Event, Reader};

use crate::arguments::{create, required, wait};
use crate::bookmark::ringbus_bookmark;
use crate::message::{report_gap, ringbus_gap, ringbus_message};
use crate::realm::ringbus_channel;
use crate::selection::{ringbus_selection, ringbus_start};
use crate::status::{Failure, guard, release, ringbus_status};

/// Gets each selected message of a channel whole, once and in order, or a gap that covers it.
/// It never holds up anybody. A remote reader reconnects by itself.
pub struct ringbus_reader(Reader);

/// Makes a reader. `selection` may be NULL, for all messages.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_reader_open(
    channel: Option<&ringbus_channel>,
    selection: Option<&ringbus_selection>,
    start: Option<&ringbus_start>,
    reader: Option<&mut MaybeUninit<*mut ringbus_reader>>,
) -> ringbus_status {
    guard(|| {
        create(reader, "reader", || {
            // SAFETY: by the contract, its strings are NULL or C strings.
            let selection =
                selection.map(|selection| unsafe { selection.compile() }).transpose()?;
            let (channel, start) =
                (required(channel, "channel")?, required(start, "start")?.get()?);
            Ok(ringbus_reader(channel.0.reader(selection.unwrap_or_default(), start)?))
        })
    })
}

/// Waits for what comes next.
///
/// RINGBUS_OK: `message` is filled, and lent until this reader next reads, seeks or is closed.
/// RINGBUS_GAP: `gap` is filled. It must not be NULL, so that no reader can do without it.
/// RINGBUS_IDLE: nothing came in time. With a timeout of 0 that means caught up, unless there is
/// an outage.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_reader_next(
    reader: Option<&mut ringbus_reader>,
    timeout_ms: i64,
    message: Option<&mut MaybeUninit<ringbus_message>>,
    gap: Option<&mut MaybeUninit<ringbus_gap>>,
) -> ringbus_status {
    guard(|| {
        let (message, gap) = (required(message, "message")?, required(gap, "gap")?);
        match required(reader, "reader")?.0.next(wait(timeout_ms)?)? {
            Event::Message(next) => message.write(next.into()),
            Event::Gap(missed) => return Err(report_gap(missed, gap)),
            Event::Idle => return Err(Failure::idle()),
        };
        Ok(())
    })
}

/// Handles a message, which is lent until it returns, and says whether to go on. It must not use
/// the reader, throw, or longjmp.
pub type ringbus_message_handler =
    Option<unsafe extern "C" fn(message: &ringbus_message, context: *mut c_void) -> bool>;

/// Passes each message to `handler`, with `context`, which may be NULL. For small messages in
/// batches this is faster than ringbus_reader_next().
///
/// RINGBUS_OK: the handler returned false.
/// RINGBUS_GAP: `gap` is filled. It must not be NULL.
/// RINGBUS_IDLE: no further message came within the timeout.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_reader_for_each(
    reader: Option<&mut ringbus_reader>,
    timeout_ms: i64,
    handler: ringbus_message_handler,
    context: *mut c_void,
    gap: Option<&mut MaybeUninit<ringbus_gap>>,
) -> ringbus_status {
    guard(|| {
        let (handler, gap) = (required(handler, "handler")?, required(gap, "gap")?);
        required(reader, "reader")?.0.for_each(wait(timeout_ms)?, |event| match event {
            Event::Message(message) => {
                // SAFETY: by the contract, it is a function of this type, and `context` is its own.
                let goes_on = unsafe { handler(&message.into(), context) };
                if goes_on { Continue(()) } else { Break(Ok(())) }
            }
            Event::Gap(missed) => Break(Err(report_gap(missed, gap))),
            Event::Idle => Break(Err(Failure::idle())),
        })?
    })
}

/// Gives how far it has looked, selected or not. A reader that starts after this bookmark gets
/// exactly the messages and gaps that this one has yet to give.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_reader_bookmark(
    reader: Option<&ringbus_reader>,
    bookmark: Option<&mut MaybeUninit<ringbus_bookmark>>,
) -> ringbus_status {
    guard(|| {
        required(bookmark, "bookmark")?.write(required(reader, "reader")?.0.bookmark().into());
        Ok(())
    })
}

/// Moves the reader. If that is refused, it stays where it was.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_reader_seek(
    reader: Option<&mut ringbus_reader>,
    start: Option<&ringbus_start>,
) -> ringbus_status {
    guard(|| Ok(required(reader, "reader")?.0.seek(required(start, "start")?.get()?)?))
}

/// Why a remote reader has no connection just now, or RINGBUS_OK. It keeps trying whenever it is
/// read, and meanwhile is idle.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_reader_outage(reader: Option<&ringbus_reader>) -> ringbus_status {
    guard(|| {
        required(reader, "reader")?.0.outage().map_or(Ok(()), |cause| Err(cause.clone().into()))
    })
}

/// Releases a reader.
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_reader_close(reader: Option<Box<ringbus_reader>>) {
    release(reader);
}
