//! Lists and counts of the types in a full ring. Messages arrive between any two questions.

use std::cell::{LazyCell, RefCell};
use std::io::{Read, Write};
use std::net::TcpStream;

use crate::load::{Load, ONE_PERCENT};
use crate::measure::{PATIENCE, median, seconds, seconds_of_part, timed};
use crate::site::Medium::Memory;
use crate::site::{DEFAULT_SIZE, GIB, Scratch, Site};
use crate::table::{Annotate, Table, Unit};

const TYPES: u64 = 10_000;
const DATALINK: &str = "[[datalink]]\naddress = '127.0.0.1:0'";

/// Gives the number of types in the answer.
type Question = fn(&Site) -> u64;

pub fn rows(table: &mut Table, scratch: &Scratch) {
    full_ring(table, scratch);
    table.row("`types` again, a million types", Unit::Seconds, || {
        let site = scratch.site(Memory, DEFAULT_SIZE);
        Load::new(1_000_000, 100).with_types(1_000_000).store(&site, Load::send);
        seconds(|| assert_eq!(site.output("types --json").lines().count(), 1_000_000))
    });
}

fn full_ring(table: &mut Table, scratch: &Scratch) {
    let load = Load::new(TYPES, 512).with_types(TYPES);
    let fill = || RefCell::new(load.fill(scratch.site_with(Memory, 4 * GIB, DATALINK), Load::send));
    let site = LazyCell::new(fill);
    let questions: [(_, Question, _); _] = [
        ("`types`", |site| site.output("types").lines().skip(1).count() as u64, TYPES),
        ("`types --json`", |site| site.output("types --json").lines().count() as u64, TYPES),
        ("DataLink INFO STREAMS", count_streams, TYPES),
        ("DataLink MATCH", count_matches, TYPES / 100),
    ];
    let (_, list, _) = questions[0];
    table.row("`types` at first, 4 GiB of 10,000 types", Unit::Seconds, || {
        median(|| {
            site.borrow_mut().restart();
            timed(|| assert_eq!(list(&site.borrow()), TYPES)).1.as_secs_f64()
        })
    });
    for (name, ask, answer) in questions {
        table.row(&format!("{name} again, 4 GiB of 10,000 types"), Unit::Seconds, || {
            let site = site.borrow();
            let mut publisher = site.publisher();
            seconds_of_part(|| {
                load.send(&mut publisher);
                timed(|| assert_eq!(ask(&site), answer)).1
            })
            .at_most(0.1)
        });
    }
}

fn count_streams(site: &Site) -> u64 {
    let (_, xml) = ask_datalink(site, "INFO STREAMS", "");
    xml.matches("<Stream ").count() as u64
}

fn count_matches(site: &Site) -> u64 {
    let (header, _) = ask_datalink(site, &format!("MATCH {}", ONE_PERCENT.len()), ONE_PERCENT);
    header.split(' ').nth(1).unwrap().parse().unwrap()
}

/// Sends one command on a new connection, and returns the reply's header and payload.
fn ask_datalink(site: &Site, header: &str, payload: &str) -> (String, String) {
    let mut stream = TcpStream::connect(site.info().datalink[0]).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let frame = [b"DL", &[header.len() as u8][..], header.as_bytes(), payload.as_bytes()];
    stream.write_all(&frame.concat()).unwrap();

    let mut take = |length| {
        let mut bytes = vec![0; length];
        stream.read_exact(&mut bytes).unwrap();
        bytes
    };
    let length = take(3)[2];
    let header = String::from_utf8(take(length.into())).unwrap();
    let payload = take(header.rsplit(' ').next().unwrap().parse().unwrap());
    (header, String::from_utf8(payload).unwrap())
}
