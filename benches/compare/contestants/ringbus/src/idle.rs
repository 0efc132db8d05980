//! Readers with nothing to read, each blocked in a thread of its own while the driver watches the
//! server.
//!
//! Each has its own regex, and has been sent one message, so the server has had to use them all.

use std::thread;

use anyhow::{Result, ensure};
use ringbus::{Batch, Channel, Event, Selection, Start, Wait};

pub fn station_selection(station: usize) -> Result<Selection> {
    Ok(Selection::matching(&format!(r"^wave\.CI\.S{station}\.[BH]H[ENZ]$"))?)
}

pub fn station_type(station: usize) -> String {
    format!("wave.CI.S{station}.HHZ")
}

pub fn play(channel: &Channel, count: usize) -> Result<()> {
    let mut readers = Vec::new();
    let mut greetings = Batch::new();
    for station in 0..count {
        readers.push(channel.reader(station_selection(station)?, Start::Now)?);
        greetings.push(&station_type(station), b"hello")?;
    }
    if !greetings.is_empty() {
        channel.publisher()?.send_batch(&greetings)?;
    }

    let mut waiters = Vec::new();
    for mut reader in readers {
        ensure!(matches!(reader.next(Wait::Forever)?, Event::Message(_)), "a reader met a gap");
        waiters.push(thread::spawn(move || reader.next(Wait::Forever).map(drop)));
    }
    workloads::on_cue(|| Ok(None))?;
    ensure!(!waiters.iter().any(|waiter| waiter.is_finished()), "a reader stopped waiting");
    Ok(())
}
