//! Gives the server subscribers and delayed messages to carry, before a run begins.

use std::time::Duration;

use anyhow::{Result, ensure};
use ringbus::{Batch, Channel, Metadata, Selection, SubscriberOptions, Wait};
use workloads::Burden;

use crate::idle::{station_selection, station_type};

const DELAYED_PER_BATCH: usize = 1000;
const DELAYED_PAYLOAD: [u8; 32] = [0; 32];

pub fn impose(channel: &Channel, burden: Burden) -> Result<()> {
    match burden {
        Burden::Delayed(count) => delay(channel, count),
        Burden::Subscribers(count) => subscribe(channel, count),
    }
}

fn delay(channel: &Channel, count: usize) -> Result<()> {
    let options = SubscriberOptions::new().selection(&Selection::matching("^later$")?);
    channel.add_subscriber("later", &options)?;
    let (mut publisher, mut batch) = (channel.publisher()?, Batch::new());
    let mut metadata = Metadata::new();
    for index in 0..count {
        metadata.delay(Duration::from_secs(3600) + Duration::from_millis(index as u64))?;
        batch.push_with("later", &DELAYED_PAYLOAD, &metadata)?;
        if batch.len() == DELAYED_PER_BATCH {
            publisher.send_batch(&batch)?;
            batch.clear();
        }
    }
    // This one is reached only once all before it are set aside.
    batch.push("later", b"now")?;
    publisher.send_batch(&batch)?;
    let mut worker = channel.subscriber("later")?;
    let taken = worker.take(1, Wait::Forever)?;
    worker.ack(taken.seqs())?;
    let delayed = channel.subscribers()?[0].delayed;
    ensure!(delayed == count as u64, "{delayed} of {count} messages are delayed");
    Ok(())
}

/// Each has its own regex, and one message waiting.
fn subscribe(channel: &Channel, count: usize) -> Result<()> {
    let mut greetings = Batch::new();
    for station in 0..count {
        let options = SubscriberOptions::new().selection(&station_selection(station)?);
        channel.add_subscriber(&format!("station-{station}"), &options)?;
        greetings.push(&station_type(station), b"hello")?;
    }
    channel.publisher()?.send_batch(&greetings)?;
    Ok(())
}
