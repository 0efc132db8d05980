//! Who takes part: two realms, their channels, and the parties on each.

use serde::{Deserialize, Serialize};

use crate::checker::Rules;
use crate::record::Kinds;

pub const REALMS: [&str; 2] = ["north", "south"];

/// The sizes that rings move between.
pub const SIZES: [u64; 4] = [96 << 10, 128 << 10, 160 << 10, 256 << 10];

/// The one subscriber of each channel that has workers.
pub const SUBSCRIBER: &str = "crew";

pub struct Channel {
    pub realm: usize,
    pub name: &'static str,
    pub rules: Rules,
}

const PLAIN: Rules =
    Rules { smallest_bytes: SIZES[0], waits: false, subscriber: None, source: None };

/// Each realm's `main` has the realm's own number. All selections have kind 0.
pub const CHANNELS: [Channel; 6] = [
    Channel { realm: 0, name: "main", rules: Rules { subscriber: Some(Kinds(0b0101)), ..PLAIN } },
    Channel { realm: 1, name: "main", rules: PLAIN },
    Channel {
        realm: 1,
        name: "pushed",
        rules: Rules { source: Some((0, Kinds(0b1011))), ..PLAIN },
    },
    Channel { realm: 0, name: "pulled", rules: Rules { source: Some((1, Kinds::ALL)), ..PLAIN } },
    Channel {
        realm: 1,
        name: "queue",
        rules: Rules { waits: true, subscriber: Some(Kinds::ALL), ..PLAIN },
    },
    Channel { realm: 0, name: "scarred", rules: PLAIN },
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Way {
    Direct,
    Tcp,
    DataLink,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Role {
    /// Sends inline, in batches and synced, at random.
    Publisher,
    Background,
    /// Sends inline and is never hurt, so its progress shows that nothing holds the ring up.
    Steady,
    /// Damages frames. As its ring's only writer, it knows exactly which.
    Vandal,
    Reader(Kinds),
    Worker,
}

impl Role {
    pub fn sends(self) -> bool {
        !matches!(self, Self::Reader(_) | Self::Worker)
    }
}

/// The channel, role and way of each party.
pub const PARTIES: [(usize, Role, Way); 27] = [
    (0, Role::Steady, Way::Direct),
    (0, Role::Publisher, Way::Direct),
    (0, Role::Publisher, Way::Direct),
    (0, Role::Publisher, Way::Tcp),
    (0, Role::Publisher, Way::DataLink),
    (0, Role::Background, Way::Tcp),
    (0, Role::Reader(Kinds::ALL), Way::Direct),
    (0, Role::Reader(Kinds(0b0011)), Way::Tcp),
    (0, Role::Worker, Way::Direct),
    (0, Role::Worker, Way::Tcp),
    (1, Role::Steady, Way::Direct),
    (1, Role::Publisher, Way::Direct),
    (1, Role::Publisher, Way::Tcp),
    (1, Role::Background, Way::Direct),
    (1, Role::Reader(Kinds(0b1001)), Way::Direct),
    (1, Role::Reader(Kinds::ALL), Way::Tcp),
    (1, Role::Reader(Kinds::ALL), Way::DataLink),
    (2, Role::Reader(Kinds::ALL), Way::Direct),
    (3, Role::Reader(Kinds::ALL), Way::Direct),
    (3, Role::Reader(Kinds(0b0001)), Way::Tcp),
    (4, Role::Publisher, Way::Direct),
    (4, Role::Publisher, Way::Tcp),
    (4, Role::Worker, Way::Direct),
    (4, Role::Worker, Way::Tcp),
    (5, Role::Vandal, Way::Direct),
    (5, Role::Reader(Kinds::ALL), Way::Direct),
    (5, Role::Reader(Kinds(0b0111)), Way::Tcp),
];

pub fn channel_name(channel: usize) -> String {
    format!("{}/{}", REALMS[CHANNELS[channel].realm], CHANNELS[channel].name)
}
