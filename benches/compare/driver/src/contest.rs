//! All the runs of one workload, taken in turns so that drift affects every side alike.
//!
//! A virtual machine's host moves its cores, and the cache-line hop between them can change
//! fivefold from one second to the next. Runs are therefore compared only if they saw the same hop,
//! before and after. Rounds go on until one hop has enough runs of every entrant.
//!
//! Over TCP the hop is a small part of any cost, so every run is kept and the hops are only reported.

use anyhow::{Context, Result};
use workloads::{Link, Outcome, Setup, Workload};

use crate::rows::Row;
use crate::run::{Run, run};
use crate::services::Site;

pub const RUNS_WANTED: usize = 3;
const MAX_ROUNDS: usize = 9;
/// Two hops within this factor of each other are the same one.
pub const HOP_TOLERANCE: f64 = 1.5;

/// The rows that share a workload. A configuration that several of them name runs for them all.
pub struct Contest<'a> {
    pub rows: Vec<&'a Row>,
    workload: Workload,
}

/// The outcomes that can be compared: at least one for each configuration.
pub struct Results {
    pub hops_ns: Vec<f64>,
    pub outcomes: Vec<(Setup, Vec<Outcome>)>,
}

struct Entrant {
    setup: Setup,
    hop_tolerance: f64,
    runs: Vec<Run>,
}

impl<'a> Contest<'a> {
    pub fn covering(rows: &[&'a Row]) -> Vec<Self> {
        let mut contests: Vec<Self> = Vec::new();
        for &row in rows {
            let workload = row.workload;
            match contests.iter_mut().find(|contest| contest.workload == workload) {
                Some(contest) => contest.rows.push(row),
                None => contests.push(Self { rows: vec![row], workload }),
            }
        }
        contests
    }

    pub fn hold(&self, site: &Site) -> Result<Results> {
        let names: Vec<_> = self.rows.iter().map(|row| row.name).collect();
        eprintln!("{}", names.join(", "));

        let mut entrants = self.entrants();
        for _ in 0..MAX_ROUNDS {
            let hop_ns = commonest_hop_ns(&entrants);
            for entrant in &mut entrants {
                if hop_ns.is_some_and(|hop_ns| entrant.runs_at(hop_ns).count() == RUNS_WANTED) {
                    continue;
                }
                let setup = entrant.setup;
                let run = run(site, self.workload, setup).context(setup)?;
                crate::report::progress(setup, &run);
                entrant.runs.push(run);
            }
        }
        comparable(&entrants).context("the cache-line hop kept changing; is the machine busy?")
    }

    /// Every configuration once, with ringbus and its peers alternating.
    fn entrants(&self) -> Vec<Entrant> {
        let hop_tolerance = match self.workload.link {
            Link::SharedMemory => HOP_TOLERANCE,
            Link::Tcp => f64::INFINITY,
        };
        let mut entrants: Vec<Entrant> = Vec::new();
        for row in &self.rows {
            let turns = 0..row.ringbus.len().max(row.peers.len());
            let setups = turns.flat_map(|turn| [row.ringbus.get(turn), row.peers.get(turn)]);
            for &setup in setups.flatten() {
                if entrants.iter().all(|entrant| entrant.setup != setup) {
                    entrants.push(Entrant { setup, hop_tolerance, runs: Vec::new() });
                }
            }
        }
        entrants
    }
}

impl Entrant {
    /// The first runs, as many as are wanted, that saw this hop both before and after.
    fn runs_at(&self, hop_ns: f64) -> impl Iterator<Item = &Run> {
        let same = move |seen_ns: f64| (hop_ns..=hop_ns * self.hop_tolerance).contains(&seen_ns);
        let runs = self.runs.iter();
        runs.filter(move |run| run.hops_ns.into_iter().all(same)).take(RUNS_WANTED)
    }
}

/// The lower edge of the band of hops that serves the worst-served entrant best, and then the rest.
fn commonest_hop_ns(entrants: &[Entrant]) -> Option<f64> {
    let runs = entrants.iter().flat_map(|entrant| &entrant.runs);
    runs.flat_map(|run| run.hops_ns).max_by_key(|&hop_ns| {
        let counts = entrants.iter().map(|entrant| entrant.runs_at(hop_ns).count());
        (counts.clone().min(), counts.sum::<usize>())
    })
}

fn comparable(entrants: &[Entrant]) -> Option<Results> {
    let hop_ns = commonest_hop_ns(entrants)?;
    let mut hops_ns = Vec::new();
    let mut outcomes = Vec::new();
    for entrant in entrants {
        let kept: Vec<_> = entrant.runs_at(hop_ns).collect();
        if kept.is_empty() {
            return None;
        }
        hops_ns.extend(kept.iter().flat_map(|run| run.hops_ns));
        outcomes.push((entrant.setup, kept.iter().map(|run| run.outcome).collect()));
    }
    Some(Results { hops_ns, outcomes })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entrant(hops_ns: &[[f64; 2]]) -> Entrant {
        let outcome = Outcome::Rate { messages_per_second: 1.0 };
        Entrant {
            setup: Setup::Iceoryx2,
            hop_tolerance: HOP_TOLERANCE,
            runs: hops_ns.iter().map(|&hops_ns| Run { outcome, hops_ns }).collect(),
        }
    }

    #[test]
    fn only_the_hop_that_every_entrant_saw_is_kept() {
        let results = comparable(&[
            entrant(&[[60.0, 61.0], [59.0, 60.0], [280.0, 280.0]]),
            entrant(&[[280.0, 280.0], [60.0, 280.0]]),
        ])
        .unwrap();
        assert_eq!(results.hops_ns, [280.0; 4]);
        assert!(results.outcomes.iter().all(|(_, kept)| kept.len() == 1));
    }

    #[test]
    fn every_run_is_kept_where_the_hop_does_not_matter() {
        let hops_ns = [[280.0, 280.0], [60.0, 280.0], [59.0, 60.0]];
        let results = comparable(&[Entrant { hop_tolerance: f64::INFINITY, ..entrant(&hops_ns) }]);
        assert_eq!(results.unwrap().outcomes[0].1.len(), 3);
    }

    #[test]
    fn entrants_with_no_hop_in_common_are_not_compared() {
        assert!(comparable(&[entrant(&[[60.0, 60.0]]), entrant(&[[280.0, 280.0]])]).is_none());
    }
}
