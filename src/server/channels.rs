//! A realm's channels by name: finding, creating, resizing and deleting them.
//!
//! The directory is the only record, so a channel exists exactly when its ring has its name. The
//! table's lock is never held over I/O, so no change to one channel holds up another.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;

use super::hosted::Hosted;
use super::lock;
use super::names::{Turns, discover};
use crate::error::{Context, Result, error};
use crate::ring::{Excess, check_size, sync_directory};
use crate::wire::{
    ChannelOptions, MAIN_CHANNEL, MAX_CHANNELS, Resized, check_channel_name, ring_path,
};

/// How many rings are opened or sealed at once, which is mostly waiting for syncs.
const PARALLEL: usize = 8;

#[derive(Debug)]
pub(super) struct Channels {
    directory: PathBuf,
    table: Mutex<Table>,
    turns: Turns,
}

#[derive(Debug, Default)]
struct Table {
    /// Each channel, or why it could not be opened.
    by_name: BTreeMap<String, Result<Arc<Hosted>>>,
    being_created: usize,
}

impl Channels {
    /// Opens all that the directory holds, and fails only if the main channel cannot be.
    pub fn open(directory: &Path, main: &ChannelOptions) -> Result<Self> {
        let mut names = discover(directory)?;
        names.retain(|name| name != MAIN_CHANNEL);
        // The last server may have died just after a rename, which nothing may rely on until now.
        sync_directory(directory)?;
        let main = Arc::new(Hosted::open(directory, MAIN_CHANNEL, main)?);
        main.expect_publishers();
        let others = in_parallel(&names, |name| {
            let opened = Hosted::open(directory, name, &ChannelOptions::default()).map(Arc::new);
            let log = |cause: &_| tracing::error!(channel = name, "unhealthy: {cause}");
            (name.clone(), opened.inspect_err(log))
        });
        let by_name = others.into_iter().chain([(MAIN_CHANNEL.to_owned(), Ok(main))]).collect();
        let table = Mutex::new(Table { by_name, being_created: 0 });
        Ok(Self { directory: directory.to_owned(), table, turns: Turns::default() })
    }

    /// Fails if there is no such channel. The inner error says why one could not be opened.
    pub fn find(&self, name: &str) -> Result<Result<Arc<Hosted>>> {
        check_channel_name(name)?;
        lock(&self.table).by_name.get(name).cloned().ok_or_else(|| {
            error!(
                NotFound,
                "there is no channel {name:?}; create it with `ringbus channel create {name}`"
            )
        })
    }

    /// All names, in order.
    pub fn names(&self) -> Vec<String> {
        lock(&self.table).by_name.keys().cloned().collect()
    }

    /// Those that are in service.
    pub fn hosted(&self) -> Vec<Arc<Hosted>> {
        lock(&self.table).by_name.values().flatten().cloned().collect()
    }

    pub fn create(&self, name: &str, options: &ChannelOptions) -> Result<()> {
        check_channel_name(name)?;
        options.size.map(check_size).transpose()?;
        let _turn = self.turns.take(name);
        let path = ring_path(&self.directory, name);
        if self.find(name).is_ok() {
            return Err(error!(AlreadyExists, "channel {name:?} exists already"));
        }
        if path.symlink_metadata().is_ok() {
            return Err(error!(
                AlreadyExists,
                "{path:?} exists already; restart the server to serve it, or move it away"
            ));
        }
        // A deletion that a crash cut short may have left this.
        remove(&path.with_extension("subscribers"))?;
        lock(&self.table).make_room()?;
        let created = Hosted::open(&self.directory, name, options);
        let mut table = lock(&self.table);
        table.being_created -= 1;
        table.by_name.insert(name.to_owned(), Ok(Arc::new(created?)));
        Ok(())
    }

    pub fn resize(&self, name: &str, size: u64, excess: Excess) -> Result<Resized> {
        let _turn = self.turns.take(name);
        let resized = self.find(name)??.resize(size, excess);
        resized.map_err(|error| error.about(format_args!("cannot resize channel {name:?}")))
    }

    pub fn delete(&self, name: &str) -> Result<()> {
        if name == MAIN_CHANNEL {
            return Err(error!(InvalidInput, "channel {name:?} cannot be deleted"));
        }
        let _turn = self.turns.take(name);
        let (channel, path) = (self.find(name)?, ring_path(&self.directory, name));
        // The name goes first, so that no client is told of a deletion that then fails.
        remove(&path)?;
        lock(&self.table).by_name.remove(name);
        if let Ok(channel) = channel {
            channel.retire();
        }
        tracing::info!(channel = name, "deleted");
        let others = ["roster", "subscribers", "imports", "journal"]
            .map(|suffix| remove(&path.with_extension(suffix)));
        others.into_iter().collect::<Result<()>>().and(sync_directory(&self.directory))
    }

    /// Seals every ring that can be, and returns the first failure.
    pub fn seal(&self) -> Result<()> {
        let sealed = in_parallel(&self.hosted(), |channel| {
            let _turn = self.turns.take(&channel.name);
            channel.seal()
        });
        sealed.into_iter().collect()
    }
}

impl Table {
    fn make_room(&mut self) -> Result<()> {
        if self.by_name.len() + self.being_created >= MAX_CHANNELS {
            return Err(error!(
                LimitReached,
                "the server has {MAX_CHANNELS} channels, which is the limit"
            ));
        }
        self.being_created += 1;
        Ok(())
    }
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.context(format_args!("cannot remove {path:?}")),
    }
}

pub(super) fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(PARALLEL).max(1));
        let threads: Vec<_> = shares
            .map(|share| scope.spawn(|| share.iter().map(&work).collect::<Vec<_>>()))
            .collect();
        let joined = threads.into_iter().map(|thread| thread.join());
        joined.flat_map(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    })
}
