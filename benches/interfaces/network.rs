//! Clients over loopback, with and without TLS.

use std::cell::LazyCell;

use ringbus::{Backlog, Channel, Connector, Selection, Start};

use crate::library::with_bytes;
use crate::load::Load;
use crate::measure::{rate_of_part, seconds};
use crate::site::Medium::Memory;
use crate::site::{DEFAULT_SIZE, Scratch, Site, new_readers};
use crate::table::{MESSAGES, Table, Unit};
use crate::traffic::{catch_ups, crowd_rate, live_rate, wake_seconds};

pub fn rows(table: &mut Table, scratch: &Scratch) {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let certificate = scratch.write("server.pem", &identity.cert.pem());
    let key = scratch.write("server.key", &identity.signing_key.serialize_pem());
    let settings = format!("tls = {{ certificate = {certificate:?}, key = {key:?} }}");
    let site = LazyCell::new(|| scratch.site_with(Memory, DEFAULT_SIZE, &settings));
    let address = LazyCell::new(|| site.info().listening[0].to_string());

    for (name, connector) in
        [("TCP", Connector::new()), ("TLS", Connector::new().trust(&certificate))]
    {
        transport(table, name, &site, || {
            connector.connect(&*address).unwrap().channel("main").unwrap()
        });
    }
}

fn transport(
    table: &mut Table,
    name: &str,
    site: &LazyCell<Site, impl FnOnce() -> Site>,
    channel: impl Fn() -> Channel,
) {
    table.row(&format!("{name}, connect and send one"), Unit::Seconds, || {
        seconds(|| channel().publisher().unwrap().send("note", b"hello").unwrap())
    });
    for crowd in [1, 4, 64] {
        table.row(&format!("{name}, {crowd} sending 100 B, each confirmed"), MESSAGES, || {
            let load = Load::new(4096 / crowd, 100);
            crowd_rate(site, &channel(), crowd, |publisher| load.send(publisher))
        });
    }
    for (shape, load) in [("100 B", Load::new(1_000_000, 100)), ("0 B to 1 MiB", Load::mixed())] {
        table.row(&format!("{name}, send {shape} in the background"), MESSAGES, || {
            let mut publisher = channel().background_publisher(Backlog::default()).unwrap();
            let rate = rate_of_part(|| site.storing(|| load.send_in_background(&mut publisher)));
            with_bytes(rate, &load)
        });
        table.row(&format!("{name}, catch up on {shape}"), MESSAGES, || {
            let start = load.store(site, Load::send);
            let reader = channel().reader(Selection::all(), Start::Now).unwrap();
            with_bytes(catch_ups(reader, start, load.count) * load.count as f64, &load)
        });
    }
    for (crowd, count) in [(1, 500_000), (16, 100_000), (1000, 2000)] {
        table.row(&format!("{name}, {crowd} live readers of 100 B, summed"), MESSAGES, || {
            let (load, mut publisher) = (Load::new(count, 100), site.publisher());
            live_rate(new_readers(&channel(), crowd), count, || load.send(&mut publisher))
        });
    }
    for crowd in [1, 1000] {
        table.row(&format!("{name}, {crowd} asleep, until the last has it"), Unit::Seconds, || {
            wake_seconds(new_readers(&channel(), crowd), site.publisher())
        });
    }
}
