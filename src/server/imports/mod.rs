//! The receiving end of joins: it stores each message once, by whichever way and however often it
//! comes, and knows how far each join has got.
//!
//! A channel remembers the origin of every message that it has imported, and so cycles, diamonds and
//! replays all end here in the same way. The ring itself is the log of that memory: a checkpoint
//! follows each change shortly, and after a crash the frames since the checkpoint are read again.
//! A journal stands in for those that have been overwritten by then.

mod journal;
mod seen;
mod session;
mod store;
mod writers;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(super) use session::serve;

use super::channels::in_parallel;
use super::hosted::Hosted;
use super::intake::{self, Parcel};
use super::producers::Ticket;
use super::{Realm, blocking, lock};
use crate::error::{Error, ErrorKind, Result, error};
use crate::message::{
    Batch, Body, Epoch, Epochs, Frame, Gap, GapReason, Loss, Origin, Record, RingId, Selection,
    Seq, Stamp, Start,
};
use crate::ring::{Step, WhenFull};
use crate::wire::{JoinCounts, Pass, Progress};
use journal::Journal;
use seen::{Name, Seen};
use store::{Checkpoint, Store};
use writers::Writers;

/// How soon a checkpoint follows a change.
const CHECKPOINT_DELAY: Duration = Duration::from_millis(100);
/// How much later one that the disk has refused is tried again.
const RETRY_PAUSE: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub(super) struct Imports {
    /// `None` until it is first needed.
    state: Mutex<Option<State>>,
    is_checkpoint_due: AtomicBool,
    /// Held while a checkpoint is written, which takes the state's lock only at its start and end.
    checkpointing: Mutex<()>,
}

#[derive(Debug)]
struct State {
    store: Arc<Store>,
    ring: RingId,
    epochs: Epochs,
    seen: Seen,
    journal: Journal,
    writers: Writers,
    /// Scratch space: the messages of a frame that are new, and their names.
    fresh: Batch,
    names: Vec<Name>,
    parcel: Parcel,
}

fn path(directory: &Path, channel: &str) -> PathBuf {
    directory.join(format!("{channel}.imports"))
}

/// Reads again what each channel imported after its last checkpoint, and saves that. It comes
/// before any client is served, or a publisher could overwrite what a power cut left of it.
pub(super) fn resume(realm: &Realm) {
    let mut channels = realm.channels.hosted();
    channels.retain(|channel| path(realm.directory.path(), &channel.name).exists());
    in_parallel(&channels, |channel| match with_state(realm, channel, |_| Ok(())) {
        Ok(()) => _ = checkpoint_or_warn(channel),
        Err(error) => tracing::error!(channel = channel.name, "it cannot take joins: {error}"),
    });
}

/// Keeps a power cut from making joins bring again what the channel has had. Under their new
/// numbers, its subscribers would take those messages for new work.
pub(super) fn secure(channel: &Hosted) -> Result<()> {
    let ring = channel.live_ring()?;
    let is_unsaved = |state: &Option<State>| state.as_ref().is_some_and(|it| it.journal.end() > 0);
    match ring.header.when_full {
        WhenFull::Overwrite if is_unsaved(&lock(&channel.imports.state)) => checkpoint(channel),
        // Here a join may have the lock while it waits for those very subscribers.
        WhenFull::Wait
            if channel.imports.state.try_lock().ok().is_none_or(|it| is_unsaved(&it)) =>
        {
            ring.sync_until(ring.next_seq()?)
        }
        _ => Ok(()),
    }
}

/// For a server that stops, and whose rings may be lapped as soon as the next one unseals them.
pub(super) fn save(realm: &Realm) {
    realm.channels.hosted().iter().for_each(|channel| _ = checkpoint_or_warn(channel));
}

fn with_state<T>(
    realm: &Realm,
    channel: &Hosted,
    work: impl FnOnce(&mut State) -> Result<T>,
) -> Result<T> {
    match &mut *lock(&channel.imports.state) {
        Some(state) => work(state),
        unloaded => {
            let path = path(realm.directory.path(), &channel.name);
            let explain = |error: Error| match error.kind() {
                ErrorKind::Damaged => error!(
                    Damaged,
                    "{path:?}: {error}; remove it, and joins may repeat what the ring no longer holds"
                ),
                _ => error.about(format_args!("{path:?}")),
            };
            work(unloaded.insert(State::load(&path, channel).map_err(explain)?))
        }
    }
}

fn checkpoint_soon(channel: &Arc<Hosted>) {
    if !channel.imports.is_checkpoint_due.swap(true, SeqCst) {
        let channel = channel.clone();
        tokio::spawn(async move {
            tokio::time::sleep(CHECKPOINT_DELAY).await;
            let ours = channel.clone();
            if blocking(move || checkpoint_or_warn(&ours))
                .await
                .is_err_and(|error| error.kind() == ErrorKind::Io)
            {
                tokio::time::sleep(RETRY_PAUSE).await;
                checkpoint_soon(&channel);
            }
        });
    }
}

fn checkpoint_or_warn(channel: &Hosted) -> Result<()> {
    checkpoint(channel).inspect_err(|error| {
        tracing::warn!(channel = channel.name, "cannot save what it has imported: {error}")
    })
}

/// The ring goes to disk first, so a checkpoint never vouches for a message that a power cut took.
fn checkpoint(channel: &Hosted) -> Result<()> {
    let _turn = lock(&channel.imports.checkpointing);
    channel.imports.is_checkpoint_due.store(false, SeqCst);
    let (store, ring, noted, checkpoint) = {
        let Some(state) = &mut *lock(&channel.imports.state) else { return Ok(()) };
        let ring = channel.live_ring()?;
        let (next_seq, writers) = (ring.next_seq()?, state.writers.clone());
        (
            state.store.clone(),
            ring,
            state.journal.end(),
            Checkpoint {
                ring: state.ring,
                next_seq,
                epoch: state.epochs.at(next_seq.previous()),
                writers,
                chunks: state.seen.changes(),
            },
        )
    };
    ring.sync_until(checkpoint.next_seq)?;
    store.save(&checkpoint)?;
    lock(&channel.imports.state).iter_mut().try_for_each(|state| {
        state.seen.mark_saved(&checkpoint.chunks);
        state.journal.forget(noted)
    })
}

impl Imports {
    /// For a channel that is deleted: lets go of the file.
    pub fn retire(&self) {
        lock(&self.state).take();
    }
}

impl State {
    fn load(path: &Path, channel: &Hosted) -> Result<Self> {
        let ring = channel.live_ring()?;
        let (store, Checkpoint { next_seq, writers, .. }) = Store::open(path, &ring)?;
        let store = Arc::new(store);
        let (seen, fresh, parcel) = (Seen::new(store.clone()), Batch::new(), Parcel::default());
        let (id, end, names) = (ring.header.id, ring.next_seq()?, Vec::new());
        let journal = Journal::open(&path.with_extension("journal"), id, end)?;
        let epochs = ring.epochs()?;
        let mut state =
            Self { store, ring: id, epochs, seen, journal, writers, fresh, names, parcel };
        let (mut follower, _) = ring.seek(Start::At(next_seq), &Selection::all())?;
        let mut frame = Frame::default();
        while follower.expected() < end {
            match follower.step_thoroughly(&ring, &mut frame)? {
                Step::Frame => state.replay(&frame)?,
                Step::Gap(gap) if gap.reason == GapReason::Overwritten => state.recall(gap)?,
                Step::Gap(_) => {}
                Step::CaughtUp => break,
            }
        }
        Ok(state)
    }

    fn replay(&mut self, frame: &Frame) -> Result<()> {
        let Some(stamp) = Stamp::find(frame.trailer()) else { return Ok(()) };
        let (loss, mut carried) = (Loss::find(frame.trailer()), 0);
        for origin in
            Record::all(frame.records()).map_while(|(_, record)| Origin::find(record.metadata))
        {
            self.seen.insert(Name::of_message(origin))?;
            carried += 1;
        }
        loss.map(|loss| self.seen.insert(Name::of_loss(loss))).transpose()?;
        // Any other stamp is an ordinary publisher's.
        if loss.is_some() || carried > 0 {
            let lost = loss.and_then(|loss| loss.count).unwrap_or(0);
            self.writers.account(stamp, JoinCounts { carried, duplicates: 0, lost });
        }
        Ok(())
    }

    /// As `replay`, for frames that the ring no longer holds.
    fn recall(&mut self, gap: Gap) -> Result<()> {
        for note in self.journal.notes().filter(|note| (gap.first..=gap.last).contains(&note.last))
        {
            note.names().try_for_each(|name| self.seen.insert(name).map(drop))?;
            self.writers.account(note.stamp, note.counts);
        }
        Ok(())
    }

    /// Whether it has taken so much memory that a checkpoint cannot wait.
    fn is_crowded(&self) -> bool {
        self.seen.is_crowded() || self.journal.is_full()
    }

    /// Whether this very ring gave that number, and not a copy that has gone its own way.
    fn is_own(&self, ring: RingId, epoch: Epoch, seq: Seq) -> bool {
        ring == self.ring && self.epochs.shared(epoch, seq) == seq
    }

    /// Stores those messages of a body that the channel has not had.
    fn import(
        &mut self,
        channel: &Hosted,
        ticket: &Ticket,
        through: Seq,
        body: Body<'_>,
    ) -> Result<Progress> {
        let stamp = ticket.stamp(through.get());
        if through <= self.writers.progress(stamp.producer)?.through {
            return self.writers.progress(stamp.producer);
        }
        let duplicates = self.sift(body).inspect_err(|_| self.take_back())?;
        let counts = JoinCounts { carried: self.names.len() as u64, duplicates, lost: 0 };
        if self.names.is_empty() {
            return Ok(self.writers.account(stamp, counts));
        }
        self.parcel.fill(if duplicates == 0 { body } else { self.fresh.body() }, stamp, None);
        self.store_parcel(channel, ticket, stamp, counts)
    }

    /// Marks the new messages as seen and lists them in `names`, and counts the others. If there are
    /// any others, `fresh` gets the new ones.
    fn sift(&mut self, body: Body<'_>) -> Result<u64> {
        self.names.clear();
        self.fresh.clear();
        let mut duplicates = 0;
        for (type_name, record) in Record::all(body.bytes) {
            let origin = Origin::find(record.metadata)
                .ok_or_else(|| error!(Protocol, "a joined message has no origin"))?;
            let name = Name::of_message(origin);
            if !self.is_own(origin.ring, origin.epoch, origin.seq) && self.seen.insert(name)? {
                self.names.push(name);
                if duplicates > 0 {
                    self.fresh.push_any(type_name, record.payload, record.metadata)?;
                }
                continue;
            }
            if duplicates == 0 {
                for (type_name, record) in Record::all(body.bytes).take(self.names.len()) {
                    self.fresh.push_any(type_name, record.payload, record.metadata)?;
                }
            }
            duplicates += 1;
        }
        Ok(duplicates)
    }

    /// Moves a join on without a message, and stores the notice of a loss unless the channel has had
    /// it, or is itself the ring that lost those messages.
    fn pass(
        &mut self,
        channel: &Hosted,
        ticket: &Ticket,
        Pass { through, loss }: Pass,
    ) -> Result<Progress> {
        let stamp = ticket.stamp(through.get());
        if through <= self.writers.progress(stamp.producer)?.through {
            return self.writers.progress(stamp.producer);
        }
        let loss = match loss {
            Some(loss)
                if !self.is_own(loss.ring, loss.epoch, loss.last)
                    && self.seen.insert(Name::of_loss(loss))? =>
            {
                loss
            }
            _ => return Ok(self.writers.account(stamp, JoinCounts::default())),
        };
        self.names.splice(.., [Name::of_loss(loss)]);
        self.fresh.clear();
        self.fresh.push(Loss::TYPE, &[])?;
        self.parcel.fill(self.fresh.body(), stamp, Some(loss));
        let counts = JoinCounts { lost: loss.count.unwrap_or(0), ..JoinCounts::default() };
        self.store_parcel(channel, ticket, stamp, counts)
    }

    /// Stores the parcel, which holds what `names` lists.
    fn store_parcel(
        &mut self,
        channel: &Hosted,
        ticket: &Ticket,
        stamp: Stamp,
        counts: JoinCounts,
    ) -> Result<Progress> {
        let end = intake::store_patiently(channel, ticket, &self.parcel)
            .inspect_err(|_| self.take_back())?;
        let progress = self.writers.account(stamp, counts);
        self.journal.add(end.seq, stamp, counts, &self.names).map(|()| progress)
    }

    fn take_back(&mut self) {
        self.names.iter().for_each(|name| self.seen.remove(*name));
    }
}
