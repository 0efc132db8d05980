//! All the processes of a run, from their start, through the healing of each fault, to their end.

use std::io::{self, PipeWriter};
use std::os::unix::process::ExitStatusExt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use fastrand::Rng;
use rustix::process::Signal;
use tempfile::TempDir;

use super::process::{Process, State, Term};
use super::realm::{self, Realm};
use super::watch::Watch;
use super::{PATIENCE, Settings, TICK, gauges};
use crate::parties::{self, Author, Cast, Order, Part};
use crate::plan::{CHANNELS, PARTIES, REALMS, Role, channel_name};
use crate::record::{Journal, Told};

/// The sends that show progress. The first few to be recorded may be older than the fault.
const BEATS: u64 = 5;

pub struct Stage {
    pub realms: Vec<Realm>,
    pub parties: Vec<Process>,
    pub resizes: Vec<JoinHandle<()>>,
    watch: Arc<Mutex<Watch>>,
    watcher: JoinHandle<()>,
    pipe: PipeWriter,
    serial: u64,
    rng: Rng,
    scratch: TempDir,
}

impl Stage {
    pub fn set(settings: &Settings, rng: Rng) -> Self {
        let scratch = TempDir::with_prefix("torture-").unwrap();
        let (records, pipe) = io::pipe().unwrap();
        let (watch, watcher) = Watch::start(records, scratch.path().into());
        let realms = REALMS.map(|name| Realm::start(scratch.path().join(name), settings)).into();
        let (parties, resizes) = (Vec::new(), Vec::new());
        let mut stage =
            Self { realms, parties, resizes, watch, watcher, pipe, serial: 0, rng, scratch };
        stage.tend_until(Self::unhealed);
        realm::furnish(&stage.realms).unwrap();
        stage.parties = (0..PARTIES.len()).map(|party| stage.cast(party)).collect();
        stage.tend_until(|stage| {
            let watch = stage.watch();
            let readers = PARTIES.iter().filter(|it| matches!(it.1, Role::Reader(_))).count();
            let is_ready = watch.pulses.iter().all(|pulse| pulse.beats > 0)
                && watch.checker.readers() == readers;
            Vec::from_iter((!is_ready).then(|| "the parties have not begun".to_owned()))
        });
        stage
    }

    pub fn watch(&self) -> MutexGuard<'_, Watch> {
        self.watch.lock().unwrap()
    }

    /// The conductor's own.
    pub fn journal(&self, channel: usize) -> Journal {
        Journal { party: PARTIES.len(), channel, pipe: Box::new(self.pipe.try_clone().unwrap()) }
    }

    /// The term of a fault, during which the steady publisher of `realm` must go on.
    pub fn term(&self, length: Duration, realm: Option<usize>) -> Term {
        let beats = realm.map(|realm| (realm, self.watch().pulses[realm].beats + BEATS));
        Term { until: Instant::now() + length, beats }
    }

    /// Promises 5 and 6: no client of a realm's `main` holds its steady publisher up.
    pub fn party_term(&self, party: usize, length: Duration) -> Term {
        self.term(length, Some(PARTIES[party].0).filter(|channel| *channel < REALMS.len()))
    }

    /// Heals each fault whose term is over.
    pub fn tend(&mut self) {
        (0..self.realms.len()).for_each(|realm| self.tend_server(realm));
        (0..self.parties.len()).for_each(|party| self.tend_party(party));
        self.resizes.retain(|resize| !resize.is_finished());
    }

    /// Heals all, ends the sending, and waits until everybody has had everything.
    pub fn wind_down(&mut self) {
        self.tend_until(Self::unhealed);
        let senders = || (0..PARTIES.len()).filter(|party| PARTIES[*party].1.sends());
        senders().for_each(|party| self.parties[party].order(Order::Finish, State::Finishing));
        self.tend_until(|stage| {
            let busy = senders().filter(|party| stage.parties[*party].exit().is_none());
            busy.map(|party| format!("party {party} is still sending")).collect()
        });
        for (number, channel) in CHANNELS.iter().enumerate() {
            if channel.rules.source.is_none() {
                self.serial += 1;
                let author = Author::new(self.serial, self.rng.fork());
                let realm = self.realms[channel.realm].connect().unwrap();
                let channel = realm.channel(channel.name).unwrap();
                parties::close(&channel, author, &mut self.journal(number)).unwrap();
            }
        }
        self.tend_until(|stage| stage.watch().checker.outstanding());
    }

    pub fn print_progress(&self) {
        let watch = self.watch();
        let servers = self.realms.iter().map(|realm| gauges::measure(realm.server.id()));
        println!(
            "{:.0?}: {} faults, {} violations, {} entries kept; KiB, descriptors and threads {:?}",
            watch.start.elapsed(),
            watch.faults.values().sum::<u64>(),
            watch.violations,
            watch.checker.size(),
            Vec::from_iter(servers.flatten()),
        );
    }

    /// Ends all processes, prints the figures, and returns the count of violations.
    pub fn strike(self) -> u64 {
        let Self { realms, parties, pipe, watch, watcher, scratch, .. } = self;
        drop((parties, pipe));
        watcher.join().unwrap();
        let mut watch = watch.lock().unwrap();
        super::summary::conclude(&mut watch, &realms);
        drop(realms);
        if watch.violations > 0 {
            println!("the realms, logs and records are in {}", scratch.keep().display());
        }
        watch.violations
    }

    fn cast(&mut self, party: usize) -> Process {
        let (channel, _, way) = PARTIES[party];
        let realm = &self.realms[CHANNELS[channel].realm];
        self.serial += 1;
        let part = Part::Client(Cast {
            party,
            serial: self.serial,
            seed: self.rng.u64(..),
            target: realm.target(way),
            scratch: self.scratch.path().into(),
            directory: realm.directory.clone(),
        });
        Process::spawn(part.command().stderr(self.pipe.try_clone().unwrap()))
    }

    fn tend_server(&mut self, number: usize) {
        let server = &mut self.realms[number].server;
        match (server.state, server.exit()) {
            (State::Running, None) if self.realms[number].is_ready => {
                let realm = &mut self.realms[number];
                realm.gauges.sample(realm.server.id());
            }
            (State::Running, None) => {
                let realm = &mut self.realms[number];
                realm.greet();
                if realm.is_ready && std::mem::take(&mut realm.is_sealed) {
                    self.journal(number).write(Told::Resumed);
                }
            }
            (State::Frozen(term), _) if self.is_over(term, REALMS[number]) => {
                self.realms[number].server.signal(Signal::CONT, State::Running)
            }
            (State::Down(term), None) if term.until.elapsed() > PATIENCE => {
                self.watch().violation(format_args!("{} does not stop", REALMS[number]));
                self.realms[number].restart();
            }
            (State::Down(term), Some(exit)) if self.is_over(term, REALMS[number]) => {
                if !exit.success() && exit.signal() != Some(Signal::KILL.as_raw()) {
                    self.watch().violation(format_args!("{} stopped with {exit}", REALMS[number]));
                }
                self.realms[number].restart();
            }
            (State::Running, Some(exit)) => {
                self.watch().violation(format_args!("{} ended with {exit}", REALMS[number]));
                self.realms[number].restart();
            }
            _ => {}
        }
    }

    fn tend_party(&mut self, party: usize) {
        let name = format_args!("party {party}");
        match (self.parties[party].state, self.parties[party].exit()) {
            (State::Aimed(length), Some(_)) => {
                self.watch().fault("kill in a run of sends", party);
                self.parties[party].state = State::Down(self.party_term(party, length));
            }
            (State::Aimed(length), None) if self.parties[party].is_stopped() => {
                self.watch().fault("freeze in a run of sends", party);
                self.parties[party].state = State::Frozen(self.party_term(party, length));
            }
            (State::Frozen(term), _) if self.is_over(term, name) => {
                self.parties[party].signal(Signal::CONT, State::Running)
            }
            (State::Down(term), Some(_)) if self.is_over(term, name) => {
                self.parties[party] = self.cast(party)
            }
            (State::Running, Some(exit)) => {
                // One that ends with success has recorded its failure.
                if !exit.success() {
                    self.watch().violation(format_args!("{name} ended with {exit}"));
                }
                self.parties[party].state = State::Down(self.term(Duration::from_secs(1), None));
            }
            _ => {}
        }
    }

    fn is_over(&self, Term { until, beats }: Term, victim: impl std::fmt::Display) -> bool {
        let mut watch = self.watch();
        match beats.filter(|(realm, beats)| watch.pulses[*realm].beats < *beats) {
            None => Instant::now() >= until,
            Some(_) if until.elapsed() < PATIENCE => false,
            Some((realm, _)) => {
                watch.violation(format_args!("{} stood still for {victim}", channel_name(realm)));
                true
            }
        }
    }

    fn unhealed(&mut self) -> Vec<String> {
        let servers = self.realms.iter().zip(REALMS);
        let servers = servers.filter(|(realm, _)| !realm.server.is_running() || !realm.is_ready);
        let parties = self.parties.iter().enumerate().filter(|(_, it)| !it.is_running());
        let mut left = Vec::from_iter(servers.map(|(_, name)| format!("{name} does not answer")));
        left.extend(parties.map(|(party, it)| format!("party {party} is {:?}", it.state)));
        left.extend(self.resizes.iter().map(|_| "a resize goes on".to_owned()));
        left
    }

    /// Tends until nothing is left. What still is when patience runs out is a violation.
    fn tend_until(&mut self, mut left: impl FnMut(&mut Self) -> Vec<String>) {
        let start = Instant::now();
        while let left @ [_, ..] = &left(self)[..] {
            if start.elapsed() > PATIENCE {
                return self.watch().violation(format_args!("no progress: {}", left.join("; ")));
            }
            thread::sleep(TICK);
            self.tend();
        }
    }
}
