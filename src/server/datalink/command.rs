//! Cuts a client's bytes into commands. Nothing here does I/O.
//!
//! ```text
//! "DL"   magic
//! u8     length of the header
//! bytes  header: words between blanks, the first of which names the command
//! bytes  payload, if the header gives a size
//! ```

use super::reply::MAX_PACKET_BYTES;
use crate::error::{Error, Result, error};
use crate::message::{SelectionPart, Seq};
use crate::server::span::Span;

pub const MAGIC: &[u8; 2] = b"DL";
/// The longest pattern or login.
const MAX_TEXT_BYTES: usize = 64 << 10;
/// No command is longer.
pub const MAX_FRAME_BYTES: usize = MAGIC.len() + 1 + u8::MAX as usize + MAX_TEXT_BYTES;
/// About 10,000 years. The present time in nanoseconds lies beyond it.
const MAX_MICROS: u64 = 253_402_300_800_000_000;

#[derive(Debug, PartialEq)]
pub enum Command<'a> {
    Id(&'a [u8]),
    Write(Write<'a>),
    Read(Seq),
    Position(Target),
    /// An empty pattern clears that part.
    Select(SelectionPart, &'a [u8]),
    Stream,
    EndStream,
    /// With the token.
    Auth(&'a [u8]),
    /// With a pattern, which may be empty.
    Info(Topic, &'a [u8]),
    Bye,
    /// One that is refused, and after which the next can still be found.
    Invalid(Error),
}

#[derive(Debug, PartialEq)]
pub struct Write<'a> {
    pub stream: &'a [u8],
    pub span: Span,
    pub wants_ack: bool,
    pub payload: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Earliest,
    Latest,
    /// With its packet time, in microseconds.
    Packet(Seq, Option<u64>),
    After(i64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topic {
    Status,
    Streams,
    Connections,
}

impl Topic {
    pub fn name(self) -> &'static str {
        match self {
            Self::Status => "STATUS",
            Self::Streams => "STREAMS",
            Self::Connections => "CONNECTIONS",
        }
    }
}

/// The first command and its length, if all of it is here. An error ends the connection, and comes
/// as soon as the header shows it.
#[inline]
pub fn parse(bytes: &[u8]) -> Result<Option<(Command<'_>, usize)>> {
    if bytes.iter().zip(MAGIC).any(|(found, expected)| found != expected) {
        return Err(error!(Protocol, "this port speaks DataLink, whose frames begin with \"DL\""));
    }
    let Some(([.., length], rest)) = bytes.split_first_chunk::<3>() else { return Ok(None) };
    let Some((header, rest)) = rest.split_at_checked((*length).into()) else { return Ok(None) };
    let mut frame = Frame { header, rest };
    Ok(frame.command()?.map(|command| (command, bytes.len() - frame.rest.len())))
}

/// What is left of a header, and of the bytes after it.
struct Frame<'a> {
    header: &'a [u8],
    rest: &'a [u8],
}

impl<'a> Frame<'a> {
    #[inline]
    fn command(&mut self) -> Result<Option<Command<'a>>> {
        let word = self.word();
        if is(word, "WRITE") {
            return self.write();
        }
        let mut capitals = [0; 16];
        let capitals = &mut capitals[..word.len().min(16)];
        capitals.iter_mut().zip(word).for_each(|(to, from)| *to = from.to_ascii_uppercase());
        Ok(Some(match &*capitals {
            b"ID" => Command::Id(self.header.trim_ascii()),
            b"READ" => match (number(self.word()), self.word()) {
                (Some(id), b"") => Command::Read(Seq::new(id)),
                _ => malformed("READ id"),
            },
            b"POSITION" => self.target().filter(|_| self.word().is_empty()).map_or_else(
                || malformed("POSITION SET id [time], SET EARLIEST, SET LATEST or AFTER time"),
                Command::Position,
            ),
            b"MATCH" => return self.select(SelectionPart::Match),
            b"REJECT" => return self.select(SelectionPart::Reject),
            b"STREAM" => Command::Stream,
            b"ENDSTREAM" => Command::EndStream,
            b"AUTH" => {
                let method = self.word();
                return self.auth(method);
            }
            b"AUTHORIZATION" => return self.auth(b"JWT"),
            b"INFO" => return self.info(),
            b"BYE" => Command::Bye,
            _ => {
                let word = capitals.escape_ascii();
                Command::Invalid(error!(InvalidInput, "unknown command \"{word}\""))
            }
        }))
    }

    #[inline]
    fn write(&mut self) -> Result<Option<Command<'a>>> {
        let (stream, start, end) = (self.word(), signed(self.word()), signed(self.word()));
        let (flags, size, id) = (self.word(), number(self.word()), self.word());
        let is_tidy = flags.iter().all(|flag| b"ANIani".contains(flag))
            && (id.is_empty() || signed(id).is_some() && self.word().is_empty());
        let (Some(start), Some(end), Some(size), true) = (start, end, size, is_tidy) else {
            return Err(error!(
                Protocol,
                "malformed command: expected WRITE stream start end A|N size"
            ));
        };
        let has = |wanted| flags.iter().any(|flag| flag.to_ascii_uppercase() == wanted);
        if has(b'I') {
            return Err(error!(
                Unsupported,
                "flag I is not supported: the ring gives out all packet ids"
            ));
        }
        if start.unsigned_abs().max(end.unsigned_abs()) >= MAX_MICROS {
            return Err(error!(
                InvalidInput,
                "data times {start} and {end} are out of range: expected microseconds since 1970"
            ));
        }
        let (span, wants_ack) = (Span { start, end }, has(b'A'));
        let payload = self.payload("packet", size, MAX_PACKET_BYTES)?;
        Ok(payload.map(|payload| Command::Write(Write { stream, span, wants_ack, payload })))
    }

    fn target(&mut self) -> Option<Target> {
        let (how, place) = (self.word(), self.word());
        if is(how, "AFTER") {
            return signed(place).map(Target::After);
        }
        let time = match self.word() {
            b"" => None,
            // Clients have several ways to say that they know none.
            time => u64::try_from(signed(time)?).ok().filter(|time| *time > 0),
        };
        match place {
            _ if !is(how, "SET") => None,
            _ if is(place, "EARLIEST") => Some(Target::Earliest),
            _ if is(place, "LATEST") => Some(Target::Latest),
            _ => Some(Target::Packet(Seq::new(number(place)?), time)),
        }
    }

    fn select(&mut self, part: SelectionPart) -> Result<Option<Command<'a>>> {
        let Some(size) = self.size() else { return Ok(Some(malformed("MATCH or REJECT [size]"))) };
        let pattern = self.payload("pattern", size, MAX_TEXT_BYTES)?;
        Ok(pattern.map(|pattern| Command::Select(part, pattern)))
    }

    fn auth(&mut self, method: &[u8]) -> Result<Option<Command<'a>>> {
        let refusal = || malformed("AUTH JWT size, or AUTH USERPASS size with user, CR, password");
        let Some(size) = self.size() else { return Ok(Some(refusal())) };
        Ok(self.payload("login", size, MAX_TEXT_BYTES)?.map(|login| {
            match memchr::memchr(b'\r', login) {
                _ if is(method, "JWT") => Command::Auth(login),
                Some(at) if is(method, "USERPASS") => Command::Auth(&login[at + 1..]),
                _ => refusal(),
            }
        }))
    }

    fn info(&mut self) -> Result<Option<Command<'a>>> {
        let word = self.word();
        let topics = [Topic::Status, Topic::Streams, Topic::Connections];
        let topic = topics.into_iter().find(|topic| is(word, topic.name()));
        let pattern = match self.size() {
            Some(size) => self.payload("pattern", size, MAX_TEXT_BYTES)?,
            // This is how libdali sends it.
            None => Some(self.header.trim_ascii()),
        };
        Ok(pattern.map(|pattern| match topic {
            Some(topic) => Command::Info(topic, pattern),
            None => malformed("INFO STATUS, STREAMS or CONNECTIONS [size]"),
        }))
    }

    /// The next word, which is empty at the end.
    #[inline]
    fn word(&mut self) -> &'a [u8] {
        let text = self.header.trim_ascii_start();
        let word;
        (word, self.header) = text.split_at(memchr::memchr(b' ', text).unwrap_or(text.len()));
        word
    }

    /// The rest of the header as a size, which is 0 if it is left out.
    fn size(&self) -> Option<u64> {
        match self.header.trim_ascii() {
            b"" => Some(0),
            size => number(size),
        }
    }

    #[inline]
    fn payload(&mut self, what: &str, size: u64, limit: usize) -> Result<Option<&'a [u8]>> {
        if size > limit as u64 {
            return Err(error!(
                TooLarge,
                "{what} too large: it has {size} bytes, and the limit is {limit}"
            ));
        }
        Ok(self.rest.split_off(..size as usize))
    }
}

#[inline]
fn is(word: &[u8], keyword: &str) -> bool {
    word.eq_ignore_ascii_case(keyword.as_bytes())
}

/// It never repeats what was sent, since that may be a token.
fn malformed(expected: &str) -> Command<'static> {
    Command::Invalid(error!(InvalidInput, "malformed command: expected {expected}"))
}

/// At most 19 digits, which cannot overflow.
#[inline]
pub fn number(word: &[u8]) -> Option<u64> {
    let is_number = (1..=19).contains(&word.len()) && word.iter().all(u8::is_ascii_digit);
    is_number.then(|| word.iter().fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0')))
}

#[inline]
fn signed(word: &[u8]) -> Option<i64> {
    match word {
        [b'-', digits @ ..] => 0i64.checked_sub_unsigned(number(digits)?),
        _ => number(word)?.try_into().ok(),
    }
}
