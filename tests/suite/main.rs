//! Tests of the whole product, with the real program, each in a directory of its own.

mod channels;
mod cli;
mod faults;
mod filters;
mod harness;
mod library;
mod nats;
mod over_tcp;
