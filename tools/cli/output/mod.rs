//! All that the program shows. Apart from `--format raw`, it passes through [`escape`].
//!
//! Text is put together in memory, where nothing can fail, and only [`Output::flush`] writes.

mod escape;
pub mod facts;
mod listing;
mod printer;

use std::fmt::{self, Display};
use std::fs::{File, FileType};
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::time::{Duration, SystemTime};

use ringbus::Time;
use rustix::event::PollFlags;

pub use listing::{Column, Listing};
pub use printer::{Format, Printer};

use crate::outcome::{Context, Failure, Result};
use crate::poll::readiness;

/// What a pipe holds.
const FULL_BYTES: usize = 64 << 10;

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
        match written {
            Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Err(Failure::ClosedPipe),
            other => other.context("cannot write to standard output"),
        }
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

/// Formats into memory.
fn put(out: &mut Vec<u8>, text: fmt::Arguments<'_>) {
    out.write_fmt(text).expect("writing to memory cannot fail");
}
