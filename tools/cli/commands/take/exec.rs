//! `take --exec`: runs the server's command route, one message at a time, and reports what fails.

use std::ffi::OsStr;

use ringbus::server::{Command, CommandRun, Report, run_command};
use ringbus::{Channel, ErrorKind, Outcome as Verdict};

use super::Args;
use super::watch::Watch;
use crate::outcome::{Outcome, Result};
use crate::output::report;

pub fn run(script: &OsStr, args: &Args, channel: &Channel, mut watch: Watch) -> Result<Outcome> {
    let mut runs = Vec::from_iter(args.names.iter().map(|name| {
        let mut run = CommandRun::new(channel, name, Command::shell(script));
        (run.count, run.timeout) = (Some(1), args.exec_timeout.unwrap_or(run.timeout));
        run
    }));
    let (stop, mut gaps, mut reported) = (watch.interrupt.flag(), 0, Ok(()));
    for _ in 0..args.count.unwrap_or(u64::MAX) {
        let tried = watch.in_turns_until(|index, worker, wait| {
            let mut tried = None;
            runs[index].idle = wait.into();
            let ran = run_command(worker, &runs[index], &stop, |event| {
                let trouble = match event {
                    Report::Gap(gap) => {
                        gaps += 1;
                        format!("gap: {gap}")
                    }
                    Report::Tried { message, tries, outcome } => {
                        tried = Some(());
                        let (verb, reason) = match outcome {
                            Verdict::Ack => return,
                            Verdict::Retry(reason) => ("failed", reason),
                            Verdict::Reject(reason) => ("was rejected", reason),
                        };
                        let (seq, name) = (message.seq(), &args.names[index]);
                        format!("message {seq} of {name} {verb} at try {tries}: {reason}")
                    }
                };
                if reported.is_ok() {
                    reported = report(trouble);
                }
            });
            match ran {
                // The server is away, which the watch deals with. The message may come again.
                Err(error) if error.kind() == ErrorKind::OutcomeUnknown => Ok(None),
                ran => ran.map(|()| tried),
            }
        })?;
        if tried.is_none() || reported.is_err() {
            break;
        }
    }
    reported.map(|()| Outcome::after_losses(gaps))
}
