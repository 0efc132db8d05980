//! All that the program shows. Apart from `--format raw`, it passes through [`escape`].
//!
//! Text is put together in memory, where nothing can fail, and only [`Output`] writes.

pub mod facts;
mod listing;
mod printer;

use std::fmt::Display;
use std::fs::{File, FileType};
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::time::{Duration, SystemTime};

use nix::fcntl::{FcntlArg, fcntl};
use ringbus::Time;
use ringbus::text::escape;
use rustix::event::PollFlags;

pub use listing::{Column, Listing};
pub use printer::{Format, Printer};

use crate::outcome::{Context, Failure, Result};
use crate::poll::readiness;

/// Half of what a pipe holds, so that one half is made ready while its reader reads the other.
const FULL_BYTES: usize = 32 << 10;
/// What a pipe with any room takes whole, and at once.
const PIPE_BUF_BYTES: usize = 4096;
/// How often a pipe is looked at while other writers keep polling from showing that it is empty.
const DRAIN_PAUSE: Duration = Duration::from_micros(200);

/// Standard output behind a buffer. Nothing is written until it is flushed, not even on drop.
#[derive(Debug)]
pub struct Output {
    file: File,
    kind: FileType,
    buffer: Vec<u8>,
}

impl Output {
    pub fn stdout() -> Result<Self> {
        let open = || -> io::Result<Self> {
            let file = File::from(io::stdout().as_fd().try_clone_to_owned()?);
            Ok(Self { kind: file.metadata()?.file_type(), file, buffer: Vec::new() })
        };
        open().context("cannot use standard output")
    }

    #[inline]
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.buffer
    }

    /// Whether it is time to flush.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.buffer.len() >= FULL_BYTES
    }

    /// Writes the buffer out. It is empty afterwards, even if that fails.
    pub fn flush(&mut self) -> Result<()> {
        let written = self.file.write_all(&self.buffer);
        self.buffer.clear();
        explained(written)
    }

    /// The most that can be offered with no risk of blocking.
    pub fn piece_bytes(&self) -> usize {
        if self.kind.is_file() { usize::MAX } else { PIPE_BUF_BYTES }
    }

    /// Writes past the buffer, if there is room within `wait`. Returns how many bytes it wrote.
    pub fn offer(&mut self, piece: &[u8], wait: Duration) -> Result<usize> {
        if readiness(&self.file, PollFlags::OUT, wait).is_empty() {
            return Ok(0);
        }
        explained(self.file.write(piece))
    }

    pub fn is_pipe(&self) -> bool {
        self.kind.is_fifo()
    }

    /// For a pipe: whether its reader has read all that was written. Waits up to `wait` for that.
    pub fn await_drained(&self, wait: Duration) -> Result<bool> {
        let ready = readiness(&self.file, PollFlags::OUT, wait);
        if rustix::io::ioctl_fionread(&self.file).context("cannot examine standard output")? == 0 {
            return Ok(true);
        }
        if ready.contains(PollFlags::ERR) {
            return Err(Failure::ClosedPipe);
        }
        if ready.contains(PollFlags::OUT) && !self.narrow() {
            std::thread::sleep(DRAIN_PAUSE);
        }
        Ok(false)
    }

    /// Shrinks a pipe to one page, so that it polls as writable only when empty. Says whether it did.
    fn narrow(&self) -> bool {
        let size = |argument| fcntl(&self.file, argument).ok();
        let before = size(FcntlArg::F_GETPIPE_SZ);
        size(FcntlArg::F_SETPIPE_SZ(1)).is_some_and(|after| Some(after) != before)
    }

    /// If it is a file, makes all that was flushed survive a power cut.
    pub fn sync(&self) -> Result<()> {
        if self.kind.is_file() {
            self.file.sync_data().context("cannot sync standard output")?;
        }
        Ok(())
    }

    /// Whether it is a pipe that nobody reads any more.
    pub fn is_closed(&self) -> bool {
        self.kind.is_fifo()
            && readiness(&self.file, PollFlags::empty(), Duration::ZERO).contains(PollFlags::ERR)
    }

    /// Whether it is a terminal, or leads to a program such as `less` that may write to one.
    pub fn may_be_on_screen(&self) -> bool {
        self.file.is_terminal() || self.kind.is_fifo() || self.kind.is_socket()
    }
}

fn explained<T>(written: io::Result<T>) -> Result<T> {
    match written {
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Err(Failure::ClosedPipe),
        other => other.context("cannot write to standard output"),
    }
}

/// Tells the user something on standard error, in one write.
pub fn report(message: impl Display) -> Result<()> {
    let mut text = b"ringbus: ".to_vec();
    for line in message.to_string().split('\n') {
        escape::text(&mut text, line.as_bytes());
        text.push(b'\n');
    }
    io::stderr().write_all(&text).context("cannot write to standard error")
}

/// A time as tables show it.
pub fn to_the_second(time: Time) -> String {
    let stamp = jiff::Timestamp::try_from(SystemTime::from(time));
    stamp.map_or_else(|_| time.to_string(), |stamp| format!("{stamp:.0}"))
}

/// A table's cell that may have no value.
pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}
