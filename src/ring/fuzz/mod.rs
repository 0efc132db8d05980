//! Fuzzes ring files, through the code that `dump` and a starting server run.
//!
//! Random bytes are never a ring. So an input picks a real file, and lists the [`harm`] to do to it.
//! Whatever that is, a reader must account for each number once. Unless a checksum was forged, it
//! must also get only what was sent, and the server must get the ring back into service.

mod harm;

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use rustix::fs::{MemfdFlags, memfd_create};

use super::checkpoint::Incarnation;
use super::file::reopen;
use super::{Access, Appender, Header, Ring, Step, WhenFull, layout};
use crate::error::Result;
use crate::fuzz::{Input, Target, messages};
use crate::message::{Batch, Bookmark, Event, RingId, Selection, Seq, Start, Time, Unpacker};

pub(crate) const TARGET: Target = Target { seeds: harm::seeds, check };

const CAPACITY: u64 = 64 << 10;
/// The type of the messages from before the harm.
const OLD: &str = "old";
/// That of those after it. Their numbers cannot be foreseen, since a damaged claim may get some first.
const NEW: &str = "new";
/// Stands for a boot that is over.
const EARLIER: Incarnation = Incarnation([1; 4]);

/// One file for all inputs, so that a checkpoint can name it as the same incarnation.
static FILE: LazyLock<File> =
    LazyLock::new(|| memfd_create("ring", MemfdFlags::CLOEXEC).unwrap().into());

/// Empty, part full and lapped; each as sealed, as live, and as left by a power cut.
static ORIGINALS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let here = Incarnation::of(&FILE).unwrap();
    let ends = [(here, true), (here, false), (EARLIER, false)];
    [0, 6, 40].into_iter().flat_map(|frames| ends.map(|end| original(frames, end))).collect()
});

fn header() -> Header {
    Header { when_full: WhenFull::Wait, ..Header::new(RingId(7), 0x5ec2_e75e_c2e7_5ec2, CAPACITY) }
}

/// Makes the file hold these bytes, and maps it whatever they are.
fn restore(bytes: &[u8]) -> Ring {
    FILE.write_all_at(bytes, 0).unwrap();
    Ring::map(handle(), header(), Access::Write).unwrap()
}

fn handle() -> File {
    reopen(&FILE, Access::Write).unwrap()
}

fn original(frames: u64, (incarnation, is_sealed): (Incarnation, bool)) -> Vec<u8> {
    let mut bytes = vec![0; layout::file_bytes(CAPACITY) as usize];
    let ring = restore(&bytes);
    ring.write_headers();
    ring.format().unwrap();
    ring.start(incarnation, Seq::default()).unwrap();
    let mut appender = Appender::attach(&ring).unwrap();
    (0..frames).for_each(|_| _ = send(&ring, &mut appender, OLD).unwrap());
    if is_sealed {
        ring.seal(incarnation).unwrap();
    }
    FILE.read_exact_at(&mut bytes, 0).unwrap();
    bytes
}

/// What is sent under a number follows from that number.
fn payload(seq: Seq) -> Vec<u8> {
    vec![seq.get() as u8; [0, 9, 150, 4000, 30][seq.get() as usize % 5]]
}

fn send(ring: &Ring, appender: &mut Appender, type_name: &str) -> Option<Bookmark> {
    let (first, mut batch) = (ring.next_seq().ok()?, Batch::new());
    (0..2).for_each(|index| batch.push(type_name, &payload(first + index)).unwrap());
    appender.append(ring, batch.body(), Time::from_nanos(first.get())).ok()
}

fn check(input: &[u8]) {
    let mut input = Input(input);
    let original = &ORIGINALS[input.number(1) as usize % ORIGINALS.len()];
    let number = input.word_like(0);
    let (seq, time) = (Seq::new(number), Time::from_nanos(number));
    let after = Start::After(Bookmark { ring: header().id, seq, guard: time });
    let start =
        input.pick(&[Start::Now, Start::At(seq), Start::Since(time), Start::Last(number), after]);
    let harm = harm::apply(restore(original), &mut input);

    let _ = inspect(start, harm.is_forged);
    let Ok(ring) = Ring::open(handle(), Access::Write) else { return };
    let served = serve(&ring, harm.is_forged);
    assert!(served.is_ok() || harm.is_forged, "{served:?}");
}

fn inspect(start: Start, is_forged: bool) -> Result<()> {
    let ring = Ring::inspect(handle())?;
    ring.faults()?;
    ring.summary()?;
    for frame in ring.frames(ring.seek(Start::Oldest, &Selection::all())?.0)? {
        assert!(frame.offset + frame.bytes <= layout::DATA + ring.header.capacity);
    }
    read(&ring, Start::Oldest, is_forged)?;
    read(&ring, start, is_forged).map(drop)
}

fn serve(ring: &Ring, is_forged: bool) -> Result<()> {
    let incarnation = Incarnation::of(&FILE)?;
    ring.start(incarnation, Seq::default())?;
    ring.epochs()?;
    ring.hold(None);
    let sent = send(ring, &mut Appender::attach(ring)?, NEW);
    let last = read(ring, Start::At(Seq::FIRST), is_forged)?;
    assert!(is_forged || sent.is_some() && last == sent, "sent {sent:?}, and read {last:?}");
    ring.seal(incarnation)
}

/// Reads to the end, and returns the place after the last new message.
fn read(ring: &Ring, start: Start, is_forged: bool) -> Result<Option<Bookmark>> {
    let (mut follower, bookmark) = ring.seek(start, &Selection::all())?;
    let (mut unpacker, mut last) = (Unpacker::new(Selection::all(), bookmark), None);
    loop {
        let next = unpacker.bookmark().seq + 1;
        match follower.step(ring, unpacker.frame_mut())? {
            Step::CaughtUp => return Ok(last),
            Step::Gap(gap) => {
                assert!(gap.first == next && gap.last >= next, "{gap} at {next}");
                unpacker.pass_gap(gap);
            }
            Step::Frame => {
                unpacker.open();
                assert_eq!(unpacker.bookmark().seq + 1, next);
                messages::unpack(&mut unpacker, |event| match event {
                    Event::Message(message) if message.type_name() == OLD => {
                        assert!(is_forged || message.payload() == payload(message.seq()))
                    }
                    Event::Message(message) if message.type_name() == NEW => {
                        last = Some(message.bookmark())
                    }
                    other => {
                        assert!(is_forged, "{other:?} was never sent");
                        messages::check_event(other);
                    }
                });
            }
        }
    }
}
