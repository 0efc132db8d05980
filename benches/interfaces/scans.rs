//! Passes over a whole ring, in bytes of the ring, against what one core can read from memory.

use std::cell::LazyCell;
use std::hint::black_box;

use ringbus::{Selection, Start, Wait};
use serde_json::Value;

use crate::load::{Load, ONE_PERCENT, Sending};
use crate::measure::rate;
use crate::site::Medium::Memory;
use crate::site::{GIB, Scratch};
use crate::table::{Annotate, BYTES, Table};
use crate::traffic::read;

pub fn rows(table: &mut Table, scratch: &Scratch) {
    let bandwidth = LazyCell::new(read_bandwidth);
    table.row("memory bandwidth, one core reading", BYTES, || *bandwidth);
    let against_memory = |rate: f64| {
        let note = format!("{:.0}% of {}", 100.0 * rate / *bandwidth, BYTES.show(*bandwidth));
        rate.at_least(*bandwidth / 2.0).note(note)
    };

    let loads: [(_, _, Sending); _] = [
        ("100 B one by one", Load::new(100_000, 100), Load::send),
        ("100 B in batches", Load::new(100_000, 100), Load::send_batches),
        ("512 B one by one", Load::new(100_000, 512), Load::send),
        ("0 B to 1 MiB", Load::mixed(), Load::send),
    ];
    for (shape, load, sending) in loads {
        let site = LazyCell::new(|| load.with_types(500).fill(scratch.site(Memory, GIB), sending));
        table.row(&format!("dump --verify, {shape}"), BYTES, || {
            let ring = site.summary();
            against_memory(rate(|| {
                let verdict = site.output("dump realm/main.ring --verify --format jsonl");
                assert_eq!(
                    serde_json::from_str::<Value>(&verdict).unwrap()["messages"],
                    ring.messages
                );
                ring.used
            }))
        });
        table.row(&format!("a new reader of 1%, {shape}"), BYTES, || {
            let (ring, selection) = (site.summary(), Selection::matching(ONE_PERCENT).unwrap());
            against_memory(rate(|| {
                let mut reader = site.channel().reader(selection.clone(), Start::Oldest).unwrap();
                // The newest message is one of those selected.
                assert_eq!(read(&mut reader, u64::MAX, Wait::No), ring.messages.div_ceil(100));
                ring.used
            }))
        });
    }
}

fn read_bandwidth() -> f64 {
    let words = Vec::from_iter(0..GIB / 8);
    rate(|| {
        black_box(black_box(&words).iter().fold(0, |sum, word| sum ^ word));
        GIB
    })
}
