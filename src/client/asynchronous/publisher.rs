//! Sending messages from a task.
//!
//! A thread owns the [`Publisher`], and does the calls in order. Their outcomes come back through
//! one queue that no future owns, so none is lost when a future is dropped.

use std::io::{self, Write};
use std::sync::mpsc::{self, Sender};
use std::{iter, thread};

use tokio::sync::mpsc::error::SendError;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::sync::oneshot;

use super::unblock;
use crate::client::{Channel, Publisher, Wait};
use crate::error::{Context, Error, Result, error};
use crate::message::{Batch, Bookmark, Metadata};

/// How many calls whose futures were dropped may be waiting for the thread.
const MAX_UNANSWERED: usize = 64;

type Call = Box<dyn FnOnce(&mut Publisher) -> Result<()> + Send>;

/// A [`Publisher`] for tokio, with the same promises for each send.
///
/// A send begins when its future is first polled, and from then on dropping the future does not
/// stop it: the message is stored once, and before any later one. If such a send fails, the error
/// comes from [`flush`](Self::flush), or from a later call, which then does nothing else. If
/// the publisher is dropped first, it goes to standard error. While 64
/// of them are under way, a further one is refused as
/// [`LimitReached`](crate::ErrorKind::LimitReached).
///
/// Each call crosses to the publisher's own thread and back, so send batches for high rates.
///
/// ```
/// # async fn example(channel: ringbus::Channel) -> ringbus::Result<()> {
/// let mut publisher = channel.async_publisher().await?;
/// publisher.send("pick.CI.PAS", b"P 12:00:03.120").await?;
///
/// let mut batch = ringbus::Batch::new();
/// batch.push("origin", b"34.15 -118.17")?;
/// batch.push("magnitude", b"4.6")?;
/// let last = publisher.send_batch(batch).await?;
/// publisher.sync().await?;
/// assert_eq!(last.seq().get(), 3);
/// # Ok(())
/// # }
/// # let directory = tempfile::tempdir()?;
/// # let _server = ringbus::server::Server::start(ringbus::server::Config::new(directory.path()))?;
/// # let channel = ringbus::connect(&directory)?.channel("main")?;
/// # tokio::runtime::Runtime::new()?.block_on(example(channel))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct AsyncPublisher {
    calls: Sender<Call>,
    outcomes: UnboundedReceiver<Result<()>>,
    unanswered: usize,
    /// The first error that its own caller did not wait for, until it is reported.
    failure: Option<Error>,
    timeout: Option<Wait>,
}

impl Channel {
    /// As [`publisher`](Self::publisher), for a task of tokio.
    pub async fn async_publisher(&self) -> Result<AsyncPublisher> {
        let channel = self.clone();
        unblock(move || AsyncPublisher::start(channel.publisher()?)).await
    }
}

impl AsyncPublisher {
    fn start(mut publisher: Publisher) -> Result<Self> {
        let (calls, received) = mpsc::channel::<Call>();
        let (answer, outcomes) = unbounded_channel();
        let serve = move || {
            for call in received {
                // What was begun is finished, even if the handle is gone.
                if let Err(SendError(Err(error))) = answer.send(call(&mut publisher)) {
                    report_unheard(&error);
                }
            }
        };
        thread::Builder::new()
            .name("ringbus-send".to_owned())
            .spawn(serve)
            .context("cannot start a thread")?;
        Ok(Self { calls, outcomes, unanswered: 0, failure: None, timeout: None })
    }

    /// Stores one message, and returns the place just after it.
    pub async fn send(&mut self, type_name: &str, payload: &[u8]) -> Result<Bookmark> {
        self.send_with(type_name, payload, &Metadata::new()).await
    }

    /// Stores one message with properties.
    pub async fn send_with(
        &mut self,
        type_name: &str,
        payload: &[u8],
        metadata: &Metadata,
    ) -> Result<Bookmark> {
        let mut batch = Batch::new();
        batch.push_with(type_name, payload, metadata)?;
        self.send_batch(batch).await
    }

    /// Stores all of a batch or none of it, and returns the place after its last message.
    pub async fn send_batch(&mut self, batch: Batch) -> Result<Bookmark> {
        self.call(move |publisher| publisher.send_batch(&batch)).await
    }

    /// Waits for the sends whose futures were dropped, and gives the first error among them.
    pub async fn flush(&mut self) -> Result<()> {
        self.await_all_but(0).await?;
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Flushes, and makes all that has been sent survive a power cut.
    pub async fn sync(&mut self) -> Result<()> {
        self.flush().await?;
        self.call(Publisher::sync).await
    }

    /// As [`Publisher::set_timeout`].
    pub fn set_timeout(&mut self, timeout: impl Into<Wait>) {
        self.timeout = Some(timeout.into());
    }

    /// Nothing is awaited before the call is queued, so the first poll decides whether it is made.
    async fn call<T: Send + 'static>(
        &mut self,
        call: impl FnOnce(&mut Publisher) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        while let Ok(outcome) = self.outcomes.try_recv() {
            self.note_abandoned(outcome);
        }
        self.failure.take().map_or(Ok(()), Err)?;
        if self.unanswered >= MAX_UNANSWERED {
            return Err(error!(
                LimitReached,
                "{MAX_UNANSWERED} sends whose futures were dropped are still under way"
            ));
        }
        let ((give, mut value), timeout) = (oneshot::channel(), self.timeout);
        let call = move |publisher: &mut Publisher| {
            if let Some(timeout) = timeout {
                publisher.set_timeout(timeout);
            }
            call(publisher).map(|value| drop(give.send(value)))
        };
        self.calls.send(Box::new(call)).map_err(|_| thread_gone())?;
        self.unanswered += 1;

        self.await_all_but(1).await?;
        let outcome = self.outcomes.recv().await.ok_or_else(thread_gone)?;
        self.unanswered -= 1;
        outcome.and_then(|()| value.try_recv().map_err(|_| thread_gone()))
    }

    async fn await_all_but(&mut self, newest: usize) -> Result<()> {
        while self.unanswered > newest {
            let outcome = self.outcomes.recv().await.ok_or_else(thread_gone)?;
            self.note_abandoned(outcome);
        }
        Ok(())
    }

    fn note_abandoned(&mut self, outcome: Result<()>) {
        self.unanswered -= 1;
        if let Err(error) = outcome {
            self.failure.get_or_insert(error.about("an earlier call, whose future was dropped"));
        }
    }
}

impl Drop for AsyncPublisher {
    fn drop(&mut self) {
        self.outcomes.close();
        let unheard = iter::from_fn(|| self.outcomes.try_recv().ok()).filter_map(Result::err);
        self.failure.take().into_iter().chain(unheard).for_each(|error| report_unheard(&error));
    }
}

/// No caller is left to be told.
fn report_unheard(error: &Error) {
    let _ = writeln!(io::stderr(), "ringbus: an async publisher was dropped: {error}");
}

fn thread_gone() -> Error {
    error!(Io, "the publisher's thread has panicked")
}
