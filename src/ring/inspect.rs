//! Opening a ring file for what it still holds, be it live, copied, cut or damaged.
//!
//! The file is never written. Control words that cannot be believed are set right in a private
//! copy of their pages, after which the ordinary reading code runs.

use std::fs::File;

use serde::Serialize;

use super::checkpoint::Incarnation;
use super::control::Ending;
use super::header::HEADER_BYTES;
use super::layout::{self, DATA, PAGE};
use super::recover::Recovery;
use super::stored::span;
use super::{Access, Follower, Header, Memory, Position, Ring, Step};
use crate::error::{Context, Result, error};
use crate::message::{Frame, Seq, Time};

/// Where one intact frame lies in a ring file, and what it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FrameInfo {
    /// Its offset in the file.
    pub offset: u64,
    /// Its position: how many bytes the ring had taken before it.
    pub position: u64,
    /// The bytes that it takes.
    pub bytes: u64,
    /// The number of its first message.
    pub first_seq: Seq,
    /// How many messages it holds.
    pub count: u32,
    /// When it was stored.
    pub time: Time,
}

impl Ring {
    pub fn inspect(file: File) -> Result<Self> {
        let (header, length) = Header::read(&file)?;
        if length < DATA {
            return Err(error!(
                Damaged,
                "the ring file is cut short: its {length} bytes end before the first frame"
            ));
        }
        let incarnation = Incarnation::of(&file)?;
        let shared =
            Self::map(file.try_clone().context("cannot open the file")?, header, Access::Read)?;
        let checkpoint = shared.checkpoint();
        let recovery = shared.diagnose(checkpoint.as_ref(), incarnation);
        if recovery == Recovery::Resumed {
            return Ok(shared);
        }
        let private = Self::map(file, header, Access::Private)?;
        let ending = match checkpoint.and_then(|checkpoint| checkpoint.sealed) {
            Some(ending) if recovery == Recovery::Reopened => ending,
            _ => {
                // The last claim may know of messages whose frames are gone.
                let claimed = private.next_seq().unwrap_or_default();
                let ending = private.survey();
                Ending { next_seq: ending.next_seq.max(claimed), ..ending }
            }
        };
        private.reset_control(ending);
        Ok(private)
    }

    /// The damage that no reader would meet as a gap, in words.
    pub fn faults(&self) -> Result<Vec<String>> {
        let (length, needed) = (self.memory.len(), layout::file_bytes(self.header.capacity));
        let mut faults = Vec::new();
        if length < needed {
            faults.push(format!("the file is cut short: it has {length} of its {needed} bytes"));
        }
        for offset in layout::headers(needed).into_iter().filter(|offset| offset + PAGE <= length) {
            let mut copy = [0; HEADER_BYTES];
            self.memory.read(offset, &mut copy);
            if copy != self.header.encode() {
                faults.push(format!("the copy of the header at offset {offset} is damaged"));
            }
        }
        if self.checkpoint().is_none() {
            faults.push("the checkpoint is damaged".to_owned());
        }
        Ok(faults)
    }

    /// The intact frames from where `follower` stands to where the ring ends now.
    pub fn frames(&self, mut follower: Follower) -> Result<impl Iterator<Item = FrameInfo>> {
        let (mut frame, end) = (Frame::default(), self.next_seq()?);
        Ok(std::iter::from_fn(move || {
            while let Step::Gap(_) =
                follower.step(self, &mut frame).ok().filter(|step| *step != Step::CaughtUp)?
            {
            }
            let bytes = span(frame.shape());
            let position = Position(follower.position().0 - bytes);
            (frame.first < end).then(|| FrameInfo {
                offset: self.offset(position),
                position: position.0,
                bytes,
                first_seq: frame.first,
                count: frame.shape().count(),
                time: frame.time,
            })
        }))
    }
}
