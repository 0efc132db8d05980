//! Gathers samples in any order, and prints them in the text format of Prometheus.

use std::collections::BTreeMap;
use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use crate::text::escape;

/// A metric's name, without the prefix, and its help. One whose name ends in `_total` is a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Metric(pub &'static str, pub &'static str);

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Labels(Vec<(&'static str, String)>);

#[derive(Debug, Default)]
pub struct Sheet(BTreeMap<Metric, BTreeMap<Labels, f64>>);

impl Labels {
    /// These labels and one more. Its value cannot act on a terminal.
    pub fn and(&self, name: &'static str, value: impl fmt::Display) -> Self {
        let (mut labels, mut inert) = (self.clone(), Vec::new());
        escape::text(&mut inert, value.to_string().as_bytes());
        labels.0.push((name, String::from_utf8(inert).expect("escaped text is UTF-8")));
        labels
    }
}

impl Sheet {
    /// A series may appear only once, so this replaces any sample with the same labels.
    pub fn set(&mut self, metric: Metric, labels: &Labels, value: f64) {
        self.0.entry(metric).or_default().insert(labels.clone(), value);
    }

    pub fn count(&mut self, metric: Metric, labels: &Labels, value: impl Into<u64>) {
        self.set(metric, labels, value.into() as f64);
    }

    pub fn print(self) -> String {
        let (mut registry, mut out) = (Registry::with_prefix("ringbus"), String::new());
        registry.register_collector(Box::new(self));
        text::encode_registry(&mut out, &registry).expect("writing to memory cannot fail");
        out
    }
}

impl Collector for Sheet {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        for (Metric(name, help), samples) in &self.0 {
            let kind =
                if name.ends_with("_total") { MetricType::Counter } else { MetricType::Gauge };
            let mut family = encoder.encode_descriptor(name, help, None, kind)?;
            for (Labels(labels), value) in samples {
                // As a counter it would get a suffix that its family lacks, which only OpenMetrics allows.
                match labels.is_empty() {
                    true => family.encode_gauge(value)?,
                    false => family.encode_family(labels)?.encode_gauge(value)?,
                }
            }
        }
        Ok(())
    }
}
