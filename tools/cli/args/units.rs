//! Reads sizes and durations.

use std::time::Duration;

use bytesize::ByteSize;
use jiff::SignedDuration;

pub fn ring_size(text: &str) -> Result<u64, String> {
    let size: ByteSize = text.parse().or(Err("expected a size such as 64KiB, 256MiB or 2GB"))?;
    ringbus::check_size(size.0).map_err(|error| error.to_string())
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let signed = text.trim().to_ascii_lowercase().parse::<SignedDuration>();
    signed.and_then(Duration::try_from).or(Err("expected a duration such as 250ms, 5s or 1m"))
}
