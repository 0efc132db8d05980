//! Reads the value of `--from`. A date that could mean two days is refused, never guessed.

use std::time::SystemTime;

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime, civil};
use ringbus::{RingId, Seq, Start};

const ACCEPTED: &str = "expected oldest, now, a bookmark, a sequence number, or a time with the \
    year first, such as 2027-01-02T15:04:05Z, \"2027-01-02 15:04\", 2027-01-02 or \"10m ago\"";

pub fn parse(text: &str) -> Result<Start, String> {
    let text = text.trim().to_ascii_lowercase();
    let (head, _) = text.split_once(['-', '/', '.']).unwrap_or_default();
    match text.as_str() {
        "oldest" => Ok(Start::Oldest),
        "now" => Ok(Start::Now),
        _ if is_number(&text) => match text.parse() {
            Ok(number) => Ok(Start::At(Seq::new(number))),
            Err(_) => Err(format!("a sequence number is at most {}", u64::MAX)),
        },
        _ if head.parse::<RingId>().is_ok() => {
            text.parse().map(Start::After).map_err(|error: ringbus::Error| error.to_string())
        }
        _ if text.ends_with("ago") => since(time_ago(&text)),
        _ if is_number(head) && head.len() == 4 => since(calendar_time(&text)),
        _ if is_number(head) && head.len() <= 2 => {
            Err(format!("the order of day, month and year is ambiguous; {ACCEPTED}"))
        }
        _ => Err(ACCEPTED.to_owned()),
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn since(time: Result<Timestamp, jiff::Error>) -> Result<Start, String> {
    let time =
        time.and_then(SystemTime::try_from).map_err(|cause| format!("{cause}; {ACCEPTED}"))?;
    Ok(Start::Since(time.into()))
}

/// To jiff, "10m ago" is a negative span.
fn time_ago(text: &str) -> Result<Timestamp, jiff::Error> {
    let now = Timestamp::now().to_zoned_datetime(TimeZone::UTC);
    Ok(now.checked_add(text.parse::<Span>()?)?.timestamp())
}

fn calendar_time(text: &str) -> Result<Timestamp, jiff::Error> {
    // Read as a civil time, a named zone would be dropped without a word.
    if text.contains('[') {
        return Ok(text.parse::<ZonedDateTime>()?.timestamp());
    }
    let text = text.trim_end_matches("utc").trim_end();
    let text = text.replace('/', "-").replace(" +", "+").replace(" -", "-");
    text.parse().or_else(|_| TimeZone::UTC.to_timestamp(text.parse::<civil::DateTime>()?))
}
