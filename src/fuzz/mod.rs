//! What the fuzzer runs: for each parser, inputs to start from, and a check that any input must pass.
//!
//! Only `tools/fuzz` and the tests compile this, so it is no part of the API. The checks that need
//! private items lie beside those, in `ring/fuzz` and `server/datalink/fuzz.rs`.

mod filter;
mod input;
pub(crate) mod messages;
#[cfg(test)]
mod tests;
mod text;
mod wire;

pub(crate) use input::Input;

/// One family of parsers.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// Makes inputs that reach deep into them.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Panics if they do, or if what they return is wrong.
    pub check: fn(&[u8]),
}

/// Ring files, through opening, seeking, reading, recovery and appending.
pub const RING: Target = crate::ring::fuzz::TARGET;
/// The packets of clients and of servers.
pub const WIRE: Target = wire::TARGET;
/// DataLink's commands, and the WebSocket frames around them.
pub const DATALINK: Target = crate::server::fuzz::DATALINK;
/// Filters, compiled and evaluated.
pub const FILTER: Target = filter::TARGET;
/// Bookmarks, starts, times, durations, ends of joins, properties and JSON lines.
pub const TEXT: Target = text::TARGET;
