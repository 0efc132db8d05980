//! The HTTP listener, as curl, Prometheus and a browser use it.

mod access;
mod browsers;
mod limits;
mod listings;
mod metrics;
mod publish;
mod tail;
mod web;
