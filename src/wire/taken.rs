//! The packet that carries a worker's messages.
//!
//! ```text
//! u64   how many runs follow
//! runs  each: u64 first number, u64 time, u32 count of messages, u32 tries
//! body  as in a frame packet, with the messages of all runs
//! ```

use byteorder::{ByteOrder, LE};

use super::data::{parse_body, put_body};
use super::packet::{self, Tag};
use crate::error::{Result, error};
use crate::message::{Run, Seq, Taken, Time};

const RUN_BYTES: usize = 24;

/// With no messages, the packet is empty.
pub fn put_taken(out: &mut Vec<u8>, taken: Option<&Taken>) {
    packet::put(out, Tag::Taken, |out| {
        let Some(taken) = taken.filter(|taken| !taken.batch.is_empty()) else { return };
        out.extend_from_slice(&(taken.runs.len() as u64).to_le_bytes());
        for run in &taken.runs {
            let words = [
                run.first.get(),
                run.time.nanos(),
                u64::from(run.count) | u64::from(run.tries) << 32,
            ];
            words.iter().for_each(|word| out.extend_from_slice(&word.to_le_bytes()));
        }
        put_body(out, taken.batch.body());
    });
}

pub fn parse_taken(content: &[u8], taken: &mut Taken) -> Result<()> {
    let mut parse = || {
        let (count, rest) = content.split_first_chunk()?;
        let (runs, body) =
            rest.split_at_checked(usize::from_le_bytes(*count).checked_mul(RUN_BYTES)?)?;
        let body = parse_body(body)?;
        let run = |bytes: &[u8]| Run {
            first: Seq::new(LE::read_u64(bytes)),
            time: Time::from_nanos(LE::read_u64(&bytes[8..])),
            count: LE::read_u32(&bytes[16..]),
            tries: LE::read_u32(&bytes[20..]),
        };
        taken.runs = runs.chunks_exact(RUN_BYTES).map(run).collect();
        taken.batch.copy_from(body.shape.count(), body.bytes);
        let listed: u64 = taken.runs.iter().map(|run| u64::from(run.count)).sum();
        (listed == u64::from(body.shape.count())).then_some(())
    };
    parse().ok_or_else(|| error!(Protocol, "malformed packet of taken messages"))
}
