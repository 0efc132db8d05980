//! Reads the values of settings as people write them.

use std::net::{SocketAddr, ToSocketAddrs};

use bytesize::ByteSize;

use crate::error::{Result, error};
use crate::ring::check_size;
pub use crate::text::duration;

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

/// Reads a size, such as `256MiB` or `2 GB`.
pub fn byte_size(text: &str) -> Result<u64> {
    text.trim().parse().map(|ByteSize(bytes)| bytes).map_err(|_| {
        error!(InvalidInput, "invalid size {text:?}: expected one such as 64KiB, 256MiB or 2GB")
    })
}

/// Reads the size of a ring.
pub fn ring_size(text: &str) -> Result<u64> {
    check_size(byte_size(text)?)
}
