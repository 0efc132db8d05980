//! Prints where a message that came through joins was first stored.

use super::put;
use crate::message::{Origin, RingId, Time};

/// Enough to tell rings apart by eye.
const BRIEF_RING_DIGITS: usize = 8;

/// The text of the last origin's ring and time, which the messages of one batch share.
#[derive(Debug, Default)]
pub struct Origins {
    last: Option<(RingId, Time)>,
    ring_text: Vec<u8>,
    time_text: Vec<u8>,
}

impl Origins {
    /// As in `<5f0c9a31#42> `.
    #[inline(never)]
    pub fn text(&mut self, out: &mut Vec<u8>, origin: Origin) {
        self.renew(origin);
        out.push(b'<');
        out.extend(self.ring_text.iter().take(BRIEF_RING_DIGITS));
        out.push(b'#');
        out.extend_from_slice(itoa::Buffer::new().format(origin.seq.get()).as_bytes());
        out.extend_from_slice(b"> ");
    }

    /// As in `"origin":{"ring":"5f0c9a31d2e47b68","seq":42,"time":"…"},`.
    #[inline(never)]
    pub fn json(&mut self, out: &mut Vec<u8>, origin: Origin) {
        self.renew(origin);
        out.extend_from_slice(br#""origin":{"ring":""#);
        out.extend_from_slice(&self.ring_text);
        out.extend_from_slice(br#"","seq":"#);
        out.extend_from_slice(itoa::Buffer::new().format(origin.seq.get()).as_bytes());
        out.extend_from_slice(br#","time":""#);
        out.extend_from_slice(&self.time_text);
        out.extend_from_slice(br#""},"#);
    }

    fn renew(&mut self, Origin { ring, time, .. }: Origin) {
        if self.last.replace((ring, time)) != Some((ring, time)) {
            self.ring_text.clear();
            put(&mut self.ring_text, format_args!("{ring}"));
            self.time_text.clear();
            put(&mut self.time_text, format_args!("{time}"));
        }
    }
}
