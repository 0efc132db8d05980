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
use crate::message::{Record, Run, Seq, Taken, Time, check_type};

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
        // A worker acknowledges by the runs, so a record that it could not be shown would be lost.
        let readable = Record::all(body.bytes).take_while(|(type_name, record)| {
            record.type_name.is_none() || check_type(type_name).is_ok()
        });
        let is_whole = [listed, readable.count() as u64] == [u64::from(body.shape.count()); 2];
        let is_numbered =
            taken.runs.iter().all(|run| (Seq::FIRST..Seq::LIMIT).contains(&run.first));
        (is_whole && is_numbered).then_some(())
    };
    parse().ok_or_else(|| error!(Protocol, "malformed packet of taken messages"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::RingId;

    fn parses(first: u64, count: u32, records: &[u8]) -> bool {
        let (mut taken, mut packet) = (Taken::new(RingId(7)), Vec::new());
        taken.runs.push(Run { first: Seq::new(first), time: Time::default(), count, tries: 1 });
        taken.batch.copy_from(count, records);
        put_taken(&mut packet, Some(&taken));
        parse_taken(&packet[packet::HEAD_BYTES..], &mut Taken::new(RingId(7))).is_ok()
    }

    #[test]
    fn a_packet_is_refused_unless_each_of_its_numbers_has_a_message() {
        assert!(parses(1, 2, b"\0\0\0\x80\x01t\0\0\0\0"));
        assert!(!parses(1, 2, b"\0\0\0\x80\x01t\x09\0\0\0"), "a payload that is cut short");
        assert!(!parses(1, 1, b"\0\0\0\x80\x01t\0\0\0\0"), "a record too many");
        assert!(!parses(1, 1, b"\0\0\0\0"), "no type");
        assert!(!parses(1, 1, b"\0\0\0\x80\x01\n"), "an invalid type");
        assert!(!parses(u64::MAX, 2, b"\0\0\0\x80\x01t\0\0\0\0"), "one number for both");
    }
}
