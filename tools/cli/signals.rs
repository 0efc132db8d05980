//! SIGINT and SIGTERM, which ask a command to finish what it is doing and end, and the server's SIGHUP.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, thread};

use rustix::event::PollFlags;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::{flag, low_level};

use crate::outcome::{Context, Result};
use crate::poll::readiness;

const STOP_SIGNALS: [i32; 2] = [SIGINT, SIGTERM];
/// After a signal, how long an output may stay full before the process gives up on it.
const GRACE: Duration = Duration::from_secs(1);

/// Catches the signals and SIGHUP from now on. The iterator waits, gives an item for each request
/// to reload, and ends at a request to stop.
pub fn reloads() -> Result<impl Iterator<Item = ()>> {
    let mut signals = catch()?;
    signals.add_signal(SIGHUP).context("cannot catch signals")?;
    Ok(std::iter::from_fn(move || (signals.forever().next()? == SIGHUP).then_some(())))
}

fn catch() -> Result<Signals> {
    Signals::new(STOP_SIGNALS).context("cannot catch signals")
}

/// A request to stop, for a command that prints and looks at this between writes.
///
/// A command that is stuck cannot look. So a second signal, or an output that stays full after the
/// first, ends the process as if the signal had not been caught.
#[derive(Debug)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn watch() -> Result<Self> {
        let (mut signals, raised) = (catch()?, Arc::new(AtomicBool::new(false)));
        for signal in STOP_SIGNALS {
            // Handlers run in this order, so the first finds the flag set only the second time.
            flag::register_conditional_default(signal, raised.clone())
                .and_then(|_| flag::register(signal, raised.clone()))
                .context("cannot catch signals")?;
        }
        thread::Builder::new()
            .spawn(move || signals.forever().next().map(die_when_stuck))
            .context("cannot start a thread")?;
        Ok(Self(raised))
    }

    pub fn flag(&self) -> Arc<AtomicBool> {
        self.0.clone()
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

fn die_when_stuck(signal: i32) -> io::Result<()> {
    let (stdout, stderr) = (io::stdout(), io::stderr());
    let has_room = |output| !readiness(output, PollFlags::OUT, GRACE).is_empty();
    while has_room(stdout.as_fd()) && has_room(stderr.as_fd()) {
        thread::sleep(GRACE / 10);
    }
    low_level::emulate_default_handler(signal)
}
