//! Who gets in, and what they may do.

mod joins;
mod network;
mod options;
mod rights;
mod subscriber_rights;
mod tls;
mod users;
