//! Tests of the whole product, with the real program, each in a directory of its own.

mod asynchronous;
mod channels;
mod cli;
mod datalink;
mod faults;
mod filters;
mod harness;
mod http;
mod library;
mod limits;
mod manual;
mod nats;
mod over_tcp;
mod page;
mod storage;
