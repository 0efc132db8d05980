//! The processes that use ringbus and write down what it tells them.
//!
//! Each is this program again, with its [`Part`] in the environment. Its records go to standard
//! error, so a panic reaches the checker too. Its [`Order`]s come on standard input.

mod author;
mod datalink;
mod publisher;
mod reader;
mod vandal;
mod worker;

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, Command};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, io, thread};

use fastrand::Rng;
use ringbus::{Channel, ErrorKind, Result};
use rustix::process::{Signal, set_parent_process_death_signal};
use serde::{Deserialize, Serialize};

use crate::plan::{CHANNELS, PARTIES, Role, Way};
use crate::record::{Journal, Told};
pub use author::{Author, selection};
pub use publisher::close;

const VARIABLE: &str = "TORTURE_PART";
const RETRY_PAUSE: Duration = Duration::from_millis(30);

#[derive(Serialize, Deserialize)]
pub enum Part {
    /// Becomes this program, with these arguments.
    Server(PathBuf, Vec<String>),
    Client(Cast),
}

#[derive(Serialize, Deserialize)]
pub struct Cast {
    pub party: usize,
    /// No other process of the run has it.
    pub serial: u64,
    pub seed: u64,
    /// A realm's directory or address.
    pub target: String,
    /// The run's directory, and the realm's.
    pub scratch: PathBuf,
    pub directory: PathBuf,
}

/// Only publishers heed these.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Order {
    FreezeWhileSending,
    DieWhileSending,
    Finish,
}

impl Part {
    pub fn command(&self) -> Command {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", crate::ENTRY, "--nocapture"]).stdout(process::Stdio::null());
        command.env_clear().env(VARIABLE, serde_json::to_string(self).unwrap());
        command
    }
}

/// In a process that the conductor started, plays its part and exits.
pub fn play_if_cast() {
    let Ok(part) = env::var(VARIABLE) else { return };
    set_parent_process_death_signal(Some(Signal::KILL)).unwrap();
    match serde_json::from_str(&part).unwrap() {
        Part::Server(program, arguments) => {
            panic!("{}", Command::new(program).args(arguments).exec())
        }
        Part::Client(cast) => Party::new(cast).play(),
    }
    process::exit(0)
}

struct Party {
    cast: Cast,
    journal: Journal,
    rng: Rng,
    orders: Receiver<Order>,
}

impl Party {
    fn new(cast: Cast) -> Self {
        let (sender, orders) = mpsc::channel();
        thread::spawn(move || {
            let mut orders = io::stdin().lines().map_while(io::Result::ok);
            orders.try_for_each(|order| sender.send(serde_json::from_str(&order).unwrap()))
        });
        let (party, pipe) = (cast.party, Box::new(io::stderr()));
        let journal = Journal { party, channel: PARTIES[party].0, pipe };
        Self { journal, rng: Rng::with_seed(cast.seed), cast, orders }
    }

    fn play(mut self) {
        let played = match PARTIES[self.cast.party] {
            (_, Role::Reader(_), Way::DataLink) => datalink::read(&mut self),
            (_, _, Way::DataLink) => datalink::write(&mut self),
            (_, Role::Publisher, _) => publisher::varied(&mut self),
            (_, Role::Steady, _) => publisher::steady(&mut self),
            (_, Role::Background, _) => publisher::background(&mut self),
            (_, Role::Vandal, _) => vandal::play(&mut self),
            (_, Role::Reader(kinds), _) => reader::play(&mut self, kinds),
            (_, Role::Worker, _) => worker::play(&mut self),
        };
        if let Err(error) = played {
            self.journal.write(Told::Failed(format!("{:?}: {error}", error.kind())));
        }
    }

    fn author(&mut self) -> Author {
        Author::new(self.cast.serial, self.rng.fork())
    }

    /// Makes a handle, as soon as the server can be reached.
    fn attach<T>(&self, mut open: impl FnMut(&Channel) -> Result<T>) -> Result<T> {
        let name = CHANNELS[self.journal.channel].name;
        loop {
            match ringbus::connect(&self.cast.target).and_then(|realm| open(&realm.channel(name)?))
            {
                Err(error) if is_outage(&error) => thread::sleep(RETRY_PAUSE),
                outcome => return outcome,
            }
        }
    }

    /// Paces the load, and returns early with any order.
    fn pause(&mut self, mean_millis: u64) -> Option<Order> {
        self.orders.recv_timeout(Duration::from_micros(self.rng.u64(..2000 * mean_millis))).ok()
    }

    fn one_in(&mut self, chances: u32) -> bool {
        self.rng.u32(..chances) == 0
    }

    /// The place that this party saved last, in this process or an earlier one.
    fn saved(&self) -> Option<String> {
        std::fs::read_link(self.place_path()).ok().map(|place| place.display().to_string())
    }

    /// A link holds it, since replacing one is atomic and costs the disk nothing.
    fn save(&self, place: impl ToString) {
        let draft = self.place_path().with_extension("new");
        let _ = std::fs::remove_file(&draft);
        std::os::unix::fs::symlink(place.to_string(), &draft).unwrap();
        std::fs::rename(draft, self.place_path()).unwrap();
    }

    fn place_path(&self) -> PathBuf {
        self.cast.scratch.join(format!("{}.place", self.cast.party))
    }
}

/// Whether a fault of the server or the network explains this error.
pub fn is_outage(error: &ringbus::Error) -> bool {
    matches!(error.kind(), ErrorKind::NoServer | ErrorKind::TimedOut)
}
