//! Reading and publishing from tokio's tasks.
//!
//! A [`reader`] does its work on the task that polls it, and waits through the reactor. A send
//! may have to wait for other publishers, a disk or a server, so a [`publisher`] has a thread.

mod event;
mod publisher;
mod reader;
mod waiting;

pub use event::{OwnedEvent, OwnedMessage};
pub use publisher::AsyncPublisher;
pub use reader::AsyncReader;

use crate::error::{Context, Result};

/// Runs a call that may block on the runtime's threads for such calls.
async fn unblock<T: Send + 'static>(
    call: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(call).await.context("cannot call the server")?
}
