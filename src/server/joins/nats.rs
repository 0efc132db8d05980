//! A JetStream subject as the source or the destination of a join.

use std::path::Path;
use std::sync::Arc;

use super::ends::{Sink, Source};
use crate::error::{Result, error};
use crate::message::{Selection, Seq, Start};
use crate::wire::Credentials;

#[derive(Clone, Debug)]
pub enum Subject {}

impl Subject {
    pub fn new(_: &Arc<Path>, _: &[String], _: bool, _: &str, _: &Credentials) -> Result<Self> {
        Err(error!(Unsupported, "this version cannot join with NATS"))
    }

    pub fn open_source(&self, _: &Selection, _: Start) -> Result<Box<dyn Source>> {
        match *self {}
    }

    pub fn open_sink(&self, _: u64) -> Result<Box<dyn Sink>> {
        match *self {}
    }

    pub fn lag(&self, _: Seq) -> Result<u64> {
        match *self {}
    }

    pub fn forget(&self, _: u64) {}
}
