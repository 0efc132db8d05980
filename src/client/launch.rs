//! Starts a directory's server for a client that finds none.
//!
//! `PROGRAM serve --detach` starts the server as its own child and ends at once, so the client has
//! no child left to reap. The server says how its start went in one line of JSON on its standard
//! output. Clients take turns under a lock on the log, so that of many only one starts a server;
//! but it is the server's lock on the directory that rules out a second.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use super::backoff::Backoff;
use super::socket::Socket;
use crate::error::{Context, ErrorKind, Result, error};

const LOG_FILE: &str = "server.log";
/// A start may have to survey a large ring.
const PATIENCE: Duration = Duration::from_secs(60);
const MAX_REPORT_BYTES: u64 = 64 << 10;

/// Whether a failure to connect shows that no server runs, as against one that is slow or closed.
pub(super) fn finds_no_server(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused)
}

/// Returns once a server listens in `directory`.
pub(super) fn ensure_server(program: &Path, directory: &Path) -> Result<()> {
    let is_absent = || {
        Socket::unix(directory, Duration::from_millis(100))
            .is_err_and(|cause| finds_no_server(&cause))
    };
    let (deadline, mut backoff) = (Instant::now() + PATIENCE, Backoff::default());
    let mut ensure = || {
        while is_absent() {
            let turn = open_log(directory)?;
            let outcome = match turn.try_lock() {
                Ok(()) if is_absent() => launch(program, directory),
                Ok(()) => Ok(()),
                Err(TryLockError::WouldBlock) => {
                    Err(error!(InUse, "another client is starting one"))
                }
                Err(TryLockError::Error(cause)) => Err(cause).context("cannot lock the log"),
            };
            // Closing is not enough if another thread has forked meanwhile.
            let _ = turn.unlock();
            match outcome {
                // A server that is starting or stopping holds the directory, and does not listen.
                Err(error) if error.kind() == ErrorKind::InUse && Instant::now() < deadline => {
                    backoff.fail(error!(NoServer, "{error}"))?;
                    thread::sleep(backoff.remaining());
                }
                outcome => return outcome,
            }
        }
        Ok(())
    };
    ensure().map_err(|error| error.about(format_args!("cannot start a server in {directory:?}")))
}

fn open_log(directory: &Path) -> Result<File> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(directory);
    let owner =
        made.and_then(|()| directory.metadata()).context("cannot create the directory")?.uid();
    if owner != rustix::process::geteuid().as_raw() {
        // Its owner's next server could not open the files of ours.
        return Err(error!(Denied, "the directory belongs to user {owner}, who must start it"));
    }
    File::options()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(directory.join(LOG_FILE))
        .context("cannot open the log")
}

fn launch(program: &Path, directory: &Path) -> Result<()> {
    let (ours, theirs) = UnixStream::pair().context("cannot make a socket")?;
    ours.set_read_timeout(Some(PATIENCE)).context("cannot set a timeout")?;
    let mut launcher = Command::new(program)
        .args(["serve", "--detach", "--dir"])
        .arg(directory)
        .env_remove("RINGBUS_TOKEN")
        .stdin(Stdio::null())
        .stdout(OwnedFd::from(theirs))
        .stderr(open_log(directory)?)
        .spawn()
        .context(format_args!("cannot run {program:?}"))?;
    let mut report = String::new();
    let heard = BufReader::new(ours.take(MAX_REPORT_BYTES)).read_line(&mut report);
    // It has done its job by now, or never will. A host program may reap its children itself.
    if matches!(launcher.try_wait(), Ok(None)) {
        let _ = launcher.kill().and_then(|()| launcher.wait());
    }
    let log = directory.join(LOG_FILE);
    match heard {
        Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
            Err(error!(NoServer, "it is not ready after {PATIENCE:?}; see {log:?}"))
        }
        _ => serde_json::from_str(&report).unwrap_or_else(|_| {
            Err(error!(NoServer, "{program:?} ended without serving; see {log:?}"))
        }),
    }
}
