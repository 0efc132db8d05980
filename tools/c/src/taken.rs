//! Taking a subscriber's messages, and going through them.

use std::mem::MaybeUninit;
use std::rc::Rc;
use std::vec;

use ringbus::{Gap, Seq, Taken, Work};

use crate::arguments::{create, offer, required, wait};
use crate::message::{report_gap, ringbus_gap, ringbus_message};
use crate::status::{Failure, guard, release, ringbus_status};
use crate::subscriber::ringbus_subscriber;

/// The gaps and messages from one take. It owns them, so they can be worked on while others are
/// settled or taken.
pub struct ringbus_taken {
    rest: vec::IntoIter<Result<(ringbus_message, u32), Gap>>,
    seqs: Vec<u64>,
    /// What the messages point into. Unlike a `Box`, an `Rc` may move while such pointers exist.
    _owner: Rc<Taken>,
}

impl From<Taken> for ringbus_taken {
    fn from(taken: Taken) -> Self {
        let taken = Rc::new(taken);
        let items = taken.iter().map(|work| match work {
            Work::Message { message, tries } => Ok((message.into(), tries)),
            Work::Gap(gap) => Err(gap),
        });
        let rest = items.collect::<Vec<_>>().into_iter();
        Self { rest, seqs: taken.seqs().map(Seq::get).collect(), _owner: taken }
    }
}

/// Leases up to `most` messages and about 2 MiB, as soon as there is one, or a gap. If nothing comes
/// in time, the status is RINGBUS_IDLE and `*taken` is NULL.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_subscriber_take(
    subscriber: Option<&mut ringbus_subscriber>,
    most: usize,
    timeout_ms: i64,
    taken: Option<&mut MaybeUninit<*mut ringbus_taken>>,
) -> ringbus_status {
    guard(|| {
        create(taken, "taken", || {
            let taken = required(subscriber, "subscriber")?.0.take(most, wait(timeout_ms)?)?;
            if taken.is_empty() { Err(Failure::idle()) } else { Ok(taken.into()) }
        })
    })
}

/// Gives its gaps, and then its messages.
///
/// RINGBUS_OK: `message` is filled, and lent until ringbus_taken_free(). `tries`, which may be
/// NULL, is how often it has been taken, including this time.
/// RINGBUS_GAP: `gap` is filled. It must not be NULL.
/// RINGBUS_IDLE: there is no more.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_taken_next(
    taken: Option<&mut ringbus_taken>,
    message: Option<&mut MaybeUninit<ringbus_message>>,
    gap: Option<&mut MaybeUninit<ringbus_gap>>,
    tries: Option<&mut MaybeUninit<u32>>,
) -> ringbus_status {
    guard(|| {
        let (message, gap) = (required(message, "message")?, required(gap, "gap")?);
        let next = required(taken, "taken")?.rest.next().ok_or(Failure::idle())?;
        let (next, count) = next.map_err(|missed| report_gap(missed, gap))?;
        message.write(next);
        offer(tries, count);
        Ok(())
    })
}

/// Gives the numbers of all its messages, to settle them at once. They are lent until ringbus_taken_free().
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_taken_seqs(
    taken: Option<&ringbus_taken>,
    seqs: Option<&mut MaybeUninit<*const u64>>,
    count: Option<&mut MaybeUninit<usize>>,
) -> ringbus_status {
    guard(|| {
        let all = &required(taken, "taken")?.seqs;
        required(seqs, "seqs")?.write(all.as_ptr());
        required(count, "count")?.write(all.len());
        Ok(())
    })
}

/// Releases its memory. It settles nothing.
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_taken_free(taken: Option<Box<ringbus_taken>>) {
    release(taken);
}
