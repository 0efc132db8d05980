//! Whom a route trusts, and where it may send a secret in clear.

use std::fmt;
use std::net::IpAddr;
use std::path::Path;

use rustls::pki_types::CertificateDer;

use crate::client::text_file::read_certificates;
use crate::error::Result;

/// The authorities that a destination's certificate must come from. By default, the system's.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Trust(pub(super) Option<Vec<CertificateDer<'static>>>);

impl Trust {
    /// Only the certificates in this PEM file.
    pub fn read(file: impl AsRef<Path>) -> Result<Self> {
        read_certificates(file.as_ref()).map(Some).map(Self)
    }
}

impl fmt::Debug for Trust {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "Trust(..)" } else { "Trust(system)" })
    }
}

/// No other name counts, since what it stands for can change.
pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|it: IpAddr| it.is_loopback())
}
