//! What the Redis, JetStream and DataLink clients share: a socket that carries lines and counted strings,
//! and a pipeline of writes on it.
//!
//! The usual client libraries allocate for every message, and on two cores would take that time
//! from their servers. This allocates for none.

mod pipeline;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::ops::Range;

use anyhow::{Context, Result, ensure};

pub use pipeline::{Pipeline, Writes};

const INPUT_BYTES: usize = 256 << 10;

pub struct Socket {
    stream: TcpStream,
    /// What the next [`flush`](Self::flush) sends.
    pub output: Vec<u8>,
    input: Vec<u8>,
    unread: Range<usize>,
}

impl Socket {
    pub fn connect(address: &str) -> Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, output: Vec::new(), input: vec![0; INPUT_BYTES], unread: 0..0 })
    }

    /// Queues `bytes` and a line end.
    pub fn put_line(&mut self, bytes: &[u8]) {
        self.output.extend_from_slice(bytes);
        self.output.extend_from_slice(b"\r\n");
    }

    pub fn flush(&mut self) -> Result<()> {
        self.stream.write_all(&self.output)?;
        self.output.clear();
        Ok(())
    }

    /// The next line, without its end.
    #[inline]
    pub fn line(&mut self) -> Result<&[u8]> {
        loop {
            match memchr::memchr(b'\r', &self.input[self.unread.clone()]) {
                Some(length) => return self.string(length),
                None => self.fill()?,
            }
        }
    }

    /// The next `length` bytes, which a line end follows.
    #[inline]
    pub fn string(&mut self, length: usize) -> Result<&[u8]> {
        Ok(&self.bytes(length + 2)?[..length])
    }

    #[inline]
    pub fn bytes(&mut self, length: usize) -> Result<&[u8]> {
        while self.unread.len() < length {
            self.fill()?;
        }
        let start = self.unread.start;
        self.unread.start += length;
        Ok(&self.input[start..start + length])
    }

    #[cold]
    fn fill(&mut self) -> Result<()> {
        self.input.copy_within(self.unread.clone(), 0);
        let kept = self.unread.len();
        let read = self.stream.read(&mut self.input[kept..])?;
        ensure!(read > 0, "the server closed the connection");
        self.unread = 0..kept + read;
        Ok(())
    }
}

#[inline]
pub fn number(digits: &[u8]) -> Result<usize> {
    let value = digits.iter().try_fold(0, |value, digit| {
        digit.is_ascii_digit().then(|| value * 10 + usize::from(digit - b'0'))
    });
    value.with_context(|| format!("expected a number, not {}", digits.escape_ascii()))
}
