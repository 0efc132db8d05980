//! A named subscriber's worker. A second connection acknowledges each batch while the next is taken.

use std::ops::ControlFlow;
use std::sync::mpsc;
use std::thread;

use anyhow::{Result, bail};
use ringbus::{Channel, Selection, Start, Subscriber, SubscriberOptions, Taken, Wait, Work};
use workloads::Receiver;

use crate::TYPES;

const NAME: &str = "worker";

pub struct Worker {
    taker: Subscriber,
    acker: Subscriber,
    batch: usize,
}

pub fn add_subscriber(channel: &Channel) -> Result<()> {
    let options = SubscriberOptions::new().selection(&Selection::matching(TYPES)?);
    Ok(channel.add_subscriber(NAME, &options.start(Start::Oldest))?)
}

impl Worker {
    pub fn new(channel: &Channel, batch: usize) -> Result<Self> {
        Ok(Self { taker: channel.subscriber(NAME)?, acker: channel.subscriber(NAME)?, batch })
    }
}

impl Receiver for Worker {
    fn receive(&mut self, mut visit: impl FnMut(&[u8]) -> ControlFlow<()>) -> Result<()> {
        let Self { taker, acker, batch } = self;
        thread::scope(|scope| {
            let (finished, to_ack) = mpsc::sync_channel::<Taken>(0);
            let acks = scope.spawn(|| to_ack.into_iter().try_for_each(|it| acker.ack(it.seqs())));
            let mut goes_on = true;
            while goes_on {
                let taken = taker.take(*batch, Wait::Forever)?;
                for work in taken.iter() {
                    match work {
                        Work::Message { message, .. } => {
                            goes_on &= visit(message.payload()).is_continue();
                        }
                        Work::Gap(gap) => bail!("the worker met a gap: {gap:?}"),
                    }
                }
                goes_on &= finished.send(taken).is_ok();
            }
            drop(finished);
            Ok(acks.join().expect("acknowledging does not panic")?)
        })
    }
}
