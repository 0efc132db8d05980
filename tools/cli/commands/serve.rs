//! `ringbus serve`: the library's server, a log, and a wait for a signal.

use std::env;
use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::time::Duration;

use ringbus::ErrorKind;
use ringbus::server::{Config, Server, listen_address};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tracing::level_filters::LevelFilter;

use crate::args::{Target, units};
use crate::outcome::{Failure, Outcome, Result};
use crate::{detach, signals};

const AFTER_HELP: &str = "\
Examples:
  ringbus serve
  ringbus serve --dir /var/lib/ringbus --size 4GiB --flush-interval 250ms

It logs to standard error. RINGBUS_LOG is off, error, warn, info (the default), debug or trace.";

/// Run the server until SIGTERM or SIGINT
#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The size of the main ring if it has to be created, from 64KiB to 1TiB [default: 256MiB]
    #[arg(long, value_parser = units::ring_size)]
    size: Option<u64>,

    /// How often new messages are written to disk, from 1ms to 1m [default: 1s]
    #[arg(long, value_name = "DURATION", value_parser = units::duration)]
    flush_interval: Option<Duration>,

    /// Take TCP connections on this address, such as localhost:7400. It may be repeated
    #[arg(long, value_name = "ADDR", value_parser = listen_address)]
    listen: Vec<SocketAddr>,

    /// How many threads serve all connections, from 1 to 256 [default: one a core, up to 4]
    #[arg(long, value_name = "N")]
    workers: Option<usize>,

    /// The two steps of starting on demand
    #[arg(long, hide = true)]
    detach: bool,
    #[arg(long, hide = true)]
    detached: bool,
}

pub fn run(args: Args, target: &Target) -> Result<Outcome> {
    if args.detach {
        return detach::hand_over().map(|()| Outcome::Complete);
    }
    if args.detached {
        detach::leave_client()?;
    }
    let mut config = Config::new(target.directory_to_serve(None)?);
    config.workers = args.workers.unwrap_or(config.workers);
    config.size = args.size;
    config.flush_interval = args.flush_interval.unwrap_or(config.flush_interval);
    config.listen = args.listen;
    start_log()?;
    raise_descriptor_limit();

    // A signal that comes during recovery waits here, and then stops the server cleanly.
    let mut signals = signals::catch()?;
    let started = Server::start(config);
    if args.detached {
        detach::report(&started);
    }
    let server = match started {
        // The client tries again, and the log is the other server's.
        Err(error) if args.detached && error.kind() == ErrorKind::InUse => {
            return Ok(Outcome::Complete);
        }
        started => started?,
    };
    signals.forever().next();
    server.stop()?;
    Ok(Outcome::Complete)
}

fn start_log() -> Result<()> {
    let level = match env::var_os("RINGBUS_LOG").filter(|level| !level.is_empty()) {
        None => LevelFilter::INFO,
        Some(level) => level.to_string_lossy().parse().map_err(|_| {
            Failure::usage(format_args!(
                "invalid RINGBUS_LOG {level:?}: expected off, error, warn, info, debug or trace"
            ))
        })?,
    };
    let wants_colour = env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_target(false)
        .with_writer(io::stderr)
        .with_ansi(wants_colour && io::stderr().is_terminal())
        // Complaining to a standard error that is closed would panic.
        .log_internal_errors(false)
        .init();
    Ok(())
}

/// Each connection takes a descriptor, and the usual soft limit is only 1,024.
fn raise_descriptor_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    if let Err(cause) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!("cannot raise the limit on open files: {cause}");
    }
}
