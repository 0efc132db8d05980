//! What decides whether a connection gets in: the access rules and TLS. A reload replaces it whole.

use std::net::SocketAddr;

use super::access::{Policy, is_loopback};
use super::config::Config;
use super::identity::Identity;
use crate::error::{Result, error};

#[derive(Debug, PartialEq)]
pub(super) struct Gate {
    pub policy: Policy,
    pub tls: Option<Identity>,
}

impl Gate {
    pub fn new(config: &Config) -> Result<Self> {
        let policy = Policy::new(&config.access)?;
        let gate = Self { policy, tls: config.tls.as_ref().map(Identity::load).transpose()? };
        gate.check_guards(config.ports().map(|(address, _)| address)).map(|()| gate)
    }

    /// Fails if it has no rules, and one of these addresses needs some.
    pub fn check_guards(&self, mut listeners: impl Iterator<Item = SocketAddr>) -> Result<()> {
        match listeners.find(|address| !is_loopback(address.ip())) {
            Some(open) if self.policy.is_empty() => Err(error!(
                InvalidInput,
                "will not listen on {open} without access rules, since that reaches beyond this machine; \
                 add rules to the configuration, or listen on 127.0.0.1"
            )),
            _ => Ok(()),
        }
    }

    pub fn check_certificate(&self) -> Result<()> {
        self.tls.as_ref().map_or(Ok(()), Identity::check_use)
    }

    /// A certificate that has expired must not keep local publishers from their rings.
    pub fn warn_of_certificate(&self) {
        if let Err(error) = self.check_certificate() {
            tracing::warn!("{error}");
        }
    }
}
