//! Runs the whole: sets the stage, injects faults, lets everybody catch up, and reports.

mod faults;
mod gauges;
mod process;
mod proxy;
mod realm;
mod stage;
mod summary;
mod watch;

use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;

use stage::Stage;

/// How long anything may make no progress. No promise is timed against it.
pub const PATIENCE: Duration = Duration::from_secs(60);

const TICK: Duration = Duration::from_millis(20);
const FAULTS_PER_SECOND: f64 = 9.0;
const REPORT_INTERVAL: Duration = Duration::from_secs(60);

pub struct Settings {
    pub length: Duration,
    pub seed: u64,
    pub program: PathBuf,
}

/// Prints violations as they are found, and returns how many there were.
pub fn run(settings: &Settings) -> u64 {
    println!("torture for {:?} with the seed {}", settings.length, settings.seed);
    let mut rng = Rng::with_seed(settings.seed);
    let mut stage = Stage::set(settings, rng.fork());

    let start = Instant::now();
    let (mut injected, mut reported) = (0, start);
    while start.elapsed() < settings.length {
        // A server that is killed all the time cannot show a leak, so each is spared for one half.
        let spared = usize::from(start.elapsed() > settings.length / 2);
        if f64::from(injected) < start.elapsed().as_secs_f64() * FAULTS_PER_SECOND {
            injected += u32::from(faults::inject(&mut stage, &mut rng, spared));
        }
        stage.tend();
        if reported.elapsed() > REPORT_INTERVAL {
            reported = Instant::now();
            stage.print_progress();
        }
        thread::sleep(TICK);
    }
    stage.wind_down();
    stage.strike()
}
