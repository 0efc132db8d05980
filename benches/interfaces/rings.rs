//! What should take no longer on a large ring than on a small one. Both are full, and cached.

use std::cell::{LazyCell, RefCell};

use fastrand::Rng;
use ringbus::{Selection, Start, Time};

use crate::load::Load;
use crate::measure::{seconds, seconds_of_part};
use crate::site::Medium::{Disk, Memory};
use crate::site::{GIB, MIB, Scratch, Site};
use crate::table::{Annotate, Table, Unit};
use crate::traffic::receive;

/// Gives the seconds that one operation takes.
type Operation = fn(&mut Site) -> f64;

const OPERATIONS: [(&str, Operation); 6] = [
    ("attach and read the oldest", |site| {
        seconds(|| receive(&mut site.channel().reader(Selection::all(), Start::Oldest).unwrap(), 1))
    }),
    ("seek by number", |site| {
        let ring = site.summary();
        seek(site, |random| Start::At(ring.oldest_seq.unwrap() + random.u64(..ring.messages)))
    }),
    ("seek by time", |site| {
        let ring = site.summary();
        let [oldest, newest] =
            [ring.oldest_time, ring.newest_time].map(|time| time.unwrap().nanos());
        seek(site, |random| Start::Since(Time::from_nanos(random.u64(oldest + 1..newest))))
    }),
    ("attach and send", |site| seconds(|| site.publisher().send("note", b"hello").unwrap())),
    ("`stat`", |site| seconds(|| site.output("stat"))),
    ("restart after SIGKILL", |site| seconds_of_part(|| site.restart())),
];

pub fn rows(table: &mut Table, scratch: &Scratch) {
    let load = Load::new(10_000, 512).with_types(1000);
    for (place, medium) in [("in memory", Memory), ("on disk", Disk)] {
        let fill = |size| RefCell::new(load.fill(scratch.site(medium, size), Load::send));
        let sites = LazyCell::new(|| [8 * GIB, 16 * MIB].map(fill));
        for (name, operation) in OPERATIONS {
            table.row(&format!("{place}, 8 GiB against 16 MiB, {name}"), Unit::Plain("×"), || {
                let [large, small] = sites.each_ref().map(|site| operation(&mut site.borrow_mut()));
                let note = [large, small].map(|time| Unit::Seconds.show(time)).join(" against ");
                (large / small).at_most(2.0).note(note)
            });
        }
    }
}

/// The seconds to move a reader to a random place, and read the message there.
fn seek(site: &Site, place: impl Fn(&mut Rng) -> Start) -> f64 {
    let mut random = Rng::with_seed(7);
    let mut reader = site.channel().reader(Selection::all(), Start::Now).unwrap();
    seconds(|| {
        reader.seek(place(&mut random)).unwrap();
        receive(&mut reader, 1)
    })
}
