//! Joins and mounts: standing copies from one channel to another, here or elsewhere.
//!
//! A join is a thread that is an ordinary client of both its ends. This server stores only what the
//! join is and where it started. How far it has got is the destination's to say: see `imports`.

mod book;
mod carry;
pub(super) mod declared;
mod ends;
mod mounts;
mod nats;
mod reports;
mod requests;
mod ring_ends;
mod runner;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

pub(super) use mounts::forward;
pub(super) use requests::{answer, list, list_mounts};

use super::lock;
use crate::error::{ErrorKind, Result, error};
use crate::message::{Start, check_plain_name};
use crate::ring::random;
use crate::wire::{Credentials, End, JoinInfo, JoinOptions, MountInfo};
use book::{Book, Definition};
use ends::Place;
use mounts::Mount;
use reports::Reports;
use runner::{Join, Runner};

/// Each takes a thread.
const MAX_JOINS: usize = 1000;
const MAX_MOUNTS: usize = 1000;

#[derive(Debug)]
pub(super) struct Joins {
    directory: Arc<Path>,
    /// Held while a change is saved and put to work, but never while another server is waited for.
    book: Mutex<Book>,
    /// What the book says, at work. These are locked only for a moment.
    runners: Mutex<BTreeMap<(End, End), Runner>>,
    mounts: Mutex<BTreeMap<String, Arc<Mount>>>,
    reports: Reports,
}

/// The changes wait for the disk and for other servers.
impl Joins {
    pub fn load(directory: &Path) -> Result<Self> {
        let book = Book::load(directory)?;
        let mounts = book
            .mounts
            .iter()
            .map(|(name, mount)| (name.clone(), Arc::new(Mount::new(mount.clone()))))
            .collect();
        Ok(Self {
            directory: directory.into(),
            book: Mutex::new(book),
            runners: Mutex::default(),
            mounts: Mutex::new(mounts),
            reports: Reports::default(),
        })
    }

    /// Starts what is stored, once the server takes connections.
    pub fn resume(&self) {
        for definition in &lock(&self.book).joins {
            if let Err(error) = self.run(definition) {
                tracing::error!(source = %definition.source, destination = %definition.destination, "cannot start the join: {error}");
            }
        }
    }

    /// Tells all joins to stop, and waits a little for them.
    pub fn stop(&self) {
        runner::stop_all(std::mem::take(&mut *lock(&self.runners)).into_values());
    }

    pub fn add(&self, source: End, destination: End, options: JoinOptions) -> Result<()> {
        lock(&self.book).check_room_for_join(&source, &destination)?;
        let definition = self.define(source, destination, options)?;
        let mut book = lock(&self.book);
        book.check_room_for_join(&definition.source, &definition.destination)?;
        // A mount may have gone meanwhile.
        self.check(&definition.source, &definition.destination, &definition.options)?;
        book.change(&self.directory, |book| book.joins.push(definition.clone()))?;
        self.run(&definition).map(drop)
    }

    /// Reaches both ends of a new join, and fixes its start.
    fn define(&self, source: End, destination: End, options: JoinOptions) -> Result<Definition> {
        let (id, [from, to]) = (random()?, self.check(&source, &destination, &options)?);
        let start = from
            .open_source(&options.selection.compile()?, options.start.unwrap_or(Start::Now))
            .map_err(|error| error.about(&source))?
            .bookmark();
        let epochs = from.epochs(id, start.ring).map_err(|error| error.about(&source))?;
        match to.check_destination(id, &epochs) {
            Ok(epoch) if epoch == Some(epochs.newest()) => {
                Err(error!(InvalidInput, "{source} and {destination} are the same channel"))
            }
            Err(error) if error.kind() != ErrorKind::NoServer => Err(error.about(&destination)),
            _ => {
                let start_epoch = epochs.at(start.seq);
                Ok(Definition {
                    id,
                    source,
                    destination,
                    options,
                    start,
                    start_epoch,
                    is_paused: false,
                })
            }
        }
    }

    /// Adds the join, or gives an existing one these options. It keeps its place, and stays paused.
    pub fn declare(&self, source: End, destination: End, options: JoinOptions) -> Result<()> {
        if lock(&self.book).position(&source, &destination).is_err() {
            return self.add(source, destination, options);
        }
        self.check(&source, &destination, &options)?;
        self.amend(&source, &destination, |definition| definition.options = options)
    }

    pub fn pause(&self, source: &End, destination: &End, is_paused: bool) -> Result<()> {
        self.amend(source, destination, |definition| definition.is_paused = is_paused)
    }

    pub fn remove(&self, source: &End, destination: &End) -> Result<()> {
        let mut book = lock(&self.book);
        let index = book.position(source, destination)?;
        book.change(&self.directory, |book| drop(book.joins.remove(index)))?;
        let runner = lock(&self.runners).remove(&(source.clone(), destination.clone()));
        drop(book);
        runner.into_iter().for_each(Runner::remove);
        Ok(())
    }

    /// Mounts a realm, in place of any of that name if `replace`.
    pub fn mount(
        &self,
        name: &str,
        address: &str,
        credentials: Credentials,
        replace: bool,
    ) -> Result<()> {
        check_plain_name("mount", name)?;
        let definition = book::MountDefinition::new(address, credentials)?;
        if !lock(&self.book).needs_mount(name, &definition, replace)? {
            return Ok(());
        }
        let mount = Arc::new(Mount::new(definition.clone()));
        mount.check()?;
        let mut book = lock(&self.book);
        if !book.needs_mount(name, &definition, replace)? {
            return Ok(());
        }
        book.change(&self.directory, |book| drop(book.mounts.insert(name.to_owned(), definition)))?;
        lock(&self.mounts).insert(name.to_owned(), mount);
        let mut users = book.joins.iter().filter(|join| join.uses(name));
        users.try_for_each(|join| self.run(join).map(drop))
    }

    pub fn unmount(&self, name: &str) -> Result<()> {
        let mut book = lock(&self.book);
        self.find_mount(name)?;
        if let Some(Definition { source, destination, .. }) =
            book.joins.iter().find(|join| join.uses(name))
        {
            return Err(error!(
                InUse,
                "the join from {source} to {destination} uses mount {name:?}; remove that first"
            ));
        }
        book.change(&self.directory, |book| drop(book.mounts.remove(name)))?;
        lock(&self.mounts).remove(name);
        Ok(())
    }

    pub fn list_mounts(&self) -> Vec<MountInfo> {
        let mounts = lock(&self.mounts);
        mounts
            .iter()
            .map(|(name, mount)| MountInfo {
                name: name.clone(),
                address: mount.definition.address.clone(),
            })
            .collect()
    }

    /// Its own joins, and then those of other servers. `lag` counts what a local channel has after a number.
    pub fn list(&self, lag: impl Fn(&str, crate::Seq) -> Option<u64>) -> Vec<JoinInfo> {
        let own: Vec<_> = lock(&self.runners).values().map(|runner| runner.join.clone()).collect();
        let fresh = |join: Arc<Join>| {
            let (info, through) = join.info();
            match (&info.source, through) {
                (End::Local(channel), Some(through)) => {
                    JoinInfo { lag: lag(channel, through), ..info }
                }
                _ => info,
            }
        };
        own.into_iter().map(fresh).chain(self.reports.list()).collect()
    }

    fn find_mount(&self, name: &str) -> Result<Arc<Mount>> {
        let found = lock(&self.mounts).get(name).cloned();
        found.ok_or_else(|| {
            error!(
                NotFound,
                "there is no mount {name:?}; make it with `ringbus mount add {name} ADDRESS`"
            )
        })
    }

    /// Checks what can be without reaching the ends.
    fn check(&self, source: &End, destination: &End, options: &JoinOptions) -> Result<[Place; 2]> {
        if source == destination {
            return Err(error!(InvalidInput, "a join cannot lead from {source} to itself"));
        }
        if options.hops == Some(0) {
            return Err(error!(InvalidInput, "invalid number of hops 0: this join is the first"));
        }
        options.selection.compile()?;
        Ok([
            self.place(source, &options.source_credentials)?,
            self.place(destination, &options.destination_credentials)?,
        ])
    }

    fn place(&self, end: &End, credentials: &Credentials) -> Result<Place> {
        let mounted = match end {
            End::Mounted { mount, .. } => Some(self.find_mount(mount)?.definition.clone()),
            _ => None,
        };
        Place::new(&self.directory, end, credentials, mounted)
    }

    fn amend(
        &self,
        source: &End,
        destination: &End,
        change: impl FnOnce(&mut Definition),
    ) -> Result<()> {
        let mut book = lock(&self.book);
        let index = book.position(source, destination)?;
        let mut definition = book.joins[index].clone();
        change(&mut definition);
        if definition == book.joins[index] {
            return Ok(());
        }
        book.change(&self.directory, |book| book.joins[index] = definition.clone())?;
        let earlier = self.run(&definition)?;
        drop(book);
        earlier.into_iter().for_each(Runner::stop);
        Ok(())
    }

    /// Runs the join as defined, and waits for nobody. It begins once the runner that it replaces has
    /// ended, which is told to stop and is returned.
    fn run(&self, definition: &Definition) -> Result<Option<Runner>> {
        let key = (definition.source.clone(), definition.destination.clone());
        let places =
            self.check(&definition.source, &definition.destination, &definition.options)?;
        let mut runners = lock(&self.runners);
        let join = Join::new(definition.clone(), places, runners.get(&key).map(|it| &*it.join))?;
        let earlier = runners.insert(key, Runner::start(join)?);
        Ok(earlier.inspect(|runner| runner.join.signal_stop()))
    }
}
