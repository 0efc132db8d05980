//! How a command ends, and the exit code that says so.

use std::fmt::Display;
use std::process::ExitCode;

use ringbus::ErrorKind;

use crate::output;

pub type Result<T> = std::result::Result<T, Failure>;

/// How a command that did its job ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Complete,
    /// A gap or damage was met, and has been reported.
    Incomplete,
}

impl Outcome {
    pub fn after_losses(losses: u64) -> Self {
        if losses == 0 { Self::Complete } else { Self::Incomplete }
    }
}

/// Why a command stopped short.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Failed(String),
    /// An argument is wrong, and nothing was done.
    #[error("{0}")]
    Usage(String),
    /// Whoever read the output has had enough, as `head` does.
    #[error("the output was closed")]
    ClosedPipe,
}

impl Failure {
    pub fn failed(message: impl Display) -> Self {
        Self::Failed(message.to_string())
    }

    pub fn usage(message: impl Display) -> Self {
        Self::Usage(message.to_string())
    }
}

/// Invalid input is taken to be an argument. Where it came from a file, use [`Failure::failed`].
impl From<ringbus::Error> for Failure {
    fn from(error: ringbus::Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidInput => Self::usage(error),
            _ => Self::failed(error),
        }
    }
}

/// Turns an error into a [`Failure`] that says what was being done.
pub trait Context<T> {
    fn context(self, doing: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for std::result::Result<T, E> {
    fn context(self, doing: impl Display) -> Result<T> {
        self.map_err(|cause| Failure::Failed(format!("{doing}: {cause}")))
    }
}

/// Reports a failure, if there is one, and gives the exit code.
pub fn conclude(result: Result<Outcome>) -> ExitCode {
    let (code, message) = match result {
        Ok(Outcome::Complete) | Err(Failure::ClosedPipe) => (0, None),
        Err(Failure::Failed(message)) => (1, Some(message)),
        Err(Failure::Usage(message)) => (2, Some(message)),
        Ok(Outcome::Incomplete) => (3, None),
    };
    if let Some(message) = message {
        // With standard error gone too, the code is all that can be said.
        let _ = output::report(message);
    }
    code.into()
}
