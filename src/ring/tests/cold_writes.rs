//! Large bodies in a real file, whichever way they are written.

use std::env;

use super::kit::*;
use crate::message::{Seq, Start};
use crate::ring::checkpoint::Incarnation;
use crate::ring::layout::{self, LINE, Slot};
use crate::ring::{Access, Mapping, Ring};

const CAPACITY: u64 = 1 << 20;
const FRAME_LINES: u64 = 777;

#[test]
fn large_bodies_go_by_the_file_unless_laps_outrun_syncs_and_are_read_back_either_way() {
    // The directory for temporary files may be in memory, where there is only one way.
    let file = tempfile::tempfile_in(env::current_exe().unwrap().parent().unwrap()).unwrap();
    file.set_len(layout::file_bytes(CAPACITY)).unwrap();
    let open = |access| Ring {
        memory: Mapping::new(file.try_clone().unwrap(), access).unwrap(),
        header: header(CAPACITY, 0),
    };
    let (owner, readable) = (open(Access::Write), open(Access::Read));
    owner.write_headers();
    owner.format().unwrap();
    owner.start(Incarnation::of(&file).unwrap(), Seq::default()).unwrap();
    let mut writer = Writer::new(open(Access::Write));
    let mut reading = Reading::new(&readable, Start::Oldest);
    let mut write_laps = |laps: u64| {
        for count in 0..laps * CAPACITY / (FRAME_LINES * LINE) {
            let mut contents = filling(FRAME_LINES, 0);
            fastrand::Rng::with_seed(count).fill(&mut contents[0].1);
            let stored = writer.send(contents).messages.remove(0);
            assert_eq!(reading.next(&readable).unwrap(), Some(Seen::Message(stored)));
        }
    };
    let sync = || owner.sync_until(owner.next_seq().unwrap()).unwrap();
    let goes_by_file = || owner.would_fault((FRAME_LINES * LINE) as usize);

    write_laps(1);
    assert!(goes_by_file() && !owner.would_fault(512));
    write_laps(2);
    assert!(!goes_by_file());
    sync();
    assert!(!goes_by_file());
    write_laps(1);
    sync();
    assert!(goes_by_file());
    write_laps(1);

    let (frozen, claim) = (Slot::OWNER, end(&owner));
    owner.set_mark(frozen, claim, LINE);
    assert!(!owner.has_straggler(claim) && owner.has_straggler(claim + LINE));
    owner.clear_mark(frozen);
    assert!(!owner.has_straggler(claim + LINE));
}
