//! What a fuzzer's input does to a ring file: damage as a disk does it, or forgery under a valid checksum.

use std::sync::atomic::Ordering::Relaxed;

use super::CAPACITY;
use crate::fuzz::{Input, messages};
use crate::message::{Body, Loss, Seq, Shape, Time};
use crate::ring::control::Note;
use crate::ring::header::HEADER_BYTES;
use crate::ring::layout::{self, CURSOR, DATA, LINE, PAGE, Position, Slot};
use crate::ring::stored::span;
use crate::ring::{Memory, Ring};

const FILE_BYTES: u64 = layout::file_bytes(CAPACITY);

#[derive(Clone, Copy)]
enum Step {
    Scribble,
    Wipe,
    ChangeWord,
    Cut,
    ForgeHeader,
    ForgeCheckpoint,
    ForgeNote,
    ForgeFrame,
}

const STEPS: [Step; 8] = [
    Step::Scribble,
    Step::Wipe,
    Step::ChangeWord,
    Step::Cut,
    Step::ForgeHeader,
    Step::ForgeCheckpoint,
    Step::ForgeNote,
    Step::ForgeFrame,
];

pub struct Harm {
    pub is_forged: bool,
}

pub fn apply(ring: Ring, input: &mut Input<'_>) -> Harm {
    let (mut length, mut is_forged) = (FILE_BYTES, false);
    let mut last = ring.last_claim().unwrap().note;
    while !input.0.is_empty() {
        let step = input.pick(&STEPS);
        is_forged |= step as u8 >= Step::ForgeHeader as u8;
        match step {
            Step::Scribble => {
                let (offset, count) = (place(input), input.number(1));
                write(&ring, offset, input.bytes(count as usize));
            }
            Step::Wipe => write(&ring, place(input), &vec![0; 8 << (input.number(1) % 14)]),
            Step::ChangeWord => change_word(&ring, place(input) & !7, input),
            Step::Cut => length = place(input),
            Step::ForgeHeader => forge_header(&ring, input),
            Step::ForgeCheckpoint => forge_checkpoint(&ring, input),
            Step::ForgeNote => forge_note(&ring, last, input),
            Step::ForgeFrame => last = forge_frame(&ring, last, input),
        }
    }
    ring.memory.file().set_len(length).unwrap();
    Harm { is_forged }
}

/// An offset, by way of the part of the file that it is in.
fn place(input: &mut Input<'_>) -> u64 {
    let [_, header] = layout::headers(FILE_BYTES);
    let [checkpoints, epochs] = [layout::checkpoints, layout::epochs].map(|at| at(CAPACITY));
    let (start, bytes) = input.pick(&[
        (DATA, CAPACITY),
        (CURSOR, 16 * LINE),
        (Slot::OWNER.mark_position(), 16 * LINE),
        (0, LINE),
        (header, LINE),
        (checkpoints[0], 8 * LINE),
        (checkpoints[1], 8 * LINE),
        (epochs[0], LINE),
        (epochs[1], LINE),
    ]);
    start + input.number(2) % bytes
}

fn write(ring: &Ring, offset: u64, bytes: &[u8]) {
    ring.memory.write(offset, &bytes[..bytes.len().min((FILE_BYTES - offset) as usize)]);
}

fn change_word(ring: &Ring, offset: u64, input: &mut Input<'_>) {
    ring.memory.store(offset, input.word_like(ring.memory.load(offset, Relaxed)), Relaxed);
}

fn crc_of(ring: &Ring, parts: &[(u64, u64)]) -> u32 {
    let mut crc = crc32fast::Hasher::new();
    for &(offset, length) in parts {
        let mut bytes = vec![0; length as usize];
        ring.memory.read(offset, &mut bytes);
        crc.update(&bytes);
    }
    crc.finalize()
}

fn forge_header(ring: &Ring, input: &mut Input<'_>) {
    let crc_at = HEADER_BYTES as u64 - 4;
    change_word(ring, 8 * (input.number(1) % 7), input);
    ring.memory.write(crc_at, &crc_of(ring, &[(0, crc_at)]).to_le_bytes());
}

fn forge_checkpoint(ring: &Ring, input: &mut Input<'_>) {
    let ([page, _], [list, _]) = (layout::checkpoints(CAPACITY), layout::epochs(CAPACITY));
    change_word(ring, input.pick(&[page, list]) + 8 * (input.number(1) % 40), input);
    let list_bytes = ring.memory.load(page + 8 * 12, Relaxed).saturating_mul(16);
    let parts = [(page + 8, PAGE - 8), (list, list_bytes.min(layout::EPOCHS_BYTES))];
    ring.memory.store(page, crc_of(ring, &parts).into(), Relaxed);
}

/// Makes the last claim one like `like`.
fn forge_note(ring: &Ring, like: Note, input: &mut Input<'_>) {
    let [position, end, limit] =
        [like.position, like.end, like.limit].map(|usual| Position(input.word_like(usual.0)));
    let note = Note {
        position,
        end,
        limit,
        first_seq: Seq::new(input.word_like(like.first_seq.get())),
        count: input.word_like(like.count.into()) as u32 & 0xff_ffff,
        back_lines: input.word_like(like.back_lines.into()) as u32,
        old_state: input.pick(&[like.old_state, ring.state(ring.offset(position) & !7)]),
        time: Time::from_nanos(input.word_like(like.time.nanos())),
        ..like
    };
    let cursor = ring.cursor().successor(Slot(input.number(1) % 4), position);
    ring.write_note(cursor, &note);
    ring.memory.store(CURSOR, cursor.0, Relaxed);
}

/// Writes a frame like the one that would follow `last`, and returns its note.
fn forge_frame(ring: &Ring, last: Note, input: &mut Input<'_>) -> Note {
    let position = Position(input.word_like(last.end.0) & !(LINE - 1));
    let first_seq = Seq::new(input.word_like((last.first_seq + last.count.into()).get()));
    let time = Time::from_nanos(input.word_like(last.time.nanos()));
    let back_lines = input.word_like(0) as u32;
    let state = input.pick(&[ring.committed(position), ring.void(position)]);
    let [count, trailer_bytes, length] = [1, 1, 2].map(|bytes| input.number(bytes));
    let bytes = input.bytes(length as usize % 1024);
    let shape = Shape::new(bytes.len() as u32, count as u32, trailer_bytes as u8);
    let end = Position(position.0.wrapping_add(span(shape)));
    let count = shape.count();
    let note = Note { position, end, limit: end, first_seq, count, back_lines, time, ..last };
    let offset = ring.offset(position);
    ring.write_frame(offset, &note, Body { bytes, shape, crc: crc32fast::hash(bytes) });
    ring.memory.store(offset, state, Relaxed);
    note
}

/// Each step on each original. Zeros choose what is usual.
pub fn seeds() -> Vec<Vec<u8>> {
    let (batch, mut trailer) = (messages::sample(), Vec::new());
    Loss::from_words([3, 1, 2, 2, 4]).put(&mut trailer);
    let frame = |trailer: &[u8]| {
        let [low, high] = ((batch.bytes() + trailer.len()) as u16).to_le_bytes();
        let sizes = [batch.len() as u8, trailer.len() as u8, low, high];
        [&[Step::ForgeFrame as u8][..], &[0; 9], &sizes, batch.records(), trailer].concat()
    };
    let frames = [frame(&[]), frame(&trailer), vec![Step::ForgeNote as u8], vec![0; 16]].concat();
    let steps = STEPS.map(|step| vec![step as u8, 0, 200, 1, 1]);
    let harms: Vec<_> = [Vec::new(), frames].into_iter().chain(steps).collect();
    let on = |original| {
        harms
            .iter()
            .zip(0..)
            .map(move |(harm, start)| [&[original, 0, 5, start], &harm[..]].concat())
    };
    (0..9).flat_map(on).collect()
}
