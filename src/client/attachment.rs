//! What a local client holds of a channel: the mapped ring, and a seat in its roster.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use super::Channel;
use super::address::Address;
use crate::error::{Context, Error, ErrorKind, Result, error};
use crate::ring::{Access, ForkGuard, Ring, Role, Roster, Seat, Status};
use crate::wire::{Request, ring_path};

#[derive(Debug)]
pub(super) struct Attachment {
    pub ring: Arc<Ring>,
    pub roster: Arc<Roster>,
    pub seat: Seat,
    /// A forked child shares its parent's slot and seat, and must write to neither.
    pub fork_guard: ForkGuard,
    pub channel: Channel,
    /// Where the channel's ring should be. It is kept so that checking on it allocates nothing.
    path: PathBuf,
    role: Role,
    description: String,
}

impl Attachment {
    /// Asks the server for the files. There are none for a client that must go through it.
    pub fn request(channel: &Channel, role: Role, description: String) -> Result<Option<Self>> {
        let Address::Local(directory) = &channel.realm.0.address else { return Ok(None) };
        let mut connection =
            channel.realm.open(&Request::Attach { channel: channel.name.clone(), role })?;
        if !connection.reply::<bool>()? {
            return Ok(None);
        }
        let Ok([ring, roster]) = <[_; 2]>::try_from(connection.take_received()) else {
            return Err(error!(
                LimitReached,
                "the ring's descriptors did not arrive; are too many files open?"
            ));
        };
        let access = if role == Role::Publisher { Access::Write } else { Access::Read };
        let ring = Arc::new(Ring::open(File::from(ring), access)?);
        let roster = Arc::new(Roster::open(File::from(roster))?);
        let program = channel.realm.0.program();
        let seat = roster.take_seat(role, &program, &description, ring.header.id)?;
        let fork_guard = ForkGuard::new()?;
        let path = ring_path(directory, &channel.name);
        Ok(Some(Self {
            ring,
            roster,
            seat,
            fork_guard,
            channel: channel.clone(),
            path,
            role,
            description,
        }))
    }

    /// Checks that the mapped file is still the channel's, and returns what takes its place if not.
    ///
    /// A sealed or moved ring may have a successor, which only a running server can tell.
    pub fn successor(&self) -> Result<Option<Self>> {
        match self.live_status()? {
            Status::Open => Ok(None),
            closed => match Self::request(&self.channel, self.role, self.description.clone()) {
                Ok(Some(next)) if closed == Status::Moved => self.moved_to(next),
                Ok(Some(next)) => Ok((next.ring.status() == Status::Open).then_some(next)),
                Ok(None) => {
                    Err(self.about(error!(Denied, "this client may no longer map its ring")))
                }
                Err(error) if error.kind() == ErrorKind::NoServer => Ok(None),
                Err(error) => Err(error),
            },
        }
    }

    /// The ring's status, unless it has been deleted or replaced.
    pub fn live_status(&self) -> Result<Status> {
        // A ring is marked as moved before it loses its name, so the name is looked at first.
        match (self.has_name()?, self.ring.status()) {
            (false, Status::Open) | (_, Status::Deleted) => Err(self.gone()),
            (_, status) => Ok(status),
        }
    }

    /// Another file has on disk all that this one took. But if the resize has come to nothing, the
    /// client stays as it is, so that a publisher still knows what it has not synced.
    fn moved_to(&self, next: Self) -> Result<Option<Self>> {
        if next.ring.header.id != self.ring.header.id {
            return Err(self.gone());
        }
        let has_moved = next.ring.header != self.ring.header && next.ring.status() == Status::Open;
        Ok(has_moved.then_some(next))
    }

    fn gone(&self) -> Error {
        self.about(error!(NotFound, "its ring has been deleted or replaced"))
    }

    /// A file that was renamed while no server watched has lost the channel's name once another has
    /// that. A directory that this process can no longer see, as after `chroot`, proves nothing.
    fn has_name(&self) -> Result<bool> {
        let ours = self.ring.memory.file().metadata().context("cannot examine the ring")?;
        let named = fs::metadata(&self.path);
        let replaced =
            named.is_ok_and(|named| (named.dev(), named.ino()) != (ours.dev(), ours.ino()));
        Ok(ours.nlink() > 0 && !replaced)
    }

    pub fn about(&self, error: Error) -> Error {
        error.about(format_args!("channel {:?}", self.channel.name))
    }
}
