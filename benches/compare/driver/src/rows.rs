//! The table: for each row, the work, the figure taken from it, and the configurations that each
//! side may choose its best from.

use std::time::Duration;

use workloads::Publication::{Exclusive, Shared};
use workloads::Sending::{Batched, Pipelined, Single};
use workloads::{
    AeronSetup, BrokerSetup, Burden, JoinTo, Link, Pattern, Publication, RingbusSetup, Role,
    Sending, Setup, Storage, Waiting, Workload,
};

use crate::score::{Metric, SCANNED_PER_MESSAGE};

pub struct Row {
    pub name: &'static str,
    pub workload: Workload,
    pub metric: Metric,
    pub ringbus: &'static [Setup],
    /// Empty where ringbus is only reported.
    pub peers: &'static [Setup],
    pub target: Option<Target>,
}

/// What ringbus is meant to reach.
#[derive(Clone, Copy)]
pub enum Target {
    /// At least this many times better than the peer.
    Ratio(f64),
    /// A figure below this, in the metric's unit.
    Under(f64),
    /// A figure above this.
    Over(f64),
}

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    versus("stream-32",          stream(32),   Metric::Rate, BATCHED, AERON,        2.0),
    versus("stream-512",         stream(512),  Metric::Rate, BATCHED, AERON,        1.0),
    versus("stream-4096",        stream(4096), Metric::Rate, BATCHED, AERON,        1.0),
    versus("single-32-aeron",    stream(32),   Metric::Rate, SINGLE,  AERON_SHARED, 0.3),
    versus("single-32-iceoryx2", stream(32),   Metric::Rate, SINGLE,  ICEORYX2,     6.0),
    versus("spin-aeron",         SPIN,         Metric::P50,  SINGLE,  AERON,        0.6),
    versus("spin-iceoryx2",      SPIN,         Metric::P50,  SINGLE,  ICEORYX2,     2.5),
    versus("wake",               WAKE,         Metric::P50,  SMALL,   ICEORYX2,     1.0),

    versus("background-32", stream(32), Metric::Rate, BACKGROUND, BATCHED, 1.0),

    versus("tcp-write",    TCP_WRITE,    Metric::Rate, PIPELINED,      BROKERS_PIPELINED, 6.0),
    versus("tcp-live",     TCP_LIVE,     Metric::Rate, PIPELINED,      BROKERS_PIPELINED, 6.0),
    versus("tcp-catch-up", TCP_CATCH_UP, Metric::Rate, PIPELINED,      BROKERS_PIPELINED, 2.0),
    versus("tcp-single",   TCP_WRITE,    Metric::Rate, DEFAULT_SINGLE, BROKERS_SINGLE,    1.0),
    versus("tcp-latency",  TCP_SPARSE,   Metric::P50,  REMOTE_SINGLE,  BROKERS_SINGLE,    1.0),

    versus("acked", ACKED, Metric::Rate, WORKERS, BROKER_WORKERS, 3.0),

    versus("join",      TCP_LIVE,  Metric::Rate, JOINED,         PIPELINED,  0.5),
    versus("join-nats", TCP_WRITE, Metric::Rate, JOINED_TO_NATS, ASYNC_NATS, 0.8),
    Row { peers: ASYNC_NATS_BARE, ..alone("join-nats-bare", TCP_WRITE, Metric::Rate, JOINED_TO_NATS) },

    // ringserver is in no registry. The targets are twice its figures on a machine of this kind.
    over("datalink-write",    TCP_WRITE,    Metric::Rate,    DATALINK,       2.0e6),
    over("datalink-live",     TCP_LIVE,     Metric::Rate,    DATALINK,       390e3),
    over("datalink-catch-up", TCP_CATCH_UP, Metric::Rate,    DATALINK,       556e3),
    over("datalink-scan",     TCP_SCAN,     Metric::Scanned, DATALINK_SCAN,  13.2e6),
    under("datalink-latency", TCP_SPARSE,   Metric::P50,     DATALINK_SINGLE, 1e6),

    versus("delayed-write",     TCP_WRITE, Metric::Rate, DELAYED,     UNBURDENED, 0.8),
    versus("subscribers-write", TCP_WRITE, Metric::Rate, SUBSCRIBERS, UNBURDENED, 0.8),
    under("delayed-cpu",        AT_REST, Metric::ServerCpu,    DELAYED,      1.0),
    under("delayed-memory",     AT_REST, Metric::ServerMemory, DELAYED,     64.0),
    under("subscribers-cpu",    AT_REST, Metric::ServerCpu,    SUBSCRIBERS,  1.0),
    under("subscribers-memory", AT_REST, Metric::ServerMemory, SUBSCRIBERS, 64.0),

    under("idle-readers-cpu",    IDLE, Metric::ServerCpu,    SMALL,  1.0),
    under("idle-readers-memory", IDLE, Metric::ServerMemory, SMALL, 30.0),

    alone("types-1000",        stream(32),               Metric::Rate, MANY_TYPES),
    alone("default-stream-32", many_flushes(stream(32)), Metric::Rate, DEFAULT_BATCHED),
    alone("default-p50",       many_flushes(STEADY),     Metric::P50,  DEFAULT_SINGLE),
    alone("default-p99.9",     many_flushes(STEADY),     Metric::P999, DEFAULT_SINGLE),
];

const SPIN: Workload = brief(Pattern::PingPong, 32, Waiting::Spin);
/// Slow enough for the reader to fall asleep between messages.
const WAKE: Workload = paced(Duration::from_micros(200));
const STEADY: Workload = paced(Duration::from_micros(50));

const TCP_WRITE: Workload = one_flush(tcp(Pattern::Write));
const TCP_LIVE: Workload = one_flush(tcp(Pattern::Stream));
const TCP_CATCH_UP: Workload = tcp(Pattern::CatchUp { messages: 200_000 });
const TCP_SCAN: Workload = tcp(Pattern::CatchUp { messages: 3500 });
const TCP_SPARSE: Workload = tcp(Pattern::Paced { interval: Duration::from_millis(10) });
/// Measured over one period of the server's heartbeats.
const IDLE: Workload =
    Workload { measured: Duration::from_secs(5), ..tcp(Pattern::Idle { readers: 1000 }) };
const ACKED: Workload = tcp(Pattern::Acked { messages: 100_000 });
/// The subscribers' engine looks round once a second.
const AT_REST: Workload =
    Workload { measured: Duration::from_secs(1), ..tcp(Pattern::Idle { readers: 0 }) };

const BACKGROUND: &[Setup] = &ring_sizes(Pipelined, 1);
const BATCHED: &[Setup] = &ring_sizes(Batched, 1);
const SINGLE: &[Setup] = &ring_sizes(Single, 1);
const MANY_TYPES: &[Setup] = &ring_sizes(Batched, 1000);
const SMALL: &[Setup] = &[ringbus(4, Storage::Memory, Single, 1)];
const DEFAULT_BATCHED: &[Setup] = &[ringbus(256, Storage::Disk, Batched, 1)];
/// The default ring, and the same in memory, where the brokers may be too.
const PIPELINED: &[Setup] =
    &[ringbus(256, Storage::Disk, Pipelined, 1), ringbus(256, Storage::Memory, Pipelined, 1)];
const DEFAULT_SINGLE: &[Setup] = &[ringbus(256, Storage::Disk, Single, 1)];
const REMOTE_SINGLE: &[Setup] =
    &[ringbus(256, Storage::Disk, Single, 1), ringbus(256, Storage::Memory, Single, 1)];
const JOINED: &[Setup] = &[
    joined(JoinTo::Realm, Storage::Disk, Pipelined),
    joined(JoinTo::Realm, Storage::Memory, Pipelined),
];
const JOINED_TO_NATS: &[Setup] = &[joined(JoinTo::JetStream, Storage::Memory, Batched)];
/// As a join does, it gives each message an id, so that it could send again without a duplicate.
const ASYNC_NATS: &[Setup] = &[Setup::AsyncNats { has_ids: true }];
const ASYNC_NATS_BARE: &[Setup] = &[Setup::AsyncNats { has_ids: false }];
/// ringbus syncs every take and acknowledgement, and a take holds about 2 MiB at most.
const WORKERS: &[Setup] = &[worker(4000)];
/// These sync in the background. Redis is about as fast with any batch from 250 to 4,000.
const BROKER_WORKERS: &[Setup] = &[
    Setup::Redis(broker_worker(1000)),
    Setup::JetStream(broker_worker(4000)),
    Setup::JetStream(broker_worker(16_000)),
];
const DATALINK: &[Setup] = &[datalink(Pipelined, 0)];
const DATALINK_SINGLE: &[Setup] = &[datalink(Single, 0)];
const DATALINK_SCAN: &[Setup] = &[datalink(Pipelined, SCANNED_PER_MESSAGE - 1)];
const UNBURDENED: &[Setup] = &[burdened(None)];
const DELAYED: &[Setup] = &[burdened(Some(Burden::Delayed(1_000_000)))];
const SUBSCRIBERS: &[Setup] = &[burdened(Some(Burden::Subscribers(1000)))];

const AERON: &[Setup] = &[
    aeron(Shared, 1, Role::Reader),
    aeron(Shared, 4, Role::Publisher),
    aeron(Shared, 4, Role::Reader),
    aeron(Shared, 64, Role::Reader),
    aeron(Exclusive, 1, Role::Reader),
    aeron(Exclusive, 4, Role::Publisher),
    aeron(Exclusive, 4, Role::Reader),
    aeron(Exclusive, 16, Role::Reader),
    aeron(Exclusive, 64, Role::Reader),
];
const AERON_SHARED: &[Setup] = AERON.split_at(4).0;
const ICEORYX2: &[Setup] = &[Setup::Iceoryx2];
const BROKERS_PIPELINED: &[Setup] = &brokers(Pipelined);
const BROKERS_SINGLE: &[Setup] = &brokers(Single);

const fn versus(
    name: &'static str,
    workload: Workload,
    metric: Metric,
    ringbus: &'static [Setup],
    peers: &'static [Setup],
    target: f64,
) -> Row {
    Row { peers, target: Some(Target::Ratio(target)), ..alone(name, workload, metric, ringbus) }
}

const fn under(
    name: &'static str,
    workload: Workload,
    metric: Metric,
    ringbus: &'static [Setup],
    limit: f64,
) -> Row {
    Row { target: Some(Target::Under(limit)), ..alone(name, workload, metric, ringbus) }
}

const fn over(
    name: &'static str,
    workload: Workload,
    metric: Metric,
    ringbus: &'static [Setup],
    least: f64,
) -> Row {
    Row { target: Some(Target::Over(least)), ..alone(name, workload, metric, ringbus) }
}

const fn alone(
    name: &'static str,
    workload: Workload,
    metric: Metric,
    ringbus: &'static [Setup],
) -> Row {
    Row { name, workload, metric, ringbus, peers: &[], target: None }
}

const fn brief(pattern: Pattern, payload_bytes: usize, waiting: Waiting) -> Workload {
    Workload {
        pattern,
        link: Link::SharedMemory,
        payload_bytes,
        waiting,
        warm_up: Duration::from_millis(200),
        measured: Duration::from_millis(300),
    }
}

const fn stream(payload_bytes: usize) -> Workload {
    brief(Pattern::Stream, payload_bytes, Waiting::Spin)
}

const fn paced(interval: Duration) -> Workload {
    brief(Pattern::Paced { interval }, 512, Waiting::Sleep)
}

const fn tcp(pattern: Pattern) -> Workload {
    Workload {
        link: Link::Tcp,
        measured: Duration::from_millis(400),
        ..brief(pattern, 512, Waiting::Sleep)
    }
}

/// The server flushes once a second.
const fn one_flush(workload: Workload) -> Workload {
    Workload { measured: Duration::from_millis(1200), ..workload }
}

const fn many_flushes(workload: Workload) -> Workload {
    Workload { measured: Duration::from_secs(6), ..workload }
}

const fn ring_sizes(sending: Sending, type_count: usize) -> [Setup; 4] {
    [
        ringbus(4, Storage::Memory, sending, type_count),
        ringbus(8, Storage::Memory, sending, type_count),
        ringbus(16, Storage::Memory, sending, type_count),
        ringbus(64, Storage::Memory, sending, type_count),
    ]
}

const fn ringbus(ring_mib: usize, storage: Storage, sending: Sending, type_count: usize) -> Setup {
    Setup::Ringbus(RingbusSetup { ring_mib, storage, sending, type_count, ..DEFAULT_REALM })
}

const DEFAULT_REALM: RingbusSetup = RingbusSetup {
    ring_mib: 256,
    storage: Storage::Disk,
    sending: Pipelined,
    type_count: 1,
    take_batch: None,
    burden: None,
    join: None,
    is_datalink: false,
    decoys: 0,
};

const fn datalink(sending: Sending, decoys: usize) -> Setup {
    Setup::Ringbus(RingbusSetup { sending, decoys, is_datalink: true, ..DEFAULT_REALM })
}

const fn joined(to: JoinTo, storage: Storage, sending: Sending) -> Setup {
    Setup::Ringbus(RingbusSetup { storage, sending, join: Some(to), ..DEFAULT_REALM })
}

const fn worker(batch: usize) -> Setup {
    Setup::Ringbus(RingbusSetup { take_batch: Some(batch), ..DEFAULT_REALM })
}

/// In memory, so that the ring is left out of the server's memory figure.
const fn burdened(burden: Option<Burden>) -> Setup {
    Setup::Ringbus(RingbusSetup { storage: Storage::Memory, burden, ..DEFAULT_REALM })
}

const fn broker_worker(batch: usize) -> BrokerSetup {
    BrokerSetup { storage: Storage::Disk, sending: Pipelined, take_batch: Some(batch) }
}

const fn brokers(sending: Sending) -> [Setup; 4] {
    let in_memory = BrokerSetup { storage: Storage::Memory, sending, take_batch: None };
    let on_disk = BrokerSetup { storage: Storage::Disk, sending, take_batch: None };
    [
        Setup::Redis(in_memory),
        Setup::Redis(on_disk),
        Setup::JetStream(in_memory),
        Setup::JetStream(on_disk),
    ]
}

const fn aeron(publication: Publication, term_mib: usize, driver_beside: Role) -> Setup {
    Setup::Aeron(AeronSetup { publication, term_mib, driver_beside })
}
