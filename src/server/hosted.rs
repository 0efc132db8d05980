//! One channel as its server holds it: the ring, the roster, and their upkeep.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bytesize::ByteSize;

use super::config::DEFAULT_SIZE;
use super::guests::Guests;
use super::intake::Intake;
use super::lock;
use super::news::News;
use crate::error::{Context, Result, error};
use crate::ring::{
    Access, ClientInfo, Header, Incarnation, Memory, Position, Recovery, Ring, Role, Roster,
    Staged, Status, check_size, reopen,
};
use crate::wire::ring_path;

#[derive(Debug)]
pub(super) struct Hosted {
    pub name: String,
    path: PathBuf,
    ring: Arc<Ring>,
    incarnation: Incarnation,
    pub roster: Roster,
    pub guests: Guests,
    pub news: News,
    pub intake: Mutex<Intake>,
    /// Held by the one connection that is syncing.
    pub syncer: tokio::sync::Mutex<()>,
    upkeep: Mutex<Upkeep>,
}

#[derive(Debug, Default)]
struct Upkeep {
    warmed_until: Position,
    /// The last problem that was logged.
    logged: Option<String>,
}

impl Hosted {
    /// Recovers the channel's ring, or creates it at `size`. An existing ring is never replaced.
    pub fn open(directory: &Path, name: &str, size: Option<u64>) -> Result<Self> {
        let path = ring_path(directory, name);
        let open = || {
            Staged::clean_up(&path);
            let (ring, staged) = match open_for_writing(&path) {
                // A link that leads nowhere stands for a ring whose volume is absent.
                Err(cause) if cause.kind() == io::ErrorKind::NotFound && !path.is_symlink() => {
                    let (staged, ring) =
                        Staged::ring(&path, Header::generate(size.unwrap_or(DEFAULT_SIZE))?)?;
                    (ring, Some(staged))
                }
                file => (Ring::open(file.context("cannot open the ring")?, Access::Write)?, None),
            };
            let roster = open_roster(&path.with_extension("roster"))?;
            staged.map(Staged::install).transpose()?;
            let incarnation = Incarnation::of(ring.memory.file())?;
            let recovery = ring.start(incarnation, roster.witnessed(ring.header.id))?;
            ring.write_headers();
            log_opening(name, &ring, recovery, size)?;
            let (name, path, ring) = (name.to_owned(), path.clone(), Arc::new(ring));
            Ok(Self {
                name,
                path,
                ring,
                incarnation,
                roster,
                guests: Guests::default(),
                news: News::default(),
                intake: Mutex::default(),
                syncer: Default::default(),
                upkeep: Mutex::default(),
            })
        };
        open().map_err(|error: crate::Error| error.about(format_args!("{path:?}")))
    }

    /// The ring, unless its file or its roster has been cut short, when touching that would kill
    /// the server.
    pub fn ring(&self) -> Result<Arc<Ring>> {
        for (file, mapped, extension) in [
            (self.ring.memory.file(), self.ring.memory.len(), "ring"),
            (self.roster.file(), Roster::FILE_BYTES, "roster"),
        ] {
            if file.metadata().context("cannot examine the ring")?.len() < mapped {
                let path = self.path.with_extension(extension);
                return Err(error!(Damaged, "{path:?} has been cut short while in use"));
            }
        }
        Ok(self.ring.clone())
    }

    /// The ring, unless it has been deleted or replaced.
    pub fn live_ring(&self) -> Result<Arc<Ring>> {
        self.check_file().and_then(|()| self.ring())
    }

    /// The ring and the roster, opened afresh with the rights of this role.
    pub fn grant(&self, role: Role) -> Result<[File; 2]> {
        self.check_file()?;
        let access = if role == Role::Publisher { Access::Write } else { Access::Read };
        Ok([reopen(self.ring.memory.file(), access)?, reopen(self.roster.file(), Access::Write)?])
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

    /// What keeps the channel from its promises, if anything.
    pub fn problem(&self) -> Option<String> {
        let checked = self
            .check_file()
            .and_then(|()| self.ring.check_control())
            .and_then(|()| self.ring.check_syncs());
        checked.err().map(|error| error.to_string())
    }

    /// Flushes what is new, prepares the way ahead, and logs each problem once.
    pub fn maintain(&self) {
        let mut upkeep = lock(&self.upkeep);
        let flushed = self.check_file().and_then(|()| {
            let next_seq = self.ring.next_seq()?;
            self.roster.witness(self.ring.header.id, next_seq.previous());
            self.ring.sync_until(next_seq)?;
            self.ring.check_control()?;
            upkeep.warmed_until = self.ring.warm_up(upkeep.warmed_until)?;
            self.ring.keep_ceiling_ahead(self.incarnation)
        });
        let problem = flushed.err().map(|error| error.to_string());
        if let Some(problem) = problem.as_ref().filter(|_| problem != upkeep.logged) {
            tracing::error!(channel = self.name, "unhealthy: {problem}");
        }
        upkeep.logged = problem;
    }

    pub fn seal(&self) -> Result<()> {
        self.check_file()?;
        self.ring
            .seal(self.incarnation)
            .map_err(|error| error.about(format_args!("{:?}", self.path)))
    }

    /// Checks that the ring's name still leads to it. If not, what publishers went on to store
    /// would be gone at the next start, so the ring is closed to them.
    fn check_file(&self) -> Result<()> {
        let ring = self.ring()?;
        let ours = ring.memory.file().metadata().context("cannot examine the ring")?;
        let is_named = match fs::metadata(&self.path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => false,
            named => named
                .map(|named| (named.dev(), named.ino()) == (ours.dev(), ours.ino()))
                .context("cannot examine the ring")?,
        };
        if is_named && ring.status() != Status::Deleted {
            return Ok(());
        }
        ring.set_status(Status::Deleted);
        self.roster.ring_bell();
        Err(error!(
            NotFound,
            "{:?} was deleted or replaced while in use; restart the server", self.path
        ))
    }
}

fn open_for_writing(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).open(path)
}

/// Keeps the roster that attached clients may still be using. One that is unusable is replaced.
fn open_roster(path: &Path) -> Result<Roster> {
    open_for_writing(path).context("cannot open the roster").and_then(Roster::open).or_else(|_| {
        let (staged, file) = Staged::allocate(path, Roster::FILE_BYTES)?;
        staged.install()?;
        Roster::open(file)
    })
}

fn log_opening(
    channel: &str,
    ring: &Ring,
    recovery: Recovery,
    wanted_size: Option<u64>,
) -> Result<()> {
    let summary = ring.summary()?;
    let size = ByteSize(summary.size);
    tracing::info!(channel, ring = %summary.ring_id, %size, messages = summary.messages, "opened");
    if recovery == Recovery::Surveyed {
        tracing::warn!(
            channel,
            "the ring may have lost its latest writes, as after a power cut or a restore; all intact messages are kept, \
             and numbers go on from {}",
            summary.next_seq
        );
    }
    if let Some(wanted) = wanted_size.filter(|&wanted| check_size(wanted) != Ok(summary.size)) {
        tracing::warn!(
            channel,
            "the ring keeps its size of {size}; to change it: ringbus channel resize {channel} --size {wanted}"
        );
    }
    Ok(())
}
