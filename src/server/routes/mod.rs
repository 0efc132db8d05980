//! Routes: workers of named subscribers that deliver to a command, a webhook or e-mail.

mod command;
mod courier;
mod parcel;
mod shell;
mod worker;

pub use command::Command;
pub use shell::{CommandRun, run_command};
pub use worker::Report;
