//! Reads the values of settings as people write them.

use std::net::{SocketAddr, ToSocketAddrs};

use crate::error::{Result, error};

/// Reads an address to listen on, such as `127.0.0.1:7400`, `[::]:7400` or `localhost:7400`.
///
/// A name stands for one address: its first of IPv4, or else its first.
pub fn listen_address(text: &str) -> Result<SocketAddr> {
    let found = text.trim().to_socket_addrs().map_err(|cause| cause.to_string());
    found
        .and_then(|all| all.min_by_key(SocketAddr::is_ipv6).ok_or("it has no address".to_owned()))
        .map_err(|cause| {
            error!(
                InvalidInput,
                "invalid address {text:?} ({cause}): expected one such as localhost:7400, 0.0.0.0:7400 or [::]:7400"
            )
        })
}
