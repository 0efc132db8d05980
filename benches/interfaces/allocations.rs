//! Allocations by the calling thread, once it is warm. Those of the server are not seen.

use std::cell::LazyCell;

use ringbus::{Backlog, Channel, Selection, Start};

use crate::load::{FILTER, Load, ONE_PERCENT, SENDINGS};
use crate::site::Medium::Memory;
use crate::site::{DEFAULT_SIZE, Scratch, Site};
use crate::table::{Annotate, Figure, Table, Unit};
use crate::traffic::receive;

const UNIT: Unit = Unit::Plain("per 1,000 messages");

pub fn rows(table: &mut Table, scratch: &Scratch) {
    let site = LazyCell::new(|| scratch.site(Memory, DEFAULT_SIZE));
    let load = Load::new(20_000, 100).with_types(100).with_properties();
    let narrow = Selection::matching(ONE_PERCENT).unwrap().filtered(FILTER).unwrap();
    for (transport, channel) in
        [("mapped", Site::channel as fn(&Site) -> Channel), ("TCP", Site::tcp_channel)]
    {
        for (how, sending) in SENDINGS {
            table.row(&format!("{transport}, send {how}"), UNIT, || {
                let mut publisher = channel(&site).publisher().unwrap();
                allocations(&load, || sending(&load, &mut publisher))
            });
        }
        table.row(&format!("{transport}, send in the background"), UNIT, || {
            let mut publisher = channel(&site).background_publisher(Backlog::default()).unwrap();
            allocations(&load, || load.send_in_background(&mut publisher))
        });
        for (what, selection, share) in [("all", &Selection::all(), 1), ("1%", &narrow, 100)] {
            table.row(&format!("{transport}, read {what}"), UNIT, || {
                let mut reader = channel(&site).reader(selection.clone(), Start::Now).unwrap();
                for _ in 0..2 {
                    load.store(&site, Load::send);
                }
                allocations(&load, || receive(&mut reader, load.count / share))
            });
        }
    }
}

/// Counts the second of two passes over the load. The aim leaves room for a buffer that grows.
fn allocations(load: &Load, mut pass: impl FnMut() -> u64) -> Figure {
    pass();
    let count = allocation_counter::measure(|| _ = pass()).count_total;
    (1000.0 * count as f64 / load.count as f64).at_most(1.0)
}
