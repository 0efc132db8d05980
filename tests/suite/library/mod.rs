//! The client library, against a real server.

// These hold for any transport, and get their channel only from `Site::channel`.
mod bookmarks;
mod limits;
mod properties;
mod publishing;
mod reading;
mod reports;
mod starts;

// These are about mappings and files.
mod bookmark_file;
mod embedded;
mod format;
mod mapped;
mod ring_file;
