//! One connection to NATS, for a thread that blocks.
//!
//! It is never mended. The library would reconnect unseen, with messages lost in between, so a
//! connection that has once broken fails every later wait.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_nats::connection::State;
use async_nats::{
    Client, ConnectError, ConnectErrorKind, ConnectOptions, Event, HeaderMap, Message, Subscriber,
};
use futures_util::{FutureExt, StreamExt};
use tokio::runtime::{self, Runtime};
use tracing::{Dispatch, dispatcher};

use crate::client::Tls;
use crate::client::text_file::read_text;
use crate::error::{Context, Error, Result, error};
use crate::server::lock;
use crate::wire::Credentials;

/// How long a server may take to answer.
pub const PATIENCE: Duration = Duration::from_secs(5);
/// How often a wait looks whether the connection still stands.
const GLANCE: Duration = Duration::from_millis(50);

/// Where to connect, and as whom.
#[derive(Clone, Debug)]
pub struct Servers {
    seeds: Vec<String>,
    tls: bool,
    credentials: Credentials,
}

impl Servers {
    pub fn new(seeds: &[String], tls: bool, credentials: &Credentials) -> Result<Self> {
        let Credentials { token, user, nats_credentials, authorities, allow_clear_token } =
            credentials;
        if user.is_some() && token.is_none() {
            return Err(error!(InvalidInput, "a NATS user needs its password, given as the token"));
        }
        if nats_credentials.is_some() && token.is_some() {
            return Err(error!(InvalidInput, "give NATS a credentials file or a token, not both"));
        }
        let tls = tls || authorities.is_some();
        let is_exposed = (token.is_some() || nats_credentials.is_some()) && !tls;
        match seeds.iter().find(|seed| !is_loopback(seed)) {
            Some(seed) if is_exposed && !allow_clear_token => Err(error!(
                Denied,
                "the credentials would go to {seed} in clear; use nats+tls://, or allow a clear token"
            )),
            _ => Ok(Self { seeds: seeds.to_vec(), tls, credentials: credentials.clone() }),
        }
    }

    /// Reads the files anew, so that renewed ones count from the next connection.
    fn options(&self) -> Result<ConnectOptions> {
        let Credentials { token, user, nats_credentials, authorities, .. } = &self.credentials;
        // Only the seeds were checked, so a secret must go to no server that one of them names.
        let options = ConnectOptions::new().name("ringbus").ignore_discovered_servers();
        let mut options = options.connection_timeout(PATIENCE).require_tls(self.tls);
        if let Some(file) = authorities {
            options =
                options.tls_client_config(Arc::unwrap_or_clone(Tls::new(Some(file))?.config()));
        }
        Ok(match (nats_credentials, user, token) {
            (Some(file), ..) => {
                let text = read_text("NATS credentials file", file)?;
                // The parser wants a line end after the last key.
                options.credentials(&(text + "\n")).map_err(|_| {
                    error!(InvalidInput, "{file:?} does not hold a NATS user's JWT and seed")
                })?
            }
            (_, Some(user), Some(password)) => {
                options.user_and_password(user.clone(), password.0.clone())
            }
            (_, _, Some(token)) => options.token(token.0.clone()),
            _ => options,
        })
    }
}

fn is_loopback(seed: &str) -> bool {
    seed.to_ascii_lowercase().starts_with("localhost:")
        || seed.parse().is_ok_and(|address: SocketAddr| address.ip().to_canonical().is_loopback())
}

fn explain(cause: ConnectError) -> Error {
    use ConnectErrorKind::*;
    // A failed handshake comes as a failure of input.
    let inner = std::error::Error::source(&cause).and_then(|it| it.downcast_ref::<io::Error>());
    let is_tls = inner.and_then(io::Error::get_ref).is_some_and(|it| it.is::<rustls::Error>());
    match if is_tls { Tls } else { cause.kind() } {
        Authentication | AuthorizationViolation => {
            error!(Denied, "NATS refuses the credentials, or wants some")
        }
        Tls => error!(Denied, "cannot make a secure connection to NATS: {cause}"),
        ServerParse | Configuration => error!(InvalidInput, "{cause}"),
        _ => error!(NoServer, "no NATS server answers: {cause}"),
    }
}

#[derive(Debug)]
pub struct Connection {
    pub client: Client,
    servers: Servers,
    /// The server's last protest. One about permissions comes in place of an answer.
    complaint: Arc<Mutex<Option<String>>>,
    runtime: Runtime,
}

impl Connection {
    pub fn open(servers: &Servers) -> Result<Arc<Self>> {
        // The library's log stays out of ours: it repeats our errors, and traces what it sends.
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("ringbus-nats")
            .on_thread_start(|| std::mem::forget(dispatcher::set_default(&Dispatch::none())))
            .enable_all()
            .build()
            .context("cannot start a thread")?;
        let complaint = Arc::new(Mutex::new(None));
        let heard = complaint.clone();
        let options = servers.options()?.event_callback(move |event| {
            if let Event::ServerError(error) = event {
                *lock(&heard) = Some(error.to_string());
            }
            std::future::ready(())
        });
        let connect = || runtime.block_on(options.connect(&servers.seeds));
        let client = dispatcher::with_default(&Dispatch::none(), connect).map_err(explain)?;
        if !client.server_info().jetstream {
            return Err(error!(Unsupported, "the NATS server runs without JetStream"));
        }
        Ok(Arc::new(Self { client, servers: servers.clone(), complaint, runtime }))
    }

    /// Another connection to the same servers.
    pub fn another(&self) -> Result<Arc<Self>> {
        Self::open(&self.servers)
    }

    pub fn check(&self) -> Result<()> {
        let is_first = self.client.statistics().connects.load(Relaxed) <= 1;
        match self.client.connection_state() {
            State::Connected if is_first => Ok(()),
            _ => Err(self.failure("the connection to NATS is lost")),
        }
    }

    pub fn failure(&self, what: impl std::fmt::Display) -> Error {
        match &*lock(&self.complaint) {
            Some(complaint) => error!(NoServer, "{what}, after it said {complaint:?}"),
            None => error!(NoServer, "{what}"),
        }
    }

    /// Waits for `work`, but no longer than `span`.
    fn wait<T>(&self, span: Duration, work: impl Future<Output = T>) -> Result<Option<T>> {
        let mut work = std::pin::pin!(work);
        if let Some(done) = work.as_mut().now_or_never() {
            return Ok(Some(done));
        }
        let started = Instant::now();
        loop {
            self.check()?;
            let left = span.saturating_sub(started.elapsed());
            if left.is_zero() {
                return Ok(None);
            }
            let glance = async { tokio::time::timeout(left.min(GLANCE), work.as_mut()).await };
            if let Ok(done) = self.runtime.block_on(glance) {
                return Ok(Some(done));
            }
        }
    }

    fn finish<T, E: std::error::Error>(
        &self,
        work: impl Future<Output = std::result::Result<T, E>>,
    ) -> Result<T> {
        let done = self.wait(PATIENCE, work)?.ok_or_else(|| self.failure("NATS takes nothing"))?;
        done.map_err(|cause| self.failure(format_args!("cannot send to NATS: {cause}")))
    }

    /// Queues a message, whose answers are to go to `reply`.
    pub fn send(&self, to: String, reply: String, headers: HeaderMap, body: Vec<u8>) -> Result<()> {
        self.finish(self.client.publish_with_reply_and_headers(to, reply, headers, body.into()))
    }
}

/// Where answers come, each to the address of its request's number.
#[derive(Debug)]
pub struct Inbox {
    prefix: String,
    /// `None` only while it is dropped.
    subscriber: Option<Subscriber>,
    connection: Arc<Connection>,
}

impl Inbox {
    pub fn open(connection: &Arc<Connection>) -> Result<Self> {
        let prefix = connection.client.new_inbox();
        let subscriber = connection.finish(connection.client.subscribe(format!("{prefix}.*")))?;
        Ok(Self { prefix, subscriber: Some(subscriber), connection: connection.clone() })
    }

    pub fn address(&self, number: u64) -> String {
        format!("{}.{number}", self.prefix)
    }

    /// The number of the request that this answers.
    pub fn number(answer: &Message) -> Option<u64> {
        answer.subject.rsplit('.').next()?.parse().ok()
    }

    pub fn receive(&mut self, span: Duration) -> Result<Option<Message>> {
        let Some(subscriber) = &mut self.subscriber else { return Ok(None) };
        let closed = || self.connection.failure("NATS has ended the subscription");
        self.connection
            .wait(span, subscriber.next())?
            .map(|next| next.ok_or_else(closed))
            .transpose()
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        // A subscriber spawns a task as it goes.
        let _context = self.connection.runtime.enter();
        self.subscriber = None;
    }
}
