//! The work that every contestant does, written once.
//!
//! A contestant is a binary that implements [`Transport`] and calls [`play`]. The driver starts it
//! once for each [`Role`] in the workload, with a [`Job`] as the only argument.

mod job;
mod paced;
mod payload;
mod ping_pong;
mod play;
mod setup;
mod stream;
mod transport;
pub mod write;

pub use job::{Job, Link, Outcome, Pattern, Role, Workload};
pub use payload::touch;
pub use play::{GO, READY, on_cue, play, play_queue};
pub use setup::{
    AeronSetup, BrokerSetup, Burden, JoinTo, Publication, RingbusSetup, Sending, Setup, Storage,
};
pub use transport::{Lane, Queue, Receiver, Sender, Transport, Waiting};
