//! Feeds the records to the checker as they come, prints violations, and keeps the figures.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Display;
use std::fs;
use std::io::{BufRead, BufReader, PipeReader};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::checker::{Checker, Violation};
use crate::plan::{CHANNELS, PARTIES, REALMS, Role, channel_name};
use crate::record::{Cause, Record, Told};

/// Only so many violations are printed, and only the first few have the records before them saved.
const PRINTED: u64 = 200;
const TRACED: u64 = 5;
const TRACE_LINES: usize = 100_000;

/// Promise 6's bound, in microseconds.
const HELD_UP: u64 = 100_000;

/// The sends of a realm's steady publisher, and what may rightly hold them up.
#[derive(Clone, Copy, Default)]
pub struct Pulse {
    pub beats: u64,
    /// Resizes and clean stops that are under way.
    pub pauses: u32,
    /// From this count on, it has sent again since the last of those.
    recovered: u64,
}

impl Pulse {
    /// Whether it needs nothing of the server.
    pub fn is_calm(&self) -> bool {
        self.pauses == 0 && self.beats >= self.recovered
    }
}

pub struct Watch {
    pub checker: Checker,
    pub pulses: [Pulse; REALMS.len()],
    pub faults: BTreeMap<&'static str, u64>,
    pub counts: BTreeMap<&'static str, u64>,
    pub longest_send: Duration,
    pub violations: u64,
    pub start: Instant,
    trace: VecDeque<String>,
    scratch: PathBuf,
}

impl Watch {
    /// The thread ends when the pipe's last writer has.
    pub fn start(pipe: PipeReader, scratch: PathBuf) -> (Arc<Mutex<Self>>, JoinHandle<()>) {
        let watch = Arc::new(Mutex::new(Self {
            checker: Checker::new(CHANNELS.iter().map(|channel| channel.rules)),
            pulses: Default::default(),
            faults: BTreeMap::new(),
            counts: BTreeMap::new(),
            longest_send: Duration::ZERO,
            violations: 0,
            start: Instant::now(),
            trace: VecDeque::new(),
            scratch,
        }));
        let shared = watch.clone();
        let lines = BufReader::new(pipe).lines();
        (
            watch,
            thread::spawn(|| lines.for_each(move |it| shared.lock().unwrap().take(it.unwrap()))),
        )
    }

    pub fn fault(&mut self, name: &'static str, victim: impl Display) {
        *self.faults.entry(name).or_default() += 1;
        self.remember(format!("{:.3?} {name}: {victim}", self.start.elapsed()));
    }

    pub fn violation(&mut self, what: impl Display) {
        self.violations += 1;
        if self.violations <= PRINTED {
            println!("VIOLATION at {:.1?}: {what}", self.start.elapsed());
        }
        if self.violations <= TRACED {
            let path = self.scratch.join(format!("before-violation-{}", self.violations));
            fs::write(path, self.trace.make_contiguous().join("\n")).unwrap();
        }
    }

    pub fn report(&mut self, violations: Vec<Violation>) {
        for Violation { breach, channel, detail } in violations {
            self.violation(format_args!("{breach:?} in {}: {detail}", channel_name(channel)));
        }
    }

    fn take(&mut self, line: String) {
        let parsed = serde_json::from_str::<Record>(&line);
        let Ok(record) = parsed else {
            return self.violation(format_args!("a party said: {line}"));
        };
        self.remember(line);
        self.tally(&record);
        let violations = self.checker.check(record);
        self.report(violations);
    }

    fn remember(&mut self, line: String) {
        if self.trace.len() == TRACE_LINES {
            self.trace.pop_front();
        }
        self.trace.push_back(line);
    }

    fn tally(&mut self, record: &Record) {
        let (name, count) = match &record.told {
            Told::Sending { offers, .. } => ("sent", offers.len() as u64),
            Told::Stored { count, micros, .. } => {
                if PARTIES.get(record.party).is_some_and(|(_, role, _)| *role == Role::Steady) {
                    self.beat(record.channel, *micros);
                }
                ("confirmed", *count)
            }
            Told::Refused { count, .. } => ("refused", *count),
            Told::Opened { .. } => ("resumptions", 1),
            Told::Forged { .. } => ("forged bookmarks", 1),
            Told::Read(_) => ("read", 1),
            Told::Missed(_, Cause::Damaged) => ("gaps by damage", 1),
            Told::Missed(_, Cause::Upstream(_)) => ("gaps upstream", 1),
            Told::Missed(..) => ("gaps by lapping", 1),
            Told::Took(_) => ("taken", 1),
            Told::TookGap(..) => ("gaps of subscribers", 1),
            Told::Acked(seqs) => ("acknowledged", seqs.len() as u64),
            Told::Fenced(claims) => ("claims fenced", *claims),
            Told::Damaging(span) => return self.fault("damage", format_args!("{span:?}")),
            Told::Resumed => {
                let pulse = &mut self.pulses[record.channel];
                // The first send to be recorded may have been made before.
                return (pulse.pauses, pulse.recovered) = (pulse.pauses - 1, pulse.beats + 2);
            }
            _ => return,
        };
        *self.counts.entry(name).or_default() += count;
    }

    fn beat(&mut self, realm: usize, micros: u64) {
        if self.pulses[realm].is_calm() {
            self.longest_send = self.longest_send.max(Duration::from_micros(micros));
            *self.counts.entry("steady sends").or_default() += 1;
            *self.counts.entry("steady sends over 100 ms").or_default() +=
                u64::from(micros > HELD_UP);
        }
        self.pulses[realm].beats += 1;
    }
}
