//! The contestants, and the settings in which their configurations differ.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Role;

/// One contestant in one configuration.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Setup {
    Aeron(AeronSetup),
    /// NATS's own client, writing to JetStream on disk.
    AsyncNats {
        /// Whether each message has an id, by which JetStream drops a repeat.
        has_ids: bool,
    },
    Iceoryx2,
    JetStream(BrokerSetup),
    Redis(BrokerSetup),
    Ringbus(RingbusSetup),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct AeronSetup {
    pub publication: Publication,
    pub term_mib: usize,
    /// With two cores, the media driver has to share one with this side.
    pub driver_beside: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Publication {
    /// Open to several publishers, as a ringbus channel is. Sends with `offer`.
    Shared,
    /// For one publisher only. Sends with `try_claim`.
    Exclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BrokerSetup {
    /// On disk, Redis keeps an append-only file that it syncs once a second.
    pub storage: Storage,
    pub sending: Sending,
    /// How many messages a worker takes at a time, where there is one.
    pub take_batch: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RingbusSetup {
    pub ring_mib: usize,
    pub storage: Storage,
    pub sending: Sending,
    /// How many message types the publisher goes through in rotation.
    pub type_count: usize,
    /// How many messages a worker takes at a time, where there is one.
    pub take_batch: Option<usize>,
    pub burden: Option<Burden>,
    pub join: Option<JoinTo>,
    /// Whether the forward lane's clients speak DataLink.
    pub is_datalink: bool,
    /// How many messages that the reader does not select go before each that it does.
    pub decoys: usize,
}

/// Where a join takes all that is published, over loopback. A message counts only once it is there.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum JoinTo {
    /// A second realm like the first, which the reader reads.
    Realm,
    /// A stream on disk.
    JetStream,
}

/// What a ringbus server carries beside the work that is measured.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Burden {
    /// This many messages that are not due for an hour.
    Delayed(usize),
    /// This many subscribers, with no workers.
    Subscribers(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Storage {
    Memory,
    Disk,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Sending {
    /// Every send is visible on return.
    Single,
    Batched,
    /// Sends return at once, and their confirmations are collected later.
    Pipelined,
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Aeron(aeron) => {
                let publication = match aeron.publication {
                    Publication::Shared => "shared",
                    Publication::Exclusive => "exclusive",
                };
                write!(f, "Aeron {} MiB {publication}", aeron.term_mib)?;
                if aeron.driver_beside == Role::Publisher {
                    write!(f, ", driver by publisher")?;
                }
                Ok(())
            }
            Self::AsyncNats { has_ids } => {
                write!(f, "async-nats on disk{}", if *has_ids { ", with ids" } else { "" })
            }
            Self::Iceoryx2 => write!(f, "iceoryx2"),
            Self::JetStream(broker) => {
                write!(f, "JetStream{}", manner(broker.storage, broker.sending, broker.take_batch))
            }
            Self::Redis(broker) => {
                write!(f, "Redis{}", manner(broker.storage, broker.sending, broker.take_batch))
            }
            Self::Ringbus(ringbus) => {
                write!(
                    f,
                    "ringbus {} MiB{}",
                    ringbus.ring_mib,
                    manner(ringbus.storage, ringbus.sending, ringbus.take_batch)
                )?;
                if ringbus.type_count > 1 {
                    write!(f, ", {} types", ringbus.type_count)?;
                }
                if ringbus.is_datalink {
                    write!(f, ", DataLink")?;
                }
                match ringbus.join {
                    Some(JoinTo::Realm) => write!(f, ", joined")?,
                    Some(JoinTo::JetStream) => write!(f, ", joined to JetStream")?,
                    None => {}
                }
                match ringbus.burden {
                    Some(Burden::Delayed(count)) => write!(f, ", {count} delayed"),
                    Some(Burden::Subscribers(count)) => write!(f, ", {count} subscribers"),
                    None => Ok(()),
                }
            }
        }
    }
}

fn manner(storage: Storage, sending: Sending, take_batch: Option<usize>) -> String {
    let storage = match storage {
        Storage::Memory => "",
        Storage::Disk => " on disk",
    };
    let sending = match sending {
        Sending::Single => "",
        Sending::Batched => " batched",
        Sending::Pipelined => " pipelined",
    };
    match take_batch {
        Some(batch) => format!("{storage}, takes of {batch}"),
        None => format!("{storage}{sending}"),
    }
}
