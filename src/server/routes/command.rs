//! Delivers to a command, which is run once for each message.
//!
//! A message reaches it only through standard input and the environment. The arguments are fixed.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{self, ChildStderr, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, thread};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::courier::{Attempt, Courier, Depot, Down, Held, Leash};
use super::parcel::{Parcel, plain_text};
use crate::client::Outcome;
use crate::error::{Result, error};
use crate::server::lock;

/// `EX_DATAERR` and `EX_NOUSER`: the codes of sysexits.h that blame the message.
const PERMANENT_CODES: [i32; 2] = [65, 67];
/// How much of the end of standard error goes into a reason.
const LAST_WORDS_BYTES: usize = 200;
/// How long to wait for them, since a process left in the background may keep the pipe open.
const LAST_WORDS_WAIT: Duration = Duration::from_millis(500);

/// A program that gets a message's payload on standard input, and all else in `RINGBUS_*` variables.
///
/// Exit code 0 acknowledges the message, 65 and 67 reject it, and any other end has it tried again.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Command {
    /// The program, and then its arguments.
    pub arguments: Vec<OsString>,
    /// Where it runs; by default, where this process does.
    pub directory: Option<PathBuf>,
}

impl Command {
    /// A program and its arguments, which no shell reads.
    pub fn new(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { arguments: arguments.into_iter().map(Into::into).collect(), directory: None }
    }

    /// A script for `/bin/sh -c`.
    pub fn shell(script: impl Into<OsString>) -> Self {
        Self::new(["/bin/sh".into(), "-c".into(), script.into()])
    }

    pub(super) fn prepare(&self, output: Output) -> Result<Runner> {
        let is_blank = |word: &OsString| word.as_encoded_bytes().trim_ascii().is_empty();
        // An empty script would succeed, and so discard every message.
        if self.arguments.first().is_none_or(is_blank)
            || matches!(&self.arguments[..], [_, flag, script] if flag == "-c" && is_blank(script))
        {
            return Err(error!(InvalidInput, "the command is empty"));
        }
        if self.arguments.iter().any(|word| word.as_encoded_bytes().contains(&0)) {
            return Err(error!(InvalidInput, "the command holds a NUL character"));
        }
        Ok(Runner { command: self.clone(), output })
    }
}

/// What becomes of a command's standard output and error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    Inherited,
    /// All is dropped but the end of standard error, which explains a failure.
    Dropped,
}

#[derive(Debug)]
pub struct Runner {
    command: Command,
    output: Output,
}

impl Depot for Runner {
    fn courier<'a>(&'a self, leash: &'a Leash) -> Courier<'a> {
        Box::new(|parcel| self.deliver(parcel, leash))
    }
}

impl Runner {
    fn deliver(&self, parcel: Parcel<'_>, leash: &Leash) -> Attempt {
        match self.run(parcel, leash) {
            Ok(outcome) => Ok(outcome),
            Err(cause) if cause.kind() == io::ErrorKind::ArgumentListTooLong => {
                Ok(Outcome::Reject("its properties are too large for the environment".into()))
            }
            Err(cause) => Err(Down(format!("cannot run {:?}: {cause}", self.command.arguments[0]))),
        }
    }

    fn run(&self, parcel: Parcel<'_>, leash: &Leash) -> io::Result<Outcome> {
        let mut command = process::Command::new(&self.command.arguments[0]);
        command.args(&self.command.arguments[1..]).process_group(0);
        command.stdin(file_of(parcel.message.payload())?);
        set_environment(&mut command, parcel);
        if let Some(directory) = &self.command.directory {
            command.current_dir(directory);
        }
        if self.output == Output::Dropped {
            command.stdout(Stdio::null()).stderr(Stdio::piped());
        }

        let mut held = lock(&leash.0);
        if *held == Held::Cut {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let mut child = command.spawn()?;
        let leader = Pid::from_child(&child);
        *held = Held::Group(leader);
        drop(held);

        let last_words = child.stderr.take().map(last_words);
        let unreaped = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let ended = retry_on_intr(|| waitid(WaitId::Pid(leader), unreaped));
        *lock(&leash.0) = Held::Nothing;
        ended?;
        Ok(judge(child.wait()?, last_words))
    }
}

/// Unlike a pipe, a file needs no feeding, so it does not matter whether the command reads it.
fn file_of(payload: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create("ringbus-payload", MemfdFlags::CLOEXEC)?);
    file.write_all(payload)?;
    file.rewind().map(|()| file)
}

fn set_environment(command: &mut process::Command, parcel: Parcel<'_>) {
    for (name, _) in env::vars_os() {
        // An inherited property would pass for one of this message.
        let starts_with = |prefix: &str| name.as_encoded_bytes().starts_with(prefix.as_bytes());
        if starts_with("RINGBUS_TOKEN") || starts_with("RINGBUS_PROP_") {
            command.env_remove(name);
        }
    }
    for (name, value) in parcel.facts() {
        command.env(format!("RINGBUS_{}", name.to_ascii_uppercase()), value);
    }
    command.env("RINGBUS_PROPS", parcel.properties());
    for (name, value) in parcel.message.properties().iter() {
        let value = plain_text(value);
        // Mending the others could make two properties one. They are exact in RINGBUS_PROPS.
        if name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_') && !value.contains('\0')
        {
            command.env(format!("RINGBUS_PROP_{name}"), value);
        }
    }
}

/// Drains the pipe, and gives the end of what came through it.
fn last_words(mut pipe: ChildStderr) -> Receiver<Vec<u8>> {
    let (sender, words) = mpsc::channel();
    // Without the thread the pipe closes, so the command still cannot block on it.
    let _ = thread::Builder::new().name("ringbus-stderr".into()).spawn(move || {
        let mut tail = Vec::new();
        while pipe.by_ref().take(64 << 10).read_to_end(&mut tail).is_ok_and(|count| count > 0) {
            tail.drain(..tail.len().saturating_sub(LAST_WORDS_BYTES));
        }
        sender.send(tail)
    });
    words
}

fn judge(status: ExitStatus, last_words: Option<Receiver<Vec<u8>>>) -> Outcome {
    let mut reason = match status.code() {
        Some(0) => return Outcome::Ack,
        Some(code) => format!("the command exited with code {code}"),
        None => format!("the command was killed by signal {}", status.signal().unwrap_or(0)),
    };
    let words = last_words.and_then(|words| words.recv_timeout(LAST_WORDS_WAIT).ok());
    if let Some(words) = words.filter(|words| !words.trim_ascii().is_empty()) {
        reason += &format!(": {:?}", String::from_utf8_lossy(words.trim_ascii()));
    }
    match status.code() {
        Some(code) if PERMANENT_CODES.contains(&code) => Outcome::Reject(reason),
        _ => Outcome::Retry(reason),
    }
}
