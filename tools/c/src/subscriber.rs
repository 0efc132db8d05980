//! Named subscribers: adding and removing them, and settling their messages.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::time::Duration;

use ringbus::{Seq, Subscriber, SubscriberOptions};

use crate::arguments::{array, check_reserved, create, required, text};
use crate::realm::ringbus_channel;
use crate::selection::{ringbus_selection, ringbus_start};
use crate::status::{Outcome, guard, release, ringbus_status};

/// One worker of a named subscriber, whose place the server keeps. Workers of the same name share
/// its messages. A message that is taken is leased to the worker until it is settled, and comes
/// again if the lease runs out first. Each take and each verdict waits for the server's disk, so
/// handle many at a time where speed matters.
pub struct ringbus_subscriber(pub(crate) Subscriber);

/// The settings of a new subscriber. Zero is the default of each field.
#[repr(C)]
pub struct ringbus_subscriber_options {
    /// Which messages it gets; all by default.
    pub selection: ringbus_selection,
    /// Where it begins; now by default.
    pub start: ringbus_start,
    /// How long a lease lasts; 30 seconds by default.
    pub ack_wait_ms: u64,
    /// The pause before the second try, which doubles with each further one; 1 second by default.
    pub backoff_ms: u64,
    /// How often a message is delivered before it becomes a dead letter; 10 times by default.
    pub max_tries: u32,
    /// For later versions. It must be zero.
    pub reserved: [u64; 4],
}

impl ringbus_subscriber_options {
    unsafe fn get(&self) -> Outcome<SubscriberOptions> {
        check_reserved(&self.reserved)?;
        // SAFETY: by the contract, its strings are NULL or C strings.
        let selection = unsafe { self.selection.compile() }?;
        let mut options = SubscriberOptions::new().selection(&selection).start(self.start.get()?);
        if self.ack_wait_ms != 0 {
            options = options.ack_wait(Duration::from_millis(self.ack_wait_ms));
        }
        if self.backoff_ms != 0 {
            options = options.backoff(Duration::from_millis(self.backoff_ms));
        }
        Ok(if self.max_tries != 0 { options.max_tries(self.max_tries) } else { options })
    }
}

/// Adds a subscriber, or fails with RINGBUS_ALREADY_EXISTS. This needs the right to administer the
/// channel. `options` may be NULL.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_channel_add_subscriber(
    channel: Option<&ringbus_channel>,
    name: *const c_char,
    options: Option<&ringbus_subscriber_options>,
) -> ringbus_status {
    guard(|| {
        // SAFETY: by the contract, the strings are NULL or C strings.
        let (name, options) =
            unsafe { (text(name, "name")?, options.map(|options| options.get())) };
        let options = options.transpose()?.unwrap_or_default();
        Ok(required(channel, "channel")?.0.add_subscriber(name, &options)?)
    })
}

/// Removes a subscriber, with its place. This needs the right to administer the channel.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_channel_remove_subscriber(
    channel: Option<&ringbus_channel>,
    name: *const c_char,
) -> ringbus_status {
    guard(|| {
        // SAFETY: by the contract, it is NULL or a C string.
        let name = unsafe { text(name, "name") }?;
        Ok(required(channel, "channel")?.0.remove_subscriber(name)?)
    })
}

/// Makes a worker of the subscriber of this name.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_subscriber_open(
    channel: Option<&ringbus_channel>,
    name: *const c_char,
    subscriber: Option<&mut MaybeUninit<*mut ringbus_subscriber>>,
) -> ringbus_status {
    guard(|| {
        create(subscriber, "subscriber", || {
            // SAFETY: by the contract, it is NULL or a C string.
            let name = unsafe { text(name, "name") }?;
            Ok(ringbus_subscriber(required(channel, "channel")?.0.subscriber(name)?))
        })
    })
}

/// `seqs` must be NULL, or point to `count` numbers.
unsafe fn settle(
    subscriber: Option<&mut ringbus_subscriber>,
    seqs: *const u64,
    count: usize,
    verdict: impl FnOnce(&mut Subscriber, &mut dyn Iterator<Item = Seq>) -> Outcome,
) -> ringbus_status {
    guard(|| {
        // SAFETY: the caller vouches for them.
        let seqs = unsafe { array(seqs, count, "seqs") }?;
        verdict(&mut required(subscriber, "subscriber")?.0, &mut seqs.iter().copied().map(Seq::new))
    })
}

/// Finishes these messages for good. That works even after their lease has ended, unless they have
/// since become dead letters or been lost, which is RINGBUS_TOO_LATE.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_subscriber_ack(
    subscriber: Option<&mut ringbus_subscriber>,
    seqs: *const u64,
    count: usize,
) -> ringbus_status {
    // SAFETY: by the contract, there are `count` numbers.
    unsafe { settle(subscriber, seqs, count, |it, seqs| Ok(it.ack(seqs)?)) }
}

/// Gives them back as failed. They come again after the backoff, or become dead letters with this
/// reason if that was their last try. Like the next three, this is RINGBUS_TOO_LATE if the lease of
/// any has ended; the others are settled nevertheless.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_subscriber_retry(
    subscriber: Option<&mut ringbus_subscriber>,
    seqs: *const u64,
    count: usize,
    reason: *const c_char,
) -> ringbus_status {
    // SAFETY: by the contract, there are `count` numbers, and `reason` is NULL or a C string.
    unsafe {
        settle(subscriber, seqs, count, |it, seqs| Ok(it.retry(seqs, text(reason, "reason")?)?))
    }
}

/// Makes them dead letters at once, with this reason.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_subscriber_reject(
    subscriber: Option<&mut ringbus_subscriber>,
    seqs: *const u64,
    count: usize,
    reason: *const c_char,
) -> ringbus_status {
    // SAFETY: by the contract, there are `count` numbers, and `reason` is NULL or a C string.
    unsafe {
        settle(subscriber, seqs, count, |it, seqs| Ok(it.reject(seqs, text(reason, "reason")?)?))
    }
}

/// Gives them back untried. They can be taken again at once, and this take does not count.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_subscriber_release(
    subscriber: Option<&mut ringbus_subscriber>,
    seqs: *const u64,
    count: usize,
) -> ringbus_status {
    // SAFETY: by the contract, there are `count` numbers.
    unsafe { settle(subscriber, seqs, count, |it, seqs| Ok(it.release(seqs)?)) }
}

/// Has their lease end this long from now, which may be up to a day.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_subscriber_extend(
    subscriber: Option<&mut ringbus_subscriber>,
    seqs: *const u64,
    count: usize,
    lease_ms: u64,
) -> ringbus_status {
    let lease = Duration::from_millis(lease_ms);
    // SAFETY: by the contract, there are `count` numbers.
    unsafe { settle(subscriber, seqs, count, |it, seqs| Ok(it.extend(seqs, lease)?)) }
}

/// Why a worker has no connection just now, or RINGBUS_OK. Meanwhile its takes come back empty.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_subscriber_outage(
    subscriber: Option<&ringbus_subscriber>,
) -> ringbus_status {
    guard(|| {
        required(subscriber, "subscriber")?
            .0
            .outage()
            .map_or(Ok(()), |cause| Err(cause.clone().into()))
    })
}

/// Releases a worker. Messages that it has not settled come again.
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_subscriber_close(subscriber: Option<Box<ringbus_subscriber>>) {
    release(subscriber);
}
