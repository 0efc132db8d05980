//! The CPU time that is used while no messages come.

use std::cell::LazyCell;
use std::fs;
use std::process::{self, Stdio};
use std::thread::sleep;
use std::time::Duration;

use ringbus::{Channel, SubscriberOptions};

use crate::measure::{median, timed};
use crate::site::Medium::Disk;
use crate::site::{MIB, Process, Scratch, Site, new_readers};
use crate::table::{Annotate, Figure, Table, Unit};
use crate::traffic::deliver;

const UNIT: Unit = Unit::Plain("% of a core");
/// One whole sleep of an idle reader.
const WATCH: Duration = Duration::from_secs(1);

pub fn rows(table: &mut Table, scratch: &Scratch) {
    let site = LazyCell::new(|| scratch.site(Disk, 16 * MIB));
    table.row("the server alone", UNIT, || usage(&[site.info().pid]));
    for (transport, channel) in
        [("mapped", Site::channel as fn(&Site) -> Channel), ("TCP", Site::tcp_channel)]
    {
        for crowd in [16, 1000] {
            table.row(&format!("the server and {crowd} readers, {transport}"), UNIT, || {
                let mut figure = None;
                deliver(&mut new_readers(&channel(&site), crowd), 1, || {
                    figure = Some(usage(&[site.info().pid, process::id()]));
                    site.publisher().send("end", b"").unwrap()
                });
                figure.unwrap()
            });
        }
    }
    for (name, arguments) in [("tail", "tail"), ("take", "take worker")] {
        table.row(&format!("the server and `{name}`"), UNIT, || {
            if name == "take" {
                site.channel().add_subscriber("worker", &SubscriberOptions::new()).unwrap();
            }
            let mut client =
                Process(site.command(arguments).stdout(Stdio::null()).spawn().unwrap());
            let figure = usage(&[site.info().pid, client.0.id()]);
            assert_eq!(client.0.try_wait().unwrap(), None);
            figure
        });
    }
    table.row("the server and 10 routes", UNIT, || {
        let route = |index| format!("routes.r{index}.command = ['/bin/true']\n");
        let site = scratch.site_with(Disk, 16 * MIB, &String::from_iter((0..10).map(route)));
        usage(&[site.info().pid])
    });
}

/// The share of a core that these processes use together.
fn usage(pids: &[u32]) -> Figure {
    median(|| {
        let (before, watched) = timed(|| {
            let before = cpu_seconds(pids);
            sleep(WATCH);
            before
        });
        100.0 * (cpu_seconds(pids) - before) / watched.as_secs_f64()
    })
    .at_most(1.0)
}

fn cpu_seconds(pids: &[u32]) -> f64 {
    let threads = pids.iter().flat_map(|pid| fs::read_dir(format!("/proc/{pid}/task")).unwrap());
    // The main thread of the benchmark is busy with this very count.
    let threads =
        threads.flatten().filter(|thread| thread.file_name() != *process::id().to_string());
    let counts =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("schedstat")).ok());
    counts.map(|line| line.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9).sum()
}
