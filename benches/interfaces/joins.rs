//! Joins, from a publisher at the source to a reader at the destination.

use std::cell::LazyCell;

use ringbus::{ChannelOptions, Credentials, JoinOptions};

use crate::library::with_bytes;
use crate::load::{Load, Sending};
use crate::site::Medium::{Disk, Memory};
use crate::site::{DEFAULT_SIZE, Scratch, new_readers};
use crate::table::{MESSAGES, Table, Unit};
use crate::traffic::{live_rate, wake_seconds};

pub fn rows(table: &mut Table, scratch: &Scratch) {
    let loads: [(_, _, Sending); _] = [
        ("100 B one by one", Load::new(300_000, 100), Load::send),
        ("100 B in batches", Load::new(300_000, 100), Load::send_batches),
        ("0 B to 1 MiB", Load::mixed(), Load::send),
    ];
    for (name, medium, is_remote) in [
        ("within a server", Memory, false),
        ("over TCP", Memory, true),
        ("over TCP to disk", Disk, true),
    ] {
        let sites = LazyCell::new(|| {
            let near = scratch.site(Memory, DEFAULT_SIZE);
            let far = is_remote.then(|| scratch.site(medium, 16 << 20));
            let realm = far.as_ref().unwrap_or(&near).realm();
            let copy = realm.create_channel("copy", ChannelOptions::default()).unwrap();
            if let Some(far) = &far {
                let address = far.info().listening[0].to_string();
                near.realm().mount("far", &address, &Credentials::default()).unwrap();
            }
            let destination = if is_remote { "/far/copy" } else { "copy" };
            near.realm().add_join("main", destination, &JoinOptions::new()).unwrap();
            (copy, near, far)
        });
        for (shape, load, sending) in &loads {
            table.row(&format!("{name}, {shape}"), MESSAGES, || {
                let (copy, near, _) = &*sites;
                let mut publisher = near.publisher();
                let send = || sending(load, &mut publisher);
                with_bytes(live_rate(new_readers(copy, 1), load.count, send), load)
            });
        }
        table.row(&format!("{name}, one message to a sleeping reader"), Unit::Seconds, || {
            let (copy, near, _) = &*sites;
            wake_seconds(new_readers(copy, 1), near.publisher())
        });
    }
}
