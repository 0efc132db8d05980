//! How far a join into NATS has got: one small file in the realm's directory, replaced atomically.
//!
//! It may lag, since the stream itself shows what was stored after its anchor.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::chain::Anchor;
use crate::error::Result;
use crate::message::{Epoch, Epochs, Seq};
use crate::server::database;
use crate::wire::Progress;

const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ledger {
    /// The source's epoch, in which the numbers here were read.
    pub epoch: Epoch,
    pub progress: Progress,
    /// The stream that the anchor is in.
    pub stream: u32,
    pub anchor: Anchor,
    /// Part of each message's id. It rises when strays are found, so that they can be stored again.
    pub round: u64,
    /// The last message that became a dead letter.
    pub lettered: Seq,
    /// The last message that is known to have been stored in its place.
    #[serde(default)]
    pub receipt: Option<Receipt>,
}

/// Where the stream put a message of this writer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub writer: u64,
    pub seq: u64,
    pub stream_seq: u64,
}

fn path(directory: &Path, join: u64) -> PathBuf {
    directory.join(format!("join-{join:016x}.nats"))
}

impl Ledger {
    pub fn load(directory: &Path, join: u64) -> Result<Option<Self>> {
        database::load_json(&path(directory, join), VERSION)
    }

    pub fn save(&self, directory: &Path, join: u64) -> Result<()> {
        database::save_json(&path(directory, join), self, VERSION)
    }

    pub fn delete(directory: &Path, join: u64) {
        // There is none until the join has sent something.
        let _ = std::fs::remove_file(path(directory, join));
    }

    /// Goes over to the source's newest epoch, from as far as that agrees with what was sent.
    pub fn follow(&mut self, source: &Epochs) {
        let end = source.shared(self.epoch, Seq::LIMIT);
        self.progress.through = self.progress.through.min(end);
        self.anchor.seq = self.anchor.seq.min(end.get());
        if self.lettered > end {
            self.lettered = Seq::default();
        }
        self.epoch = source.newest();
    }

    /// Counts a message that is stored in its place, or the notice that so many were lost.
    pub fn count(&mut self, seq: u64, lost: Option<u64>) {
        let Progress { through, counts } = &mut self.progress;
        *through = Seq::new(seq).max(*through);
        match lost {
            Some(lost) => counts.lost = counts.lost.saturating_add(lost),
            None => counts.carried += 1,
        }
    }
}
