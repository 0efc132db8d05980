//! What INFO tells of a channel's DataLink connections.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::message::{Seq, Time};
use crate::server::guests::Register;
use crate::server::lock;
use crate::server::span::Mark;

/// A rate is the mean since the last one was worked out, which is at least this long ago.
const RATE_PERIOD: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(in crate::server) struct Connections(Register<Mutex<Connection>>);

#[derive(Clone, Debug)]
pub struct Connection {
    pub address: SocketAddr,
    pub since: Time,
    /// The text of its last `ID`.
    pub id: String,
    pub matching: String,
    pub rejecting: String,
    /// How many streams passed its patterns when it set them.
    pub streams: u64,
    /// How far it has read.
    pub position: Option<Seq>,
    pub last_sent: Option<Mark>,
    pub sent: Meter,
    pub received: Meter,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    pub packets: u64,
    /// Of payloads.
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Meter {
    pub total: Traffic,
    pub packet_rate: f64,
    pub byte_rate: f64,
    sample: (Time, Traffic),
}

impl Connections {
    /// It is listed for as long as it is kept.
    pub(super) fn enter(&self, address: SocketAddr) -> Arc<Mutex<Connection>> {
        let (since, total) = (Time::now(), Traffic::default());
        let meter = Meter { total, packet_rate: 0.0, byte_rate: 0.0, sample: (since, total) };
        self.0.enter(Mutex::new(Connection {
            address,
            since,
            id: String::new(),
            matching: String::new(),
            rejecting: String::new(),
            streams: 0,
            position: None,
            last_sent: None,
            sent: meter,
            received: meter,
        }))
    }

    /// With their rates brought up to date.
    pub(super) fn list(&self) -> Vec<Connection> {
        let now = Time::now();
        let read = |connection: Arc<Mutex<Connection>>| {
            let mut connection = lock(&connection);
            connection.sent.update(now);
            connection.received.update(now);
            connection.clone()
        };
        self.0.all().into_iter().map(read).collect()
    }
}

impl Meter {
    pub fn count(&mut self, traffic: Traffic) {
        self.total.packets += traffic.packets;
        self.total.bytes += traffic.bytes;
    }

    fn update(&mut self, now: Time) {
        let (then, before) = self.sample;
        if now - then >= RATE_PERIOD {
            let seconds = (now - then).as_secs_f64();
            self.packet_rate = (self.total.packets - before.packets) as f64 / seconds;
            self.byte_rate = (self.total.bytes - before.bytes) as f64 / seconds;
            self.sample = (now, self.total);
        }
    }
}
