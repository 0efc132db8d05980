//! Shows one thing: as aligned lines of name and value, or as one JSON object.

use bytesize::ByteSize;
use ringbus::text::{escape, put};
use ringbus::{RingSummary, Seq, Time, WhenFull};
use serde::Serialize;

use super::Output;
use crate::outcome::Result;

pub type Fact = (&'static str, String);

pub fn show(as_json: bool, value: &impl Serialize, facts: Vec<Fact>) -> Result<()> {
    let mut output = Output::stdout()?;
    let out = output.buffer();
    if as_json {
        escape::json(out, value);
        out.push(b'\n');
    } else {
        let width = facts.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        for (name, value) in facts {
            put(out, format_args!("{name:width$}  "));
            escape::text(out, value.as_bytes());
            out.push(b'\n');
        }
    }
    output.flush()
}

pub fn when_full(ring: &RingSummary) -> String {
    match ring.when_full {
        WhenFull::Overwrite => "overwrite".to_owned(),
        WhenFull::Wait => "wait".to_owned(),
    }
}

pub fn of_ring(ring: &RingSummary) -> Vec<Fact> {
    let message = |seq: Option<Seq>, time: Option<Time>| {
        seq.zip(time).map_or("none".to_owned(), |(seq, time)| format!("{seq} at {time}"))
    };
    vec![
        ("ring", format!("{}, format {}", ring.ring_id, ring.format_version)),
        ("size", ByteSize(ring.size).to_string()),
        ("used", ByteSize(ring.used).to_string()),
        ("largest batch", ByteSize(ring.max_batch_bytes).to_string()),
        ("when full", when_full(ring)),
        ("messages", ring.messages.to_string()),
        ("oldest", message(ring.oldest_seq, ring.oldest_time)),
        ("newest", message(ring.newest_seq, ring.newest_time)),
        ("next", ring.next_seq.to_string()),
        ("fenced", ring.fenced.to_string()),
    ]
}
