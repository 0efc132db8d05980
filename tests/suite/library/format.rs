//! Reads real files with nothing but `docs/format.md`. If this has to change, so has the format.

use std::fs;

use byteorder::{ByteOrder, LE};
use nix::sys::signal::Signal::SIGTERM;
use ringbus::{Batch, RingFile, Selection, Start};

use crate::harness::{Seen, Site, drain, numbered_payload, send_numbered};

const DATA: u64 = 159_744;
const K1: u64 = 0x9e37_79b9_7f4a_7c15;
const K2: u64 = 0xf1de_83e1_9937_733d;

fn word(bytes: &[u8], offset: u64) -> u64 {
    LE::read_u64(&bytes[offset as usize..])
}

fn checksum(position: u64, frame: &[u8], body: &[u8]) -> u64 {
    let fold = |a: u64, b: u64| {
        let product = u128::from(a ^ K1) * u128::from(b ^ K2);
        product as u64 ^ (product >> 64) as u64
    };
    let link = word(frame, 32) >> 32 << 32;
    let mixed = fold(position ^ link, word(frame, 8)) ^ fold(word(frame, 16), word(frame, 24));
    u64::from(crc32fast::hash(body) ^ mixed as u32 ^ (mixed >> 32) as u32) | link
}

fn take<'a>(bytes: &mut &'a [u8], length: usize) -> &'a [u8] {
    bytes.split_off(..length).unwrap()
}

/// The messages of a ring file that nobody is writing.
fn read_ring(file: &[u8]) -> Vec<Seen> {
    assert_eq!((&file[..8], LE::read_u32(&file[8..])), (&b"ringbus\0"[..], 1));
    assert_eq!(crc32fast::hash(&file[..60]), LE::read_u32(&file[60..]));
    let (secret, capacity, frontier) = (word(file, 24), word(file, 32), word(file, 8320));
    let (mut position, mut messages) = (frontier.saturating_sub(capacity), Vec::new());
    while position < frontier {
        let frame = &file[(DATA + position % capacity) as usize..];
        if word(frame, 0) != position.wrapping_mul(K1) ^ secret {
            position += 64;
            continue;
        }
        let mut body = &frame[40..40 + LE::read_u32(&frame[24..]) as usize];
        assert_eq!(word(frame, 32), checksum(position, frame, body));
        position += (40 + body.len() as u64).next_multiple_of(64);
        let mut type_name = "";
        for seq in (word(frame, 8)..).take(LE::read_u24(&frame[28..]) as usize) {
            let head = LE::read_u32(take(&mut body, 4));
            if head & 1 << 31 != 0 {
                let length = take(&mut body, 1)[0];
                type_name = str::from_utf8(take(&mut body, length.into())).unwrap();
            }
            if head & 1 << 30 != 0 {
                let length = LE::read_u16(take(&mut body, 2));
                take(&mut body, length.into());
            }
            let payload = take(&mut body, head as usize % (1 << 30));
            messages.push(Seen::Message(seq, type_name.into(), payload.into()));
        }
        assert_eq!(body.len(), usize::from(frame[31]), "the rest is the trailer");
    }
    messages
}

#[test]
fn a_reader_written_from_the_manual_gets_what_the_library_gets() {
    let site = Site::start("256KiB");
    let (mut publisher, mut batch) = (site.publisher(), Batch::new());
    for round in 0..2000 {
        batch.clear();
        for n in 0..=round % 5 {
            batch.push(["a", "a", "é", "é", "a"][n], &vec![round as u8; round % 300]).unwrap();
        }
        publisher.send_batch(&batch).unwrap();
    }
    let messages = read_ring(&fs::read(site.ring_path()).unwrap());
    assert!((500..6000).contains(&messages.len()), "the ring has been lapped");
    assert!(messages == site.read(Start::Oldest));
}

#[test]
fn the_checkpoint_and_the_roster_are_as_the_manual_says() {
    let mut site = Site::start("64KiB");
    let mut publisher = site.publisher();
    let last = send_numbered(&mut publisher, 1..=3);
    site.stop(SIGTERM);

    let file = fs::read(site.ring_path()).unwrap();
    assert_eq!(file.len(), 184_320 + 65_536);
    assert_eq!(format!("{:016x}", word(&file, 16)), last.ring().to_string());
    let checkpoint = &file[4096..8192];
    let epochs = &file[143_360..][..16 * word(checkpoint, 96) as usize];
    assert_eq!((epochs.len(), word(epochs, 8)), (16, 1));
    assert_eq!(word(checkpoint, 0), crc32fast::hash(&[&checkpoint[8..], epochs].concat()) as u64);
    assert!(file[DATA as usize + 65_536..].starts_with(epochs));
    let ending = [48, 56, 64, 72].map(|offset| word(checkpoint, offset));
    assert_eq!(ending, [1, 3 * 128, 4, last.time().unwrap().nanos()]);
    assert!(file[file.len() - 8192..] == [checkpoint, &file[..4096]].concat());
    assert_eq!(word(&file, 8192) & 3, 1, "the cursor is sealed");

    let roster = fs::read(site.dir().join("main.roster")).unwrap();
    let taken = roster[4096..].chunks(512).filter(|seat| word(seat, 0) != 0);
    let seats = Vec::from_iter(taken.map(|seat| [0, 8, 24].map(|offset| word(seat, offset))));
    assert_eq!(seats, [[1, 3, std::process::id().into()]]);
}

#[test]
fn entries_with_unknown_tags_are_skipped() {
    let mut site = Site::start("64KiB");
    send_numbered(&mut site.publisher(), 1..=1);
    site.stop(SIGTERM);

    let (entry, payload) = ([200, 2, 0, b'h', b'i'], numbered_payload(1));
    let head = (payload.len() as u32 | 3 << 30).to_le_bytes();
    let body = [&head[..], b"\x01a", &[5, 0], &entry, &payload, &entry].concat();
    let mut file = fs::read(site.ring_path()).unwrap();
    let frame = &mut file[DATA as usize..];
    frame[40..40 + body.len()].copy_from_slice(&body);
    LE::write_u64(&mut frame[24..], body.len() as u64 | 1 << 32 | 5 << 56);
    let sum = checksum(0, frame, &body);
    LE::write_u64(&mut frame[32..], sum);
    fs::write(site.path("later.ring"), &file).unwrap();

    let later = RingFile::open(site.path("later.ring")).unwrap();
    let seen = drain(&mut later.reader(Selection::all(), Start::Oldest).unwrap());
    assert_eq!(seen, [Seen::Message(1, "a".into(), payload)]);
    assert_eq!(seen, read_ring(&file));
}
