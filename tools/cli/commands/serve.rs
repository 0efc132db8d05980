//! `ringbus serve`: the library's server, a log, and a wait for a signal.

use std::env;
use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use ringbus::server::{Config, DataLink, Server, listen_address};
use ringbus::{ErrorKind, MAIN_CHANNEL};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tracing::level_filters::LevelFilter;

use crate::args::Target;
use crate::outcome::{Failure, Outcome, Result};
use crate::supervisor::Supervisor;
use crate::{detach, output, signals};

const AFTER_HELP: &str = "\
Examples:
  ringbus serve
  ringbus serve --dir /var/lib/ringbus --size 4GiB --flush-interval 250ms
  ringbus serve --config /etc/ringbus/ringbus.toml

It logs to standard error. RINGBUS_LOG is off, error, warn, info (the default), debug or trace.";

/// Run the server until SIGTERM or SIGINT
#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// Take settings, access rules and channels from this TOML file, again at each SIGHUP. Flags beat it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Check the settings, tokens and certificates, and end without changing anything
    #[arg(long)]
    check: bool,

    /// The size of the main ring if it has to be created, from 64KiB to 1TiB [default: 256MiB]
    #[arg(long, value_parser = ringbus::server::ring_size)]
    size: Option<u64>,

    /// How often new messages are written to disk, from 1ms to 1m [default: 1s]
    #[arg(long, value_name = "DURATION", value_parser = ringbus::server::duration)]
    flush_interval: Option<Duration>,

    /// Take TCP connections on this address, such as localhost:7400. It may be repeated
    #[arg(long, value_name = "ADDR", value_parser = listen_address)]
    listen: Vec<SocketAddr>,

    /// Speak DataLink on this address, such as localhost:16000, for the --channel. It may be repeated
    #[arg(long, value_name = "ADDR", value_parser = listen_address)]
    datalink: Vec<SocketAddr>,

    /// Serve the status page, metrics and HTTP interface on this address, such as localhost:7480. It may be repeated
    #[arg(long, value_name = "ADDR", value_parser = listen_address)]
    http: Vec<SocketAddr>,

    /// A name by which browsers may reach --http, apart from localhost and addresses. It may be repeated
    #[arg(long, value_name = "NAME")]
    http_host: Vec<String>,

    /// How many threads serve all connections, from 1 to 256 [default: one a core, up to 4]
    #[arg(long, value_name = "N")]
    workers: Option<usize>,

    /// The memory that slow clients' buffers may take together, from 16MiB on. Past it, the slowest are closed [default: 512MiB]
    #[arg(long, value_name = "SIZE", value_parser = ringbus::server::byte_size)]
    buffer_memory: Option<u64>,

    /// The two steps of starting on demand
    #[arg(long, hide = true)]
    detach: bool,
    #[arg(long, hide = true)]
    detached: bool,
}

impl Args {
    /// The file as it is now, with the flags laid over it.
    fn config(&self, target: &Target) -> Result<Config> {
        let mut config = self.config.as_ref().map_or_else(|| Ok(Config::new("")), Config::load)?;
        let configured = Some(config.directory.as_path()).filter(|it| !it.as_os_str().is_empty());
        config.directory = target.directory_to_serve(configured)?;
        if self.size.is_some() {
            config.size = self.size;
            config.channels.entry(MAIN_CHANNEL.to_owned()).and_modify(|main| main.size = None);
        }
        config.flush_interval = self.flush_interval.unwrap_or(config.flush_interval);
        config.workers = self.workers.unwrap_or(config.workers);
        config.buffer_memory = self.buffer_memory.unwrap_or(config.buffer_memory);
        let datalink = self.datalink.iter().map(|it| DataLink::new(*it, target.channel_name()));
        lay_over(&mut config.datalink, datalink.collect());
        lay_over(&mut config.listen, self.listen.clone());
        lay_over(&mut config.http, self.http.clone());
        lay_over(&mut config.http_hosts, self.http_host.clone());
        Ok(config)
    }
}

/// A flag that is given at all replaces the file's whole list.
fn lay_over<T>(configured: &mut Vec<T>, flags: Vec<T>) {
    if !flags.is_empty() {
        *configured = flags;
    }
}

pub fn run(args: Args, target: &Target) -> Result<Outcome> {
    if args.detach {
        return detach::hand_over().map(|()| Outcome::Complete);
    }
    if args.detached {
        detach::leave_client()?;
    }
    if args.check {
        args.config(target)?.check()?;
        return output::report("the configuration is valid").map(|()| Outcome::Complete);
    }
    let config = args.config(target)?;
    start_log()?;
    raise_descriptor_limit();

    // A signal that comes during recovery waits here, and then takes effect.
    let reloads = signals::reloads()?;
    let started = Server::start(config);
    if args.detached {
        detach::report(&started);
    }
    let mut server = match started {
        // The client tries again, and the log is the other server's.
        Err(error) if args.detached && error.kind() == ErrorKind::InUse => {
            return Ok(Outcome::Complete);
        }
        started => started?,
    };
    let supervisor = Supervisor { is_ours: !args.detached };
    supervisor.ready();
    for () in reloads {
        supervisor.reloading();
        if args.config.is_none() {
            tracing::warn!("there is nothing to reload, since the server has no --config");
        } else if let Err(error) =
            args.config(target).and_then(|config| Ok(server.reload(&config)?))
        {
            tracing::error!("not reloaded, and nothing has changed: {error}");
        }
        supervisor.ready();
    }
    supervisor.stopping();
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
