//! The command route on its own, as `ringbus take --exec` runs it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::command::{Command, Output};
use super::parcel::Origin;
use super::worker::{DEFAULT_TIMEOUT, Duty, Load, Report, check_timeout};
use crate::client::{Channel, Subscriber, Wait};
use crate::error::Result;

/// Stands for a wait without end, and can still be added to the time.
const CENTURY: Duration = Duration::from_hours(100 * 365 * 24);

/// What [`run_command`] runs, and until when.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CommandRun {
    /// What is run for each message.
    pub command: Command,
    /// How long one run may take before it is killed: up to a day, and 30 seconds by default.
    pub timeout: Duration,
    /// Ends after this many tries, whatever came of them; by default, never.
    pub count: Option<u64>,
    /// Ends when no message has come for this long; by default, never.
    pub idle: Wait,
    origin: Origin,
}

impl CommandRun {
    /// The defaults. The command is told this channel's name, and this subscriber's.
    pub fn new(channel: &Channel, subscriber: &str, command: Command) -> Self {
        let origin = Origin { channel: channel.name().into(), subscriber: subscriber.into() };
        Self { command, timeout: DEFAULT_TIMEOUT, count: None, idle: Wait::Forever, origin }
    }
}

/// Runs a command for each of a subscriber's messages, one at a time, as a route does. The command
/// shares this process's standard output and error.
///
/// Once `stop` is set, a running command has 10 seconds to end. After that it is killed, and its
/// message is released.
///
/// ```
/// use std::sync::atomic::AtomicBool;
/// use ringbus::server::{Command, CommandRun, run_command};
///
/// # let directory = tempfile::tempdir()?;
/// # let _server = ringbus::server::Server::start(ringbus::server::Config::new(directory.path()))?;
/// # let channel = ringbus::connect(&directory)?.channel("main")?;
/// # channel.add_subscriber("pager", &Default::default())?;
/// # channel.publisher()?.send("alarm", b"strong motion")?;
/// let mut run = CommandRun::new(&channel, "pager", Command::shell("grep -q motion"));
/// run.count = Some(1);
/// let stop = AtomicBool::new(false);
/// run_command(&mut channel.subscriber("pager")?, &run, &stop, |report| println!("{report:?}"))?;
/// assert_eq!(channel.subscribers()?[0].done, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn run_command(
    subscriber: &mut Subscriber,
    run: &CommandRun,
    stop: &AtomicBool,
    mut report: impl FnMut(Report<'_>),
) -> Result<()> {
    let duty = Duty {
        origin: run.origin.clone(),
        depot: Arc::new(run.command.prepare(Output::Inherited)?),
        timeout: check_timeout(run.timeout)?,
        stop,
    };
    let idle = match run.idle {
        Wait::No => Duration::ZERO,
        Wait::For(idle) => idle.min(CENTURY),
        Wait::Forever => CENTURY,
    };
    for _ in (0..run.count.unwrap_or(u64::MAX)).take_while(|_| !duty.is_stopped()) {
        match Load::gather(&duty, subscriber, (1, Duration::ZERO), idle, &mut report)? {
            Some(load) => load.deliver(&duty, subscriber, &mut report)?,
            None => break,
        }
    }
    Ok(())
}
