//! One channel as its server holds it: the ring, the roster, and their upkeep.
//!
//! A resize puts another ring in the place of the first. Whoever still holds the old one finds it
//! marked as moved, and comes back for the new.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use bytesize::ByteSize;

use super::backlog::Backlogs;
use super::census::Keeper;
use super::datalink::Connections;
use super::guests::Guests;
use super::imports::Imports;
use super::intake::Intake;
use super::lock;
use super::news::News;
use super::subscribers::Subscribers;
use super::tenure::Tenure;
use crate::error::{Context, Result, error};
use crate::message::Seq;
use crate::ring::{
    Access, ClientInfo, Excess, Incarnation, Memory, Ring, Role, Roster, Staged, Status, Transfer,
    check_size, reopen,
};
use crate::wire::{ChannelOptions, Resized, ring_path};

#[derive(Debug)]
pub(super) struct Hosted {
    pub name: String,
    path: PathBuf,
    /// None once the channel is deleted. The lock is held only to copy or replace the pointer.
    tenure: Mutex<Option<Arc<Tenure>>>,
    /// The highest count of syncs that has been reported.
    most_syncs: AtomicU64,
    /// Until this is set, no memory is spent on the pages ahead.
    expects_publishers: AtomicBool,
    pub roster: Roster,
    pub guests: Guests,
    pub datalink: Connections,
    pub census: Keeper,
    pub news: News,
    pub imports: Imports,
    pub subscribers: Subscribers,
    pub backlogs: Backlogs,
    pub intake: Mutex<Intake>,
    /// Held by the one connection that is syncing.
    pub syncer: tokio::sync::Mutex<()>,
    /// Held from when a job of upkeep is queued until it ends.
    pub upkeep: Arc<tokio::sync::Mutex<Upkeep>>,
}

#[derive(Debug)]
pub(super) struct Upkeep {
    /// Where the ring ended at the last job; `None` if it may hold more than is on disk.
    flushed_until: Option<Seq>,
    /// The last problem that was logged.
    logged: Option<String>,
}

impl Hosted {
    /// Recovers the channel's ring, or creates it with these options.
    pub fn open(directory: &Path, name: &str, options: &ChannelOptions) -> Result<Self> {
        let path = ring_path(directory, name);
        let (tenure, roster) = Tenure::open(name, &path, options)
            .map_err(|error| error.about(format_args!("{path:?}")))?;
        Ok(Self {
            name: name.to_owned(),
            path,
            tenure: Mutex::new(Some(Arc::new(tenure))),
            most_syncs: AtomicU64::new(0),
            expects_publishers: AtomicBool::new(false),
            roster,
            guests: Guests::default(),
            datalink: Connections::default(),
            census: Keeper::default(),
            news: News::default(),
            imports: Imports::default(),
            subscribers: Subscribers::default(),
            backlogs: Backlogs::default(),
            intake: Mutex::default(),
            syncer: Default::default(),
            upkeep: Arc::new(Upkeep { flushed_until: None, logged: None }.into()),
        })
    }

    /// The current ring, unless its file or its roster has been cut short, when touching that
    /// would kill the server.
    pub fn ring(&self) -> Result<Arc<Ring>> {
        Ok(self.tenure()?.ring.clone())
    }

    /// The current ring, unless it has been deleted or replaced.
    pub fn live_ring(&self) -> Result<Arc<Ring>> {
        Ok(self.live_tenure()?.ring.clone())
    }

    /// The ring and the roster, opened afresh with the rights of this role.
    pub fn grant(&self, role: Role) -> Result<[File; 2]> {
        let ring = self.live_ring()?;
        let access = if role == Role::Publisher { Access::Write } else { Access::Read };
        if role == Role::Publisher {
            self.expect_publishers();
            self.news.expect_direct_publishers();
        }
        Ok([reopen(ring.memory.file(), access)?, reopen(self.roster.file(), Access::Write)?])
    }

    pub fn expect_publishers(&self) {
        self.expects_publishers.store(true, Relaxed);
    }

    pub fn clients(&self) -> Result<Vec<ClientInfo>> {
        let ring = self.ring()?;
        let mut clients: Vec<_> = self.roster.clients().chain(self.guests.list()).collect();
        let (leaps, next_seq) = (ring.leaps(), ring.next_seq()?);
        for reader in clients.iter_mut().filter(|client| client.role == Role::Reader) {
            reader.lag = Some(leaps.count(reader.seq + 1..next_seq));
        }
        clients.sort_by_key(|client| (client.role, client.since));
        Ok(clients)
    }

    pub fn written_bytes(&self) -> Result<u64> {
        self.tenure()?.written_bytes()
    }

    /// It never goes down, although a ring may be synced after the next has copied its count.
    pub fn syncs(&self) -> Result<u64> {
        let syncs = self.ring()?.syncs();
        Ok(self.most_syncs.fetch_max(syncs, Relaxed).max(syncs))
    }

    /// What keeps the channel from its promises, if anything.
    pub fn problem(&self) -> Option<String> {
        self.healthy_tenure()
            .err()
            .or_else(|| self.subscribers.problem())
            .map(|error| error.to_string())
    }

    /// Whether messages may have come since the last job of upkeep.
    pub fn has_news(&self, upkeep: &Upkeep) -> bool {
        self.ring().and_then(|ring| ring.next_seq()).ok() != upkeep.flushed_until
    }

    /// Flushes what is new, prepares the way ahead, and logs each problem once.
    pub fn maintain(&self, upkeep: &mut Upkeep) {
        let flushed = self.live_tenure().and_then(|tenure| {
            let (ring, next_seq) = (&tenure.ring, tenure.ring.next_seq()?);
            if upkeep.flushed_until.replace(next_seq).is_some_and(|before| before != next_seq) {
                self.expect_publishers();
            }
            self.roster.witness(ring.header.id, next_seq.previous());
            ring.sync_until(next_seq)?;
            ring.check_control()?;
            if self.expects_publishers.load(Relaxed) {
                tenure.warm_up()?;
            }
            ring.keep_ceiling_ahead(tenure.incarnation)?;
            self.subscribers.anchor.check()
        });
        let is_retired = lock(&self.tenure).is_none();
        let problem = flushed.err().filter(|_| !is_retired).map(|error| error.to_string());
        if let Some(problem) = problem.as_ref().filter(|_| problem != upkeep.logged) {
            tracing::error!(channel = self.name, "unhealthy: {problem}");
        }
        upkeep.logged = problem;
        self.census.tidy();
    }

    pub fn seal(&self) -> Result<()> {
        let tenure = self.live_tenure()?;
        let sealed = tenure.ring.seal(tenure.incarnation);
        sealed.map_err(|error| error.about(format_args!("{:?}", self.path)))
    }

    /// Tells all clients that the channel is deleted, and lets go of its ring.
    pub fn retire(&self) {
        self.subscribers.retire();
        self.imports.retire();
        let intact = self.ring();
        let _tenure = lock(&self.tenure).take();
        lock(&self.intake).release();
        if let Ok(ring) = intact {
            self.announce(&ring, Status::Deleted);
        }
    }

    /// Moves the channel to a ring of this size. The caller allows one change at a time.
    pub fn resize(&self, size: u64, excess: Excess) -> Result<Resized> {
        let (size, old) = (check_size(size)?, self.healthy_tenure()?);
        if size == old.ring.header.capacity {
            return Ok(Resized { size, dropped: 0, pause_micros: 0 });
        }
        let target = self.path.canonicalize().context("cannot find the ring")?;
        let (staged, ring) = Staged::ring(&target, old.ring.resized_header(size, excess)?)?;
        let incarnation = Incarnation::of(ring.memory.file())?;
        let transfer = Transfer::begin(&old.ring, ring, excess)?;
        self.healthy_tenure()?;

        let closed = Instant::now();
        let reopen_old = |_: &_| self.announce(&old.ring, Status::Open);
        let (ring, dropped) = transfer.finish(incarnation).inspect_err(reopen_old)?;
        let new = Arc::new(old.succeed(ring, incarnation).inspect_err(reopen_old)?);
        let installed = staged.install();
        if installed.is_err() && new.is_at(&target) != Ok(true) {
            installed.clone().inspect_err(reopen_old)?;
        } else if installed.is_err() {
            // It has the name, which a power cut may take back.
            new.ring.fail_syncs();
        }
        *lock(&self.tenure) = Some(new.clone());
        self.announce(&new.ring, Status::Open);
        let pause = closed.elapsed();
        lock(&self.intake).release();
        tracing::info!(channel = self.name, size = %ByteSize(size), dropped, ?pause, "resized");
        installed.map(|()| Resized { size, dropped, pause_micros: pause.as_micros() as u64 })
    }

    fn announce(&self, ring: &Ring, status: Status) {
        ring.set_status(status);
        self.roster.ring_bell();
    }

    fn tenure(&self) -> Result<Arc<Tenure>> {
        let tenure = lock(&self.tenure).clone();
        let tenure =
            tenure.ok_or_else(|| error!(NotFound, "channel {:?} has been deleted", self.name))?;
        for (file, mapped, extension) in [
            (tenure.ring.memory.file(), tenure.ring.memory.len(), "ring"),
            (self.roster.file(), Roster::FILE_BYTES, "roster"),
        ] {
            if file.metadata().context("cannot examine the ring")?.len() < mapped {
                let path = self.path.with_extension(extension);
                return Err(error!(Damaged, "{path:?} has been cut short while in use"));
            }
        }
        Ok(tenure)
    }

    /// Checks that the ring's name still leads to it. If not, what publishers went on to store
    /// would be gone at the next start, so the ring is closed to them.
    fn live_tenure(&self) -> Result<Arc<Tenure>> {
        let tenure = self.tenure()?;
        // A ring is marked as moved before it loses its name, so the name is looked at first.
        match (tenure.is_at(&self.path)?, tenure.ring.status()) {
            (_, Status::Moved) | (true, Status::Open | Status::Sealed) => Ok(tenure),
            _ => {
                self.announce(&tenure.ring, Status::Deleted);
                Err(error!(
                    NotFound,
                    "{:?} was deleted or replaced while in use; restart the server", self.path
                ))
            }
        }
    }

    fn healthy_tenure(&self) -> Result<Arc<Tenure>> {
        let tenure = self.live_tenure()?;
        tenure.ring.check_control().and_then(|()| tenure.ring.check_syncs()).map(|()| tenure)
    }
}
