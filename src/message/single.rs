//! Encodes one message after another, each as a frame's whole body.
//!
//! A run of messages with one type and length shares all that comes before the payload. So that is
//! written and checksummed once, and each payload is checksummed where the caller has it, which
//! spares the processor a wait for the copy.

use super::{Batch, Body, Metadata, Shape};
use crate::error::Result;

#[derive(Debug, Default)]
pub(crate) struct Single {
    batch: Batch,
    /// The length of the last payload and the checksum of what precedes it, unless that had metadata.
    last: Option<(usize, crc32fast::Hasher)>,
}

impl Single {
    #[inline(always)]
    pub fn encode(&mut self, type_name: &str, payload: &[u8]) -> Result<Body<'_>> {
        let mut crc = match &self.last {
            Some((length, prefix))
                if *length == payload.len() && self.batch.replace_payload(type_name, payload) =>
            {
                prefix.clone()
            }
            _ => self.begin_run(type_name, payload)?,
        };
        crc.update(payload);
        let bytes = self.batch.records();
        Ok(Body { bytes, shape: Shape::new(bytes.len() as u32, 1, 0), crc: crc.finalize() })
    }

    pub fn encode_with(
        &mut self,
        type_name: &str,
        payload: &[u8],
        metadata: &Metadata,
    ) -> Result<Body<'_>> {
        self.emptied().push_with(type_name, payload, metadata)?;
        Ok(self.batch.body())
    }

    #[inline]
    pub fn encode_in_place(
        &mut self,
        type_name: &str,
        length: usize,
        build: impl FnOnce(&mut [u8]),
    ) -> Result<Body<'_>> {
        self.emptied().push_in_place(type_name, length, build)?;
        Ok(self.batch.body())
    }

    fn begin_run(&mut self, type_name: &str, payload: &[u8]) -> Result<crc32fast::Hasher> {
        self.emptied().push_any(type_name, payload, &[])?;
        let mut prefix = crc32fast::Hasher::new();
        prefix.update(&self.batch.records()[..self.batch.bytes() - payload.len()]);
        self.last = Some((payload.len(), prefix.clone()));
        Ok(prefix)
    }

    fn emptied(&mut self) -> &mut Batch {
        self.last = None;
        self.batch.clear();
        &mut self.batch
    }
}
