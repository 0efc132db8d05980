//! Fuzzes DataLink. An input is what a client sends, taken both as commands and as WebSocket frames.

use super::command::{self, Command, MAGIC, MAX_FRAME_BYTES, Write};
use super::wire::Place;
use super::{reply, stream_id};
use crate::error::{Error, Result};
use crate::fuzz::Target;
use crate::message::{Bookmark, Message, Metadata, RingId, Seq, check_type};
use crate::server::span::{DATA_END, DATA_START};

pub(crate) const TARGET: Target = Target { seeds, check };

fn check(input: &[u8]) {
    check_commands(input).unwrap_or_else(|error| check_refusal(&error));

    let (mut whole, mut pieces) = (Place::default(), Place::default());
    whole.pass(input);
    input.chunks(3).for_each(|piece| pieces.pass(piece));
    assert_eq!(whole, pieces);
}

fn check_commands(mut bytes: &[u8]) -> Result<()> {
    while let Some((command, length)) = command::parse(bytes)? {
        for part in [length / 2, length - 1] {
            assert_eq!(command::parse(&bytes[..part]), Ok(None));
        }
        let (alone, same_length) = command::parse(&bytes[..length]).unwrap().unwrap();
        assert_eq!((&alone, same_length), (&command, length));
        match command {
            Command::Write(write) => check_write(write).unwrap_or_else(|it| check_refusal(&it)),
            Command::Invalid(error) => check_refusal(&error),
            _ => {}
        }
        bytes = &bytes[length..];
    }
    assert!(bytes.len() < MAX_FRAME_BYTES, "it would wait for more than any command has");
    Ok(())
}

/// A packet that is written reaches readers with its times and bytes.
fn check_write(Write { stream, span, payload, .. }: Write<'_>) -> Result<()> {
    let (mut buffer, mut metadata, mut sent) = (String::new(), Metadata::new(), Vec::new());
    let type_name = stream_id::to_type(stream, &mut buffer)?;
    check_type(type_name).unwrap();
    metadata.set(DATA_START, span.start).unwrap().set(DATA_END, span.end).unwrap();
    let bookmark = Bookmark::unguarded(RingId(7), Seq::FIRST);
    reply::packet(&mut sent, Message { bookmark, type_name, metadata: &metadata.0, payload })?;
    let header = format!("PACKET {type_name} 1 0 {} {} {}", span.start, span.end, payload.len());
    assert_eq!(sent, frame(&header, payload));
    assert_eq!(reply::first_frame_bytes(&sent), Some(sent.len()));
    Ok(())
}

fn check_refusal(error: &Error) {
    let mut sent = Vec::new();
    reply::error(&mut sent, error);
    assert_eq!(reply::first_frame_bytes(&sent), Some(sent.len()));
}

fn frame(header: &str, payload: &[u8]) -> Vec<u8> {
    [MAGIC, &[header.len() as u8][..], header.as_bytes(), payload].concat()
}

fn seeds() -> Vec<Vec<u8>> {
    let commands = [
        ("ID program:user:1:linux", ""),
        ("WRITE CI_PAS_00_BHZ/MSEED -5 1798904055000000 A 4", "data"),
        ("write FDSN:CI_PAS__B_H_Z/MSEED3 0 0 N 0 7", ""),
        ("READ 42", ""),
        ("POSITION SET 42 1798904055000000", ""),
        ("POSITION SET EARLIEST", ""),
        ("POSITION AFTER -1", ""),
        ("MATCH 3", "^CI"),
        ("REJECT", ""),
        ("AUTH USERPASS 3", "u\rp"),
        ("AUTHORIZATION 1", "t"),
        ("INFO STREAMS 1", "."),
        ("INFO CONNECTIONS host", ""),
        ("STREAM", ""),
        ("ENDSTREAM", ""),
        ("BYE", ""),
    ];
    let mut seeds = Vec::from(commands.map(|(header, payload)| frame(header, payload.as_bytes())));
    seeds.push(seeds.concat());
    seeds.push(b"\x02\x82maskDL\x89\x80mask\x80\xfe\x00\x7emask".into());
    seeds
}
