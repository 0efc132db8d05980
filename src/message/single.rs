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
    /// The length of the last payload, if the next message may share what precedes it.
    length: Option<usize>,
    /// The checksum of what they share, from the second message of a run on.
    prefix: Option<crc32fast::Hasher>,
}

impl Single {
    #[inline(always)]
    pub fn encode(&mut self, type_name: &str, payload: &[u8]) -> Result<Body<'_>> {
        if self.length != Some(payload.len()) || !self.batch.replace_payload(type_name, payload) {
            self.emptied().push_any(type_name, payload, &[])?;
            self.length = Some(payload.len());
            return Ok(self.batch.body());
        }
        let bytes = self.batch.records();
        let mut crc = self
            .prefix
            .get_or_insert_with(|| hasher_after(&bytes[..bytes.len() - payload.len()]))
            .clone();
        crc.update(payload);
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

    #[inline(always)]
    fn emptied(&mut self) -> &mut Batch {
        (self.length, self.prefix) = (None, None);
        self.batch.clear();
        &mut self.batch
    }
}

#[cold]
fn hasher_after(bytes: &[u8]) -> crc32fast::Hasher {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(bytes);
    hasher
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_encoded_alike_wherever_it_stands_in_a_run() {
        let (mut single, mut random) = (Single::default(), fastrand::Rng::with_seed(1));
        for _ in 0..2000 {
            let type_name = random.choice(["a", "a", "a", "a", "b", ""]).unwrap();
            let payload = vec![random.u8(..); random.choice([20, 20, 20, 21, 0]).unwrap()];
            let mut batch = Batch::new();
            let expected = batch.push(type_name, &payload).ok().map(|()| batch.body());
            let [got, expected] = [single.encode(type_name, &payload).ok(), expected]
                .map(|body| body.map(|body| (body.bytes, body.shape, body.crc)));
            assert_eq!(got, expected);
        }
    }
}
