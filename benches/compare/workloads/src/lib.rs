//! The work that every contestant does, written once.
//!
//! A contestant is a binary that implements [`Transport`] and calls [`play`]. The driver starts it
//! twice, once for each [`Role`], with a [`Job`] as the only argument.

mod job;
mod paced;
mod payload;
mod ping_pong;
mod play;
mod setup;
mod stream;
mod transport;

pub use job::{Job, Outcome, Pattern, Role, Workload};
pub use payload::touch;
pub use play::{GO, READY, play};
pub use setup::{AeronSetup, Publication, RingbusSetup, Sending, Setup, Storage};
pub use transport::{Lane, Receiver, Sender, Transport, Waiting};
