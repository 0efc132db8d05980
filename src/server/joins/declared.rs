//! The mounts and joins that a configuration declares. They are added and changed, never removed.
//!
//! Making one may wait for another server, so each has a thread, which tries until it succeeds or
//! another configuration takes its place. Meanwhile a new join from a channel here misses nothing,
//! since its start is noted beforehand.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock, mpsc};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::book::MountDefinition;
use super::ends::{Place, connector};
use super::{Joins, MAX_JOINS, MAX_MOUNTS};
use crate::client::text_file::{read_certificates, read_text};
use crate::error::{Context, Error, ErrorKind, Result, error};
use crate::message::{Start, check_plain_name};
use crate::server::declared::now_in;
use crate::server::{Config, Realm, lock};
use crate::wire::{Credentials, End, JoinOptions};

/// How long a start or a reload waits for the first tries. Clients are served meanwhile.
const PATIENCE: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// A realm that must be mounted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeclaredMount {
    /// Its server: `HOST:PORT`, or `ringbus+tls://HOST:PORT`.
    pub address: String,
    /// What is shown to it.
    pub credentials: Credentials,
}

/// A join that must exist.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeclaredJoin {
    /// Where it reads.
    pub source: End,
    /// Where it writes.
    pub destination: End,
    /// Its settings. The start counts only when it is added.
    pub options: JoinOptions,
}

impl DeclaredMount {
    /// The realm at this address, with no credentials.
    pub fn new(address: impl Into<String>) -> Self {
        Self { address: address.into(), credentials: Credentials::default() }
    }

    /// Checks what can be without reaching it.
    pub(in crate::server) fn check(&self, name: &str) -> Result<()> {
        check_plain_name("mount", name)?;
        if self.address.contains('@') {
            // What stands before it may be a secret, which other refusals would repeat.
            return Err(error!(InvalidInput, "invalid address: it may hold no user or token"));
        }
        MountDefinition::new(&self.address, self.credentials.clone())?;
        connector(&self.credentials).and_then(|_| check_files(&self.credentials))
    }
}

impl DeclaredJoin {
    /// The join between these ends.
    pub fn new(source: End, destination: End, options: JoinOptions) -> Self {
        Self { source, destination, options }
    }

    /// Checks what can be without reaching its ends, and that it is none of the `earlier` ones.
    pub(in crate::server) fn check(&self, earlier: &[Self]) -> Result<()> {
        let Self { source, destination, options } = self;
        if earlier.iter().any(|join| (&join.source, &join.destination) == (source, destination)) {
            return Err(error!(InvalidInput, "{self} is declared twice"));
        }
        if source == destination || options.hops == Some(0) {
            return Err(error!(
                InvalidInput,
                "{self} must take a hop, and not to its source itself"
            ));
        }
        options.selection.compile()?;
        [(source, &options.source_credentials), (destination, &options.destination_credentials)]
            .into_iter()
            .try_for_each(|(end, credentials)| {
                Place::new(&Path::new("").into(), end, credentials, None)?;
                check_files(credentials)
            })
    }

    fn ends(&self) -> (End, End) {
        (self.source.clone(), self.destination.clone())
    }

    fn mounts(&self) -> impl Iterator<Item = &String> {
        [&self.source, &self.destination].into_iter().filter_map(|end| match end {
            End::Mounted { mount, .. } => Some(mount),
            _ => None,
        })
    }
}

impl std::fmt::Display for DeclaredJoin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the join from {} to {}", self.source, self.destination)
    }
}

fn check_files(credentials: &Credentials) -> Result<()> {
    credentials.authorities.as_deref().map(read_certificates).transpose()?;
    let read = |file| read_text("NATS credentials file", file);
    credentials.nats_credentials.as_deref().map(read).transpose().map(drop)
}

/// Checks all that a configuration declares of mounts and joins, and reaches nothing.
pub fn validate(Config { mounts, joins, .. }: &Config) -> Result<()> {
    for (what, count, limit) in
        [("mounts", mounts.len(), MAX_MOUNTS), ("joins", joins.len(), MAX_JOINS)]
    {
        if count > limit {
            return Err(error!(
                InvalidInput,
                "{count} {what} are declared, and the limit is {limit}"
            ));
        }
    }
    for (name, mount) in mounts {
        mount.check(name).map_err(|error| error.about(format_args!("mount {name:?}")))?;
    }
    joins.iter().enumerate().try_for_each(|(index, join)| {
        join.check(&joins[..index]).map_err(|error| error.about(format_args!("join {}", index + 1)))
    })
}

/// Where `now` was for each join that is yet to be added.
type Starts = Arc<Mutex<BTreeMap<(End, End), Start>>>;

/// Brings a realm's mounts and joins into line with one configuration after another.
#[derive(Debug, Default)]
pub struct Declarer {
    starts: Starts,
    round: Arc<Round>,
    threads: Vec<Thread>,
}

impl Declarer {
    /// Ends the work for the last configuration, and notes where the new joins of this one start.
    pub fn prepare(&mut self, realm: &Realm, config: &Config) {
        self.stop();
        let mut starts = lock(&self.starts);
        let wanted = config.joins.iter().filter_map(|join| {
            let (End::Local(channel), None | Some(Start::Now)) = (&join.source, join.options.start)
            else {
                return None;
            };
            let start = starts.get(&join.ends()).copied().or_else(|| now_in(realm, channel))?;
            Some((join.ends(), start))
        });
        *starts = wanted.collect();
    }

    /// Declares what was prepared. The server must be listening, since joins are its clients.
    /// Returns what is not done yet, which is logged and tried again.
    pub fn declare(&mut self, realm: &Arc<Realm>, config: &Config) -> Vec<Error> {
        self.round = Arc::new(Round {
            realm: RwLock::new(Some(realm.clone())),
            is_over: AtomicBool::new(false),
            mounts: config.mounts.keys().map(|name| (name.clone(), OnceLock::new())).collect(),
            starts: self.starts.clone(),
        });
        let mounts = config.mounts.clone().into_iter().map(|(name, it)| Item::Mount(name, it));
        let items = mounts.chain(config.joins.iter().cloned().map(Box::new).map(Item::Join));
        let first_tries = Vec::from_iter(items.map(|item| (item.to_string(), self.spawn(item))));
        let deadline = Instant::now() + PATIENCE;
        let left = first_tries.into_iter().filter_map(|(name, first_try)| {
            let outcome = first_try.and_then(|outcome| {
                let heard = outcome.recv_timeout(deadline.duration_since(Instant::now()));
                heard.unwrap_or_else(|_| Err(error!(NoServer, "there is no answer yet")))
            });
            outcome.err().map(|error| error.about(name))
        });
        left.collect()
    }

    /// Waits only for the changes that are being made. None is made afterwards.
    pub fn stop(&mut self) {
        self.round.is_over.store(true, SeqCst);
        self.round.realm.write().unwrap_or_else(PoisonError::into_inner).take();
        self.threads.drain(..).for_each(|thread| thread.unpark());
    }

    fn spawn(&mut self, item: Item) -> Result<mpsc::Receiver<Result<()>>> {
        let (round, (first_try, outcome)) = (self.round.clone(), mpsc::channel());
        let thread = thread::Builder::new().name("declare".into());
        let spawned = thread.spawn(move || round.persist(&item, first_try));
        let log = |error: &Error| tracing::error!("mounts and joins are not as declared: {error}");
        let spawned = spawned.context("cannot start a thread").inspect_err(log)?;
        self.threads.push(spawned.thread().clone());
        Ok(outcome)
    }
}

enum Item {
    Mount(String, DeclaredMount),
    Join(Box<DeclaredJoin>),
}

impl std::fmt::Display for Item {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Mount(name, _) => write!(f, "mount {name:?}"),
            Self::Join(join) => join.fmt(f),
        }
    }
}

/// The work for one configuration.
#[derive(Debug, Default)]
struct Round {
    /// Shared by all changes under way. It is taken at the end, so that no thread keeps the directory.
    realm: RwLock<Option<Arc<Realm>>>,
    /// Keeps those who queue for `realm` from going ahead of the end.
    is_over: AtomicBool,
    /// Each is set after the mount's first try, for which its joins wait.
    mounts: BTreeMap<String, OnceLock<()>>,
    starts: Starts,
}

impl Round {
    fn persist(&self, item: &Item, first_try: mpsc::Sender<Result<()>>) {
        let (mut first_try, mut pause, mut logged) = (Some(first_try), FIRST_PAUSE, None);
        loop {
            let outcome = match item {
                Item::Mount(name, mount) => self.mount(name, mount),
                Item::Join(join) => self.join(join),
            };
            let is_last = match &outcome {
                _ if self.is_over.load(SeqCst) => return,
                Ok(()) => {
                    logged.take().inspect(|_| tracing::info!("{item} is now as declared"));
                    true
                }
                Err(error) => {
                    let is_hopeless = error.kind() == ErrorKind::InvalidInput;
                    if logged.replace(error.to_string()) != logged {
                        let prospect = if is_hopeless { "" } else { ", and is tried again" };
                        tracing::error!("{item} is not as declared{prospect}: {error}");
                    }
                    is_hopeless
                }
            };
            if let Some(first_try) = first_try.take() {
                // Nobody listens once the patience is up.
                let _ = first_try.send(outcome);
            }
            if is_last {
                return;
            }
            thread::park_timeout(pause);
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    fn mount(&self, name: &str, mount: &DeclaredMount) -> Result<()> {
        let mounted =
            self.with(|joins| joins.mount(name, &mount.address, mount.credentials.clone(), true));
        self.mounts[name].get_or_init(|| ());
        mounted
    }

    fn join(&self, join: &DeclaredJoin) -> Result<()> {
        for tried in join.mounts().filter_map(|name| self.mounts.get(name)) {
            tried.wait();
        }
        let DeclaredJoin { source, destination, mut options } = join.clone();
        let source_if_new = self.with(|joins| {
            let book = lock(&joins.book);
            if let Ok(index) = book.position(&source, &destination) {
                options.start = book.joins[index].options.start;
                return Ok(None);
            }
            options.start = lock(&self.starts).get(&join.ends()).copied().or(options.start);
            joins.check(&source, &destination, &options).map(|[from, _]| Some(from))
        })?;
        // A source that is silent is waited for here, where that holds up no reload or stop.
        if let Some(from) = source_if_new {
            from.open_source(&options.selection.compile()?, Start::Now)?;
        }
        self.with(|joins| {
            joins.declare(source, destination, options)?;
            lock(&self.starts).remove(&join.ends());
            Ok(())
        })
    }

    fn with<T>(&self, change: impl FnOnce(&Joins) -> Result<T>) -> Result<T> {
        match &*self.realm.read().unwrap_or_else(PoisonError::into_inner) {
            Some(realm) if !self.is_over.load(SeqCst) => change(&realm.joins),
            _ => Err(error!(NoServer, "the configuration is no longer in force")),
        }
    }
}
