//! Who gets in, and what they may do.

mod joins;
mod matrix;
mod network;
mod options;
mod rights;
mod tls;
mod users;
