//! Reads places, times and durations. A date that could mean two days is refused, never guessed.

use std::time::{Duration, SystemTime};

use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp, ZonedDateTime, civil};

use crate::error::{Result, error};
use crate::message::{RingId, Seq, Start, Time};

const PLACES: &str = "oldest, now, a bookmark, a sequence number, or ";
const TIMES: &str = "a time with the year first, such as 2027-01-02T15:04:05Z, \
    \"2027-01-02 15:04\", 2027-01-02 or \"10m ago\"";

/// Reads where a reader begins: `oldest`, `now`, a bookmark, a sequence number or a [`time`].
pub fn start(text: &str) -> Result<Start> {
    let text = text.trim().to_ascii_lowercase();
    match text.as_str() {
        "oldest" => Ok(Start::Oldest),
        "now" => Ok(Start::Now),
        _ if is_number(&text) => match text.parse() {
            Ok(number) => Ok(Start::At(Seq::new(number))),
            Err(_) => Err(error!(InvalidInput, "a sequence number is at most {}", u64::MAX)),
        },
        _ if head(&text).parse::<RingId>().is_ok() => text.parse().map(Start::After),
        _ => read_time(&text, PLACES).map(Start::Since),
    }
}

/// Reads a time, such as `2027-01-02 15:04` or `10m ago`. With no offset it is UTC.
pub fn time(text: &str) -> Result<Time> {
    read_time(&text.trim().to_ascii_lowercase(), "")
}

/// Reads a duration, such as `250ms`, `1m` or `7d`. A day is 24 hours.
pub fn duration(text: &str) -> Result<Duration> {
    let span = text.trim().to_ascii_lowercase().parse::<Span>();
    let signed = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    signed.and_then(Duration::try_from).map_err(|_| {
        error!(
            InvalidInput,
            "invalid duration {text:?}: expected one such as 250ms, 5s, 1m, 1.5h or 7d"
        )
    })
}

/// `others` is what else an error should name as accepted.
fn read_time(text: &str, others: &str) -> Result<Time> {
    let (head, accepted) = (head(text), format_args!("expected {others}{TIMES}"));
    let stamp = match head.len() {
        _ if text.ends_with("ago") => time_ago(text),
        4 if is_number(head) => calendar_time(text),
        ..=2 if is_number(head) => {
            return Err(error!(
                InvalidInput,
                "the order of day, month and year is ambiguous; {accepted}"
            ));
        }
        _ => return Err(error!(InvalidInput, "{accepted}")),
    };
    let time = stamp.and_then(SystemTime::try_from);
    time.map(Time::from).map_err(|cause| error!(InvalidInput, "{cause}; {accepted}"))
}

/// The first part of a date or a bookmark.
fn head(text: &str) -> &str {
    text.split_once(['-', '/', '.']).unwrap_or_default().0
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// To jiff, "10m ago" is a negative span.
fn time_ago(text: &str) -> std::result::Result<Timestamp, jiff::Error> {
    let now = Timestamp::now().to_zoned_datetime(TimeZone::UTC);
    Ok(now.checked_add(text.parse::<Span>()?)?.timestamp())
}

fn calendar_time(text: &str) -> std::result::Result<Timestamp, jiff::Error> {
    // Read as a civil time, a named zone would be dropped without a word.
    if text.contains('[') {
        return Ok(text.parse::<ZonedDateTime>()?.timestamp());
    }
    let text = text.trim_end_matches("utc").trim_end();
    let text = text.replace('/', "-").replace(" +", "+").replace(" -", "-");
    text.parse().or_else(|_| TimeZone::UTC.to_timestamp(text.parse::<civil::DateTime>()?))
}
