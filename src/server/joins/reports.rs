//! What other servers say of their joins that have an end here. It is kept only in memory, since
//! each says it again every second.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::error::{Result, error};
use crate::server::lock;
use crate::wire::{Direction, JoinInfo, JoinState};

pub const REPORT_INTERVAL: Duration = Duration::from_secs(1);
const SILENT_AFTER: Duration = Duration::from_secs(5);
const FORGOTTEN_AFTER: Duration = Duration::from_secs(24 * 3600);
const MAX_REPORTS: usize = 10_000;
const MAX_TEXT_BYTES: usize = 1024;

/// By the join's id, and whether it is outgoing, since both its ends may be here.
#[derive(Debug, Default)]
pub struct Reports(Mutex<BTreeMap<(u64, bool), (JoinInfo, Instant)>>);

impl Reports {
    pub fn hear(&self, join: u64, mut info: JoinInfo, is_removed: bool) -> Result<()> {
        let (mut reports, key) = (lock(&self.0), (join, info.direction == Direction::Outgoing));
        reports.remove(&key);
        if is_removed {
            return Ok(());
        }
        if reports.len() >= MAX_REPORTS {
            reports.retain(|_, (_, heard)| heard.elapsed() < SILENT_AFTER);
        }
        if reports.len() >= MAX_REPORTS {
            return Err(error!(
                LimitReached,
                "{MAX_REPORTS} joins of other servers end here, which is the limit"
            ));
        }
        for text in [&mut info.selection].into_iter().chain(&mut info.last_error) {
            *text = text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned();
        }
        reports.insert(key, (info, Instant::now()));
        Ok(())
    }

    pub fn list(&self) -> Vec<JoinInfo> {
        let mut reports = lock(&self.0);
        reports.retain(|_, (_, heard)| heard.elapsed() < FORGOTTEN_AFTER);
        let aged = |(info, heard): &(JoinInfo, Instant)| match heard.elapsed() < SILENT_AFTER {
            true => info.clone(),
            false => JoinInfo { state: JoinState::Silent, lag: None, ..info.clone() },
        };
        reports.values().map(aged).collect()
    }
}
