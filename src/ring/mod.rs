//! The ring file, and the lock-free protocol by which many processes share it.
//!
//! To follow a message: [`append`] claims a place for its frame, [`stored`] writes the frame and
//! copies it out again, and [`follow`] hands frames on in order. `docs/format.md` describes the
//! bytes, and `docs/architecture.md` argues that the protocol is right.
//!
//! # What the ring assumes
//!
//! - All processes that map it run under one kernel, and the file is on a local file system.
//! - Nobody shortens the file while it is mapped. The kernel would answer with `SIGBUS`.
//! - Whoever may write the file follows the protocol. Anything else counts as damage.
//! - The kernel proves a publisher dead by releasing its lock. Doubt counts as alive.
//! - A sync that succeeds has reached stable storage. Between syncs, pages arrive in any order.

mod append;
mod body;
mod bracket;
mod checkpoint;
mod claim;
mod clock;
mod cold_writes;
mod control;
mod fence;
mod file;
mod follow;
#[cfg(all(feature = "server", any(fuzzing, test)))]
pub(crate) mod fuzz;
mod header;
mod hold;
mod inspect;
mod layout;
mod leaps;
mod mapping;
mod memory;
mod recover;
mod resize;
mod roster;
mod seek;
mod stored;
mod summary;
mod survey;
mod sync;
#[cfg(test)]
mod tests;
mod turn;
mod way;

pub(crate) use append::{Appender, Blocked};
pub(crate) use clock::Clock;
pub(crate) use control::Status;
pub(crate) use file::random;
pub(crate) use follow::{Follower, Step};
pub(crate) use header::Header;
pub(crate) use layout::Position;
pub(crate) use mapping::fork_guard::ForkGuard;
pub(crate) use mapping::spool::{Spool, SpoolView};
pub(crate) use mapping::{Access, Mapping};
pub(crate) use memory::Memory;
pub use resize::Excess;
pub use roster::{ClientInfo, Role};
pub(crate) use roster::{Roster, Seat};
pub use summary::RingSummary;
pub(crate) use turn::spin_until;

pub use header::check_size;
pub use hold::WhenFull;
pub use inspect::FrameInfo;
#[cfg(feature = "server")]
pub(crate) use {
    checkpoint::Incarnation,
    file::{Staged, reopen, sync_directory},
    recover::Recovery,
    resize::Transfer,
};

/// A ring in some memory: a mapped file, or a test's stand-in for one.
#[derive(Debug)]
pub(crate) struct Ring<M = Mapping> {
    pub memory: M,
    pub header: Header,
}
