//! Publishers and readers that map the ring.

use std::cell::LazyCell;
use std::fs::File;
use std::os::unix::fs::FileExt;

use ringbus::{Backlog, Selection, Start};

use crate::load::{FILTER, Load, ONE_PERCENT, SENDINGS};
use crate::measure::{median, rate, rate_of_part};
use crate::site::Medium::{Disk, Memory};
use crate::site::{DEFAULT_SIZE, MIB, Scratch, new_readers};
use crate::table::{Annotate, BYTES, Figure, MESSAGES, Table, Unit};
use crate::traffic::{catch_ups, crowd_rate, live_rate, wake_seconds};

const MILLION: u64 = 1_000_000;

/// A rate of messages, with the bytes of payload that it comes to.
pub fn with_bytes(rate: f64, load: &Load) -> Figure {
    rate.note(BYTES.show(rate * load.bytes() as f64 / load.count as f64))
}

/// One client, and messages of many shapes. Each load fits in the ring.
pub fn messages(table: &mut Table, scratch: &Scratch) {
    let site = LazyCell::new(|| scratch.site(Memory, DEFAULT_SIZE));
    let reader = |selection| site.channel().reader(selection, Start::Now).unwrap();
    let loads: [(_, fn() -> Load); _] = [
        ("0 B", || Load::new(MILLION, 0)),
        ("100 B", || Load::new(MILLION, 100)),
        ("4 KiB", || Load::new(50_000, 4096)),
        ("1 MiB", || Load::new(200, MIB as usize)),
        ("0 B to 1 MiB", Load::mixed),
        ("100 B, 1,000 types", || Load::new(MILLION, 100).with_types(1000)),
        ("100 B, a million types", || Load::new(MILLION, 100).with_types(MILLION)),
        ("100 B, 3 properties", || Load::new(MILLION, 100).with_properties()),
    ];
    for (shape, load) in loads {
        let load = LazyCell::new(load);
        for (how, sending) in SENDINGS {
            table.row(&format!("send {shape}, {how}"), MESSAGES, || {
                let mut publisher = site.publisher();
                with_bytes(rate_of_part(|| site.storing(|| sending(&load, &mut publisher))), &load)
            });
        }
        table.row(&format!("read {shape}"), MESSAGES, || {
            let start = load.store(&site, Load::send);
            let rate = catch_ups(reader(Selection::all()), start, load.count) * load.count as f64;
            with_bytes(rate, &load)
        });
    }

    let load = Load::new(MILLION, 100);
    table.row("send 100 B, in the background", MESSAGES, || {
        let mut publisher = site.channel().background_publisher(Backlog::default()).unwrap();
        rate_of_part(|| site.storing(|| load.send_in_background(&mut publisher)))
    });
    for (place, medium) in [("in memory", Memory), ("on disk", Disk)] {
        table.row(&format!("send 100 B, first lap of a new ring {place}"), MESSAGES, || {
            median(|| {
                let site = scratch.site(medium, DEFAULT_SIZE);
                let (count, took) = site.storing(|| load.send(&mut site.publisher()));
                count as f64 / took.as_secs_f64()
            })
        });
    }
    table.row("send 100 B, later laps on disk, synced after each", MESSAGES, || {
        let site = scratch.site(Disk, DEFAULT_SIZE);
        let mut publisher = site.publisher();
        rate_of_part(|| {
            let sent = site.storing(|| load.send(&mut publisher));
            publisher.sync().unwrap();
            sent
        })
    });

    for types in [100, 10_000, 100_000, MILLION] {
        table.row(&format!("look through {types} types, regex for 1%"), MESSAGES, || {
            let start = Load::new(MILLION, 100).with_types(types).store(&site, Load::send);
            let selection = Selection::matching(ONE_PERCENT).unwrap();
            catch_ups(reader(selection), start, MILLION / 100) * MILLION as f64
        });
    }
    let long = format!("net LIKE 'C%' AND depth IN (1, 50, 99) AND mag * 2 < 20 AND {FILTER}");
    for (terms, filter) in [(2, FILTER), (5, &long)] {
        table.row(&format!("look through properties, {terms} terms for 1%"), MESSAGES, || {
            let start = Load::new(MILLION, 100).with_properties().store(&site, Load::send);
            let selection = Selection::all().filtered(filter).unwrap();
            catch_ups(reader(selection), start, MILLION / 100) * MILLION as f64
        });
    }
}

pub fn publishers(table: &mut Table, scratch: &Scratch) {
    let site = LazyCell::new(|| scratch.site(Memory, 16 * MIB));
    for (how, sending) in SENDINGS {
        let together = |crowd| {
            let load = Load::new(2 * MILLION / crowd, 100);
            crowd_rate(&site, &site.channel(), crowd, |publisher| sending(&load, publisher))
        };
        let (one, four) = (LazyCell::new(|| together(1)), LazyCell::new(|| together(4)));
        table.row(&format!("1, 100 B {how}"), MESSAGES, || *one);
        table.row(&format!("4, 100 B {how}"), MESSAGES, || *four);
        table.row(&format!("64, 100 B {how}"), MESSAGES, || together(64));
        table.row(&format!("4 against 1, {how}"), Unit::Plain("×"), || {
            (*four / *one).at_least(0.5)
        });
    }
}

pub fn readers(table: &mut Table, scratch: &Scratch) {
    let site = LazyCell::new(|| scratch.site(Memory, DEFAULT_SIZE));
    for (crowd, count) in [(1, MILLION), (16, MILLION / 2), (1000, 10_000)] {
        for (how, sending) in SENDINGS {
            table.row(&format!("{crowd} live, 100 B {how}, summed"), MESSAGES, || {
                let (load, mut publisher) = (Load::new(count, 100), site.publisher());
                let readers = new_readers(&site.channel(), crowd);
                live_rate(readers, count, || sending(&load, &mut publisher))
            });
        }
        table.row(&format!("{crowd} asleep, until the last has a message"), Unit::Seconds, || {
            wake_seconds(new_readers(&site.channel(), crowd), site.publisher())
        });
    }
}

pub fn synced(table: &mut Table, scratch: &Scratch) {
    let site =
        LazyCell::new(|| Load::new(10_000, 100).fill(scratch.site(Disk, 16 * MIB), Load::send));
    for (transport, is_remote) in [("mapped", false), ("TCP", true)] {
        for crowd in [1, 4, 64] {
            table.row(&format!("{crowd} {transport}, 100 B"), MESSAGES, || {
                let channel = if is_remote { site.tcp_channel() } else { site.channel() };
                let load = Load::new(20, 100);
                crowd_rate(&site, &channel, crowd, |publisher| {
                    load.each(|name, payload, _| _ = publisher.send_synced(name, payload).unwrap())
                })
            });
        }
    }
    table.row("the disk itself, a write and a sync", Unit::Rate("sync"), || {
        let file = File::create(site.path("plain")).unwrap();
        rate(|| {
            file.write_all_at(&[1; 4096], 0).and_then(|()| file.sync_data()).unwrap();
            1
        })
    });
}
