//! The client library, against a real server.

// One list of files, compiled twice. A site takes its transport from its test's module path.
#[path = "any_transport.rs"]
mod local;
#[path = "any_transport.rs"]
mod over_tcp;

// These are about mappings and files.
mod bookmark_file;
mod embedded;
mod format;
mod mapped;
mod ring_file;
