//! Shares one channel's summary among all who ask, and bounds the memory of a realm's summaries.
//!
//! Those who ask do the work, one at a time and a slice each, while the others wait without a
//! thread. So nothing runs when nobody asks, and one update serves all who asked before it began.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::summary::{Limits, Progress, Summary};
use super::{Held, SLICE};
use crate::error::Result;
use crate::server::hosted::Hosted;
use crate::server::{Realm, blocking, lock};

/// Room for some 180,000 types of a usual length.
const LIMITS: Limits = Limits { type_bytes: 64 << 20, entry_bytes: 128 << 20 };
/// For all summaries of a realm together.
const MAX_REALM_BYTES: usize = 512 << 20;
/// A summary that nobody has asked for in this long is dropped.
const QUIET: Duration = Duration::from_secs(30 * 60);
/// The same, when another needs the room.
const QUIET_WHEN_CROWDED: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub(super) enum Answer {
    /// Every type, in the order of names.
    List(Arc<Vec<Held>>),
    /// There is no room for a summary.
    TooLarge,
}

#[derive(Debug, Default)]
pub(in crate::server) struct Keeper {
    work: Arc<tokio::sync::Mutex<Option<Work>>>,
    /// The last answer, and when the update that led to it began.
    latest: Mutex<Option<(Instant, Answer)>>,
    bytes: AtomicUsize,
    /// Held by the one who is counting types with a scan. Others wait, and are not refused.
    pub(super) counter: tokio::sync::Mutex<()>,
}

#[derive(Debug)]
struct Work {
    summary: Summary,
    /// When the update that is under way began.
    began: Option<Instant>,
    used: Instant,
}

impl Keeper {
    /// Gives back the summary's memory if nobody has asked for long.
    pub fn tidy(&self) {
        self.drop_if_quiet_for(QUIET);
    }

    fn drop_if_quiet_for(&self, spell: Duration) {
        let Ok(mut work) = self.work.try_lock() else { return };
        if work.take_if(|work| work.used.elapsed() >= spell).is_some() {
            *lock(&self.latest) = None;
            self.bytes.store(0, Relaxed);
        }
    }

    fn answer_since(&self, asked: Instant) -> Option<Answer> {
        lock(&self.latest).clone().filter(|(began, _)| *began >= asked).map(|(_, answer)| answer)
    }
}

/// What the ring held at some moment since `asked`; `None` if a slice of time was not enough.
pub(super) async fn ask(
    realm: &Arc<Realm>,
    channel: &Arc<Hosted>,
    asked: Instant,
) -> Result<Option<Answer>> {
    let keeper = &channel.census;
    if let Some(answer) = keeper.answer_since(asked) {
        return Ok(Some(answer));
    }
    let Ok(mut work) = tokio::time::timeout(SLICE, keeper.work.clone().lock_owned()).await else {
        return Ok(None);
    };
    if keeper.answer_since(asked).is_none() {
        let _turn = realm.costly_turns.acquire().await;
        let (realm, channel) = (realm.clone(), channel.clone());
        blocking(move || update(&realm, &channel, &mut work)).await?;
    }
    Ok(keeper.answer_since(asked))
}

/// Does one slice of an update, and posts the answer if that ends it.
fn update(realm: &Realm, channel: &Arc<Hosted>, slot: &mut Option<Work>) -> Result<()> {
    let (keeper, now) = (&channel.census, Instant::now());
    let work =
        slot.get_or_insert_with(|| Work { summary: Summary::new(LIMITS), began: None, used: now });
    work.used = now;
    if work.began.is_none()
        && !work.summary.begin(channel)?
        && let Some((began, _)) = &mut *lock(&keeper.latest)
    {
        *began = now;
        return Ok(());
    }
    let began = *work.began.get_or_insert(now);
    let progress = work.summary.advance(channel)?;
    let bytes = work.summary.bytes();
    let has_room = keeper.bytes.swap(bytes, Relaxed) >= bytes || make_room(realm);
    let answer = match progress {
        Progress::Unfinished if has_room => return Ok(()),
        Progress::Done if has_room => Answer::List(work.summary.list().into()),
        _ => {
            work.summary = Summary::new(LIMITS);
            keeper.bytes.store(0, Relaxed);
            Answer::TooLarge
        }
    };
    work.began = None;
    let _outdated = lock(&keeper.latest).replace((began, answer));
    Ok(())
}

/// Drops summaries that are not in use until the rest fit, and says whether they do.
fn make_room(realm: &Realm) -> bool {
    let channels = realm.channels.hosted();
    let fit = || {
        channels.iter().map(|it| it.census.bytes.load(Relaxed)).sum::<usize>() <= MAX_REALM_BYTES
    };
    for channel in channels.iter().take_while(|_| !fit()) {
        channel.census.drop_if_quiet_for(QUIET_WHEN_CROWDED);
    }
    fit()
}
