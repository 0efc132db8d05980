//! Notices that a stream has lost messages which an inbound join has read: `join-ID.trail`.
//!
//! A power cut takes a stream's newest messages, and gives their numbers to later ones. Their times
//! tell the two apart. Those numbers then begin a new epoch, as in a ring that is put back from a
//! copy, so the destination takes the join back to them, and their messages have new names.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::cursor::{self, Content, Cursor, Step, Stored};
use super::stream::Stream;
use crate::error::{Result, error};
use crate::message::{Bookmark, Epoch, Epochs, RingId, Seq, Time};
use crate::server::database;

const VERSION: u32 = 1;
/// How far the saved horizon lies ahead, so that it need not be saved for each message. No machine
/// is back from a power cut this soon.
const LEAD: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Trail {
    path: PathBuf,
    saved: Saved,
    /// The newest message that has been read since it was loaded.
    newest: Option<Mark>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Saved {
    epochs: Epochs,
    /// A message that was read. After a crash it is not the last.
    mark: Option<Mark>,
    /// No message that was read is later, even after a crash.
    horizon: Option<Time>,
    /// The first number of the newest epoch, if it stands for a loss of unknown extent.
    doubt: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Mark {
    seq: u64,
    time: Time,
}

fn path(directory: &Path, join: u64) -> PathBuf {
    directory.join(format!("join-{join:016x}.trail"))
}

impl Trail {
    pub fn load(directory: &Path, join: u64, ring: RingId) -> Result<Self> {
        let path = path(directory, join);
        let saved = database::load_json(&path, VERSION)?.unwrap_or_else(|| Saved {
            epochs: Epochs(vec![(Epoch::sole(ring), Seq::FIRST)]),
            mark: None,
            horizon: None,
            doubt: None,
        });
        Ok(Self { path, saved, newest: None })
    }

    pub fn delete(directory: &Path, join: u64) {
        // There is none until the join has met a message.
        let _ = std::fs::remove_file(path(directory, join));
    }

    pub fn epochs(&self) -> &Epochs {
        &self.saved.epochs
    }

    /// Whether readers are to get a gap in place of this number.
    pub fn is_in_doubt(&self, seq: u64) -> bool {
        self.saved.doubt == Some(seq)
    }

    /// Fails unless the stream still has what was read, which is at least all up to `place`. If it
    /// has others instead, the join's next try finds a new epoch.
    pub fn verify(&mut self, stream: &Stream, place: Bookmark) -> Result<()> {
        if self.saved.horizon.is_none() && place.guard != Time::default() {
            self.settle(Mark { seq: place.seq.get(), time: place.guard })?;
        }
        let (Saved { mark, horizon, .. }, state) = (self.saved.clone(), stream.info.state);
        let (name, last) = (stream.name(), state.last_seq);
        let reach = mark.map_or(0, |mark| mark.seq).max(place.seq.get());
        let is_later = |time| horizon.is_some_and(|horizon| time > horizon);
        let at_reach = cursor::time_of(stream, reach)?;
        let is_mark_replaced = match mark {
            Some(Mark { seq, time }) if seq == reach => at_reach.is_some_and(|it| it != time),
            Some(Mark { seq, time }) => cursor::time_of(stream, seq)?.is_some_and(|it| it != time),
            None => false,
        };
        // The time of the last message is known even if that is discarded.
        let is_end_read = last < reach || mark.is_some_and(|mark| mark.seq == last);
        if is_mark_replaced
            || at_reach.is_some_and(is_later)
            || is_end_read && is_later(state.last_ts)
        {
            let first = self.part(stream, reach.min(last), is_mark_replaced)?;
            return Err(error!(
                NoServer,
                "stream {name} has lost messages that were read, and has others from {first} on"
            ));
        }
        if last < reach {
            // This alone proves nothing: a new leader may yet catch up.
            return Err(error!(
                NoServer,
                "stream {name} ends at {last} but was read to {reach}; waiting for its next message"
            ));
        }
        at_reach.map_or(Ok(()), |time| self.settle(Mark { seq: reach, time }))
    }

    /// Begins an epoch after the last message up to `end` that is as it was, and says where.
    fn part(&mut self, stream: &Stream, end: u64, is_mark_replaced: bool) -> Result<u64> {
        let mut cursor = Cursor::new(stream, 0, Content::Headers)?;
        let (mut kept, mut first) = (Mark { seq: 0, time: Time::default() }, end + 1);
        let mut has_clock_gone_back = false;
        while cursor.position < end {
            match cursor.next_until(end)? {
                Some(Step::Stored(stored)) if Some(stored.time) > self.saved.horizon => {
                    first = stored.seq;
                    break;
                }
                Some(Step::Stored(stored)) => {
                    has_clock_gone_back |= stored.time < kept.time;
                    kept = Mark { seq: stored.seq, time: stored.time };
                }
                // The last numbers may be deleted ones, with none after them.
                None if cursor::time_of(stream, end)?.is_none() => break,
                None => return Err(error!(NoServer, "the stream does not deliver what it has")),
                Some(_) => {}
            }
        }
        let seems_kept = is_mark_replaced && self.saved.mark.is_some_and(|it| it.seq <= kept.seq);
        // What was discarded just before the first new message may have been new too.
        let is_unsure = has_clock_gone_back || seems_kept || kept.seq + 1 < first;
        let first = first - u64::from(is_unsure);
        let mut saved =
            Saved { mark: None, doubt: is_unsure.then_some(first), ..self.saved.clone() };
        // It is not random, so that joins which have seen the same loss agree on the new names.
        let epoch = saved.epochs.newest().0.rotate_left(17) ^ first;
        saved.epochs.begin(Epoch(epoch.wrapping_mul(0x9e37_79b9_7f4a_7c15)), Seq::new(first));
        self.save(saved).map(|()| first)
    }

    /// To be called before a message is passed on.
    pub fn note(&mut self, stream: &Stream, stored: &Stored) -> Result<()> {
        let mark = Mark { seq: stored.seq, time: stored.time };
        if self.saved.mark.is_some_and(|it| it.seq >= mark.seq) {
            return Ok(());
        }
        if Some(mark.time) > self.saved.horizon {
            // One save covers the whole of a backlog. But a later message that cannot be read may
            // have broken the connection, and would do so again at every try.
            let newest = stream.state().map_or(mark.time, |state| state.last_ts.max(mark.time));
            let horizon = newest + LEAD;
            self.save(Saved { mark: Some(mark), horizon: Some(horizon), ..self.saved.clone() })?;
        }
        self.newest = Some(mark);
        Ok(())
    }

    /// Saves that nothing after this message has been read.
    fn settle(&mut self, mark: Mark) -> Result<()> {
        self.save(Saved { mark: Some(mark), horizon: Some(mark.time), ..self.saved.clone() })
    }

    fn save(&mut self, saved: Saved) -> Result<()> {
        if saved != self.saved {
            database::save_json(&self.path, &saved, VERSION)?;
            self.saved = saved;
        }
        Ok(())
    }
}

impl Drop for Trail {
    fn drop(&mut self) {
        // If this fails, the horizon holds as it does after a crash.
        let _ = self.newest.map(|mark| self.settle(mark));
    }
}
