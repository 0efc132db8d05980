//! The messages that rows send. They are seeded, so every run sends the same.

use std::iter::repeat_with;
use std::ops::Range;

use fastrand::Rng;
use ringbus::{BackgroundPublisher, Batch, Metadata, Publisher, Start};

use crate::measure::PATIENCE;
use crate::site::{MIB, Site};

const SEED: u64 = 7;
const BATCH_BYTES: usize = 32 << 10;

/// Selects the last type of every hundred, as [`FILTER`] does with messages that have properties.
pub const ONE_PERCENT: &str = r"99\.[BH]HZ$";
pub const FILTER: &str = "net = 'CI' AND mag >= 9.85";

/// A run of `count` messages, which go round its types, payloads and properties.
pub struct Load {
    pub count: u64,
    types: Vec<String>,
    text: Vec<u8>,
    payloads: Vec<Range<usize>>,
    properties: Vec<Metadata>,
}

impl Load {
    /// Messages of one size and one type.
    pub fn new(count: u64, bytes: usize) -> Self {
        Self::sized(count, [bytes; 100])
    }

    /// 200 MiB in sizes from 0 B to 1 MiB, with as many of each order of magnitude.
    pub fn mixed() -> Self {
        let mut random = Rng::with_seed(SEED);
        let sizes = repeat_with(|| (20.0 * random.f64()).exp2() as usize);
        Self::sized(2500, [0, MIB as usize].into_iter().chain(sizes).take(2500))
    }

    fn sized(count: u64, sizes: impl IntoIterator<Item = usize>) -> Self {
        let mut random = Rng::with_seed(SEED);
        let text = repeat_with(|| random.alphanumeric() as u8).take(2 * MIB as usize).collect();
        let payloads = Vec::from_iter(sizes.into_iter().map(|size| {
            let start = random.usize(..4096);
            start..start + size
        }));
        Self { count, types: Vec::new(), text, payloads, properties: Vec::new() }.with_types(1)
    }

    pub fn with_types(self, count: u64) -> Self {
        Self { types: (0..count).map(|index| format!("wave.CI.S{index}.HHZ")).collect(), ..self }
    }

    /// Gives each message a string, a float and an integer.
    pub fn with_properties(self) -> Self {
        let properties = (0..100).map(|index: i64| {
            let mut metadata = Metadata::new();
            metadata.set("net", "CI").unwrap().set("mag", index as f64 / 10.0).unwrap();
            metadata.set("depth", index).unwrap();
            metadata
        });
        Self { properties: properties.collect(), ..self }
    }

    /// The sum of the payloads' lengths.
    pub fn bytes(&self) -> u64 {
        self.payloads.iter().cycle().take(self.count as usize).map(|range| range.len() as u64).sum()
    }

    /// Visits each message, and returns their count.
    pub fn each(&self, mut visit: impl FnMut(&str, &[u8], Option<&Metadata>)) -> u64 {
        let mut properties = self.properties.iter().cycle();
        let messages = self.types.iter().cycle().zip(self.payloads.iter().cycle());
        for (type_name, payload) in messages.take(self.count as usize) {
            visit(type_name, &self.text[payload.clone()], properties.next());
        }
        self.count
    }

    pub fn send(&self, publisher: &mut Publisher) -> u64 {
        self.each(|type_name, payload, properties| {
            match properties {
                Some(properties) => publisher.send_with(type_name, payload, properties),
                None => publisher.send(type_name, payload),
            }
            .unwrap();
        })
    }

    pub fn send_batches(&self, publisher: &mut Publisher) -> u64 {
        let mut batch = Batch::new();
        self.each(|type_name, payload, properties| {
            if batch.bytes() >= BATCH_BYTES {
                publisher.send_batch(&batch).unwrap();
                batch.clear();
            }
            match properties {
                Some(properties) => batch.push_with(type_name, payload, properties),
                None => batch.push(type_name, payload),
            }
            .unwrap();
        });
        publisher.send_batch(&batch).unwrap();
        self.count
    }

    /// Returns once all is confirmed.
    pub fn send_in_background(&self, publisher: &mut BackgroundPublisher) -> u64 {
        self.each(|type_name, payload, properties| {
            match properties {
                Some(properties) => publisher.send_with(type_name, payload, properties),
                None => publisher.send(type_name, payload),
            }
            .unwrap();
        });
        publisher.flush(PATIENCE).unwrap();
        self.count
    }

    /// Stores the run for readers to catch up on, and returns where it begins.
    pub fn store(&self, site: &Site, sending: Sending) -> Start {
        let first = site.summary().next_seq;
        sending(self, &mut site.publisher());
        Start::At(first)
    }

    /// Sends the run again and again until the ring has wrapped, and leaves nothing to write back.
    pub fn fill(&self, site: Site, sending: Sending) -> Site {
        let mut publisher = site.publisher();
        while site.summary().oldest_seq.is_none_or(|oldest| oldest.get() == 1) {
            sending(self, &mut publisher);
        }
        publisher.set_timeout(10 * PATIENCE);
        publisher.sync().unwrap();
        site
    }
}

pub type Sending = fn(&Load, &mut Publisher) -> u64;

pub const SENDINGS: [(&str, Sending); 2] =
    [("one by one", Load::send), ("in batches", Load::send_batches)];
