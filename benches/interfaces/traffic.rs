//! Clients at work, alone and in crowds. All that is read is counted, and a gap fails the row.

use std::hint::black_box;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::{RwLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use ringbus::{Channel, Event, Publisher, Reader, Start, Wait};

use crate::load::Load;
use crate::measure::{PATIENCE, rate, rate_of_part};
use crate::site::Site;

/// Long enough for a reader with nothing to read to have gone to sleep.
const SETTLING: Duration = Duration::from_millis(10);

/// Reads up to `most` messages, and says how many came before the reader was idle for `wait`.
pub fn read(reader: &mut Reader, most: u64, wait: Wait) -> u64 {
    let mut count = 0;
    let ended = reader.for_each(wait, |event| match event {
        Event::Message(message) => {
            black_box((message.type_name(), message.payload()));
            count += 1;
            if count == most { Break(()) } else { Continue(()) }
        }
        Event::Gap(gap) => panic!("missed {gap}"),
        Event::Idle => Break(()),
    });
    ended.unwrap();
    count
}

pub fn receive(reader: &mut Reader, count: u64) -> u64 {
    assert_eq!(read(reader, count, PATIENCE.into()), count, "messages received");
    count
}

/// How many times a second the reader gets the `count` messages that it selects from `start` on.
pub fn catch_ups(mut reader: Reader, start: Start, count: u64) -> f64 {
    rate(|| {
        reader.seek(start).unwrap();
        receive(&mut reader, count);
        1
    })
}

/// Runs `send` while each reader waits in a thread of its own, and returns the time from its start
/// until the last reader has `count` messages.
pub fn deliver<T>(readers: &mut [Reader], count: u64, send: impl FnOnce() -> T) -> Duration {
    let (exit, crowd) = (&RwLock::new(()), readers.len());
    let (report, reports) = mpsc::channel();
    thread::scope(|scope| {
        // Threads that ended would take time from those that still read.
        let _closed = exit.write();
        for reader in readers {
            let report = report.clone();
            scope.spawn(move || {
                receive(reader, count);
                let _ = report.send(Instant::now());
                drop(exit.read());
            });
        }
        thread::sleep(SETTLING);
        let start = Instant::now();
        send();
        let ends = (0..crowd).map(|_| reports.recv_timeout(PATIENCE).expect("a reader failed"));
        ends.max().unwrap() - start
    })
}

/// Messages received a second, summed over readers that follow a publisher.
pub fn live_rate(mut readers: Vec<Reader>, count: u64, mut send: impl FnMut() -> u64) -> f64 {
    rate_of_part(|| (count * readers.len() as u64, deliver(&mut readers, count, &mut send)))
}

/// The seconds from a send until the last of the sleeping readers has the message.
pub fn wake_seconds(mut readers: Vec<Reader>, mut publisher: Publisher) -> f64 {
    let load = Load::new(1, 100);
    rate_of_part(|| (1, deliver(&mut readers, 1, || load.send(&mut publisher)))).recip()
}

/// Messages stored a second, summed over `crowd` publishers that each `send` in their own thread.
pub fn crowd_rate(
    site: &Site,
    channel: &Channel,
    crowd: u64,
    send: impl Fn(&mut Publisher) -> u64 + Sync,
) -> f64 {
    let mut publishers = Vec::from_iter((0..crowd).map(|_| channel.publisher().unwrap()));
    rate_of_part(|| {
        site.storing(|| {
            thread::scope(|scope| {
                let threads = publishers.iter_mut().map(|each| scope.spawn(|| send(each)));
                Vec::from_iter(threads).into_iter().map(|thread| thread.join().unwrap()).sum()
            })
        })
    })
}
