//! Serves one worker of a subscriber. Its leases end with its connection.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::call;
use super::requests::require_reading;
use super::round::{Books, no_subscriber};
use super::subscriber::Subscriber;
use crate::error::{Result, error};
use crate::message::Taken;
use crate::server::access::Right;
use crate::server::hosted::Hosted;
use crate::server::link::Link;
use crate::server::news::Listener;
use crate::server::session::Session;
use crate::wire::{Answer, Ask, MAX_IN_FLIGHT, Tag, Working, parse_json, put_json, put_taken};

/// Room for a verdict on as many scattered messages as can be in flight.
const MAX_PACKET_BYTES: usize = 2 << 20;
/// Half of the shortest silence that a client may ask to put up with.
const KEEP_ALIVE: Duration = Duration::from_millis(100);
const LONGEST_AWAIT_MS: u64 = 3_600_000;

static WORKERS: AtomicU64 = AtomicU64::new(0);

struct Worker {
    channel: Arc<Hosted>,
    name: Arc<str>,
    subscriber: u64,
    number: u64,
    bell: watch::Receiver<()>,
    /// For a worker that browses, to which any new message may be news.
    news: Option<Listener>,
    /// Whether it may hold anything, and whether losing that would be its own fault.
    has_taken: bool,
    is_blamed: bool,
}

pub async fn serve(
    mut session: Session,
    link: &mut Link,
    channel: &str,
    name: String,
    id: Option<u64>,
) -> Result<()> {
    require_reading(&session, channel)?;
    let (channel, name) = (session.realm.channel(channel)?, Arc::<str>::from(name));
    let wanted = name.clone();
    let joined = call(&channel, move |round| {
        let (subscriber, books) = round.find(&wanted, id)?;
        let working = Working {
            ring: books.ring,
            id: subscriber.id,
            ack_wait_ms: subscriber.record.ack_wait_ms,
        };
        Ok((working, subscriber.bell.subscribe()))
    });
    let (working, bell) =
        joined.ok_or_else(|| no_subscriber(&channel.name, &name, id))?.await.map_err(passing)?;
    let number = WORKERS.fetch_add(1, Relaxed);
    let mut worker = Worker {
        channel,
        name,
        subscriber: working.id,
        number,
        bell,
        news: None,
        has_taken: false,
        is_blamed: true,
    };
    link.packets.set_limit(MAX_PACKET_BYTES);
    link.reply(&working).await?;

    let mut awaiting = None;
    loop {
        while let Some((tag, content)) = link.packets.take()? {
            if tag != Tag::Request {
                return Err(error!(Protocol, "a worker may not send {tag:?}"));
            }
            let ask = parse_json(content)?;
            if !matches!(ask, Ask::Browse { .. } | Ask::Await { .. } | Ask::Leave) {
                session.rights.require(Right::Take, &worker.channel.name)?;
            }
            if awaiting.take().is_some() {
                put_json(&mut link.out, Tag::Reply, &Answer::default());
            }
            awaiting = worker.answer(link, ask).await?;
        }
        if awaiting.is_some() {
            link.shrink();
        }
        tokio::select! {
            error = session.until_reload() => {
                worker.is_blamed = false;
                return Err(error);
            }
            is_open = link.receive() => if !is_open? { return Ok(()) },
            () = worker.until_news(awaiting.unwrap_or_default()), if awaiting.is_some() => {
                awaiting = None;
                link.reply(&Answer::default()).await?;
            }
        }
    }
}

impl Worker {
    /// Answers an ask; or for `Await`, returns how long that may last.
    async fn answer(&mut self, link: &mut Link, ask: Ask) -> Result<Option<Duration>> {
        ask.check()?;
        let number = self.number;
        let (taken, answer) = match ask {
            Ask::Take { most } => {
                (self.has_taken, self.news) = (true, None);
                self.bell.mark_unchanged();
                let (taken, ack_wait_ms) = self
                    .call(link, move |it, books| {
                        Ok((it.take(books, number, most)?, it.record.ack_wait_ms))
                    })
                    .await?;
                (Some(taken), Answer { ack_wait_ms: Some(ack_wait_ms), ..Answer::default() })
            }
            Ask::Browse { most, after } => {
                if self.news.is_none() {
                    self.news = Some(Listener::new(&self.channel)?);
                }
                self.bell.mark_unchanged();
                let most = most.min(MAX_IN_FLIGHT);
                (
                    Some(Arc::new(
                        self.call(link, move |it, books| it.browse(books, after, most)).await?,
                    )),
                    Answer::default(),
                )
            }
            Ask::Settle { seqs, verdict } => {
                let too_late = self
                    .call(link, move |it, books| it.settle(books, number, &seqs, &verdict))
                    .await?;
                (None, Answer { too_late, ..Answer::default() })
            }
            Ask::Leave => (None, self.call(link, |_, _| Ok(Answer::default())).await?),
            Ask::Await { most_ms } => {
                return Ok(Some(Duration::from_millis(most_ms.min(LONGEST_AWAIT_MS))));
            }
        };
        let gaps = taken.as_deref().map_or(Vec::new(), |taken: &Taken| {
            put_taken(&mut link.out, Some(taken));
            taken.gaps.clone()
        });
        link.reply(&Answer { gaps, ..answer }).await.map(|()| None)
    }

    /// Runs a job on its subscriber, and meanwhile shows the client that the server lives.
    async fn call<T: Send + 'static>(
        &self,
        link: &mut Link,
        work: impl FnOnce(&mut Subscriber, &mut Books<'_, '_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        // An engine that has been loaded anew has forgotten this worker's leases.
        if self.bell.has_changed().is_err() {
            return Err(error!(NoServer, "the subscriber has been removed or restarted"));
        }
        let (name, id, number) = (self.name.clone(), self.subscriber, self.number);
        let outcome = call(&self.channel, move |round| {
            let (subscriber, books) = round.find(&name, Some(id))?;
            subscriber.hear_from(books, number)?;
            work(subscriber, books)
        });
        let mut outcome = std::pin::pin!(outcome.ok_or_else(|| no_subscriber(
            &self.channel.name,
            &self.name,
            Some(id)
        ))?);
        loop {
            if let Ok(outcome) = timeout(KEEP_ALIVE, &mut outcome).await {
                return outcome.map_err(passing);
            }
            put_taken(&mut link.out, None);
            link.flush().await?;
        }
    }

    async fn until_news(&mut self, most: Duration) {
        let news = async {
            match &mut self.news {
                Some(news) => news.changed().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            _ = self.bell.changed() => {}
            () = news => {}
            () = sleep(most) => {}
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let (name, id, number, is_blamed) =
            (self.name.clone(), self.subscriber, self.number, self.is_blamed);
        if self.has_taken {
            // Nobody waits for the outcome. If the job is never run, the next start takes all back.
            drop(call(&self.channel, move |round| {
                round
                    .find(&name, Some(id))
                    .and_then(|(it, books)| it.dismiss(books, number, is_blamed))
            }));
        }
    }
}

/// A failure of the disk may pass, so the worker is to try again.
fn passing(error: crate::Error) -> crate::Error {
    match error.kind() {
        crate::ErrorKind::Io | crate::ErrorKind::NoSpace => error!(NoServer, "{error}"),
        _ => error,
    }
}
