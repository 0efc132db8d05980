//! A client written from docs/protocol.md alone, with none of the library.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::harness::{PATIENCE, Site, assert_says};

pub const REQUEST: u8 = 1;
pub const REPLY: u8 = 2;
pub const REFUSAL: u8 = 3;
pub const APPEND: u8 = 4;
pub const CONFIRM: u8 = 5;
pub const SYNC: u8 = 6;
pub const POLL: u8 = 7;
pub const PROGRESS: u8 = 8;
pub const FRAME: u8 = 9;
pub const GAP: u8 = 10;

pub fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub fn packet(tag: u8, content: &[u8]) -> Vec<u8> {
    [&(content.len() as u32).to_le_bytes()[..], &[tag], content].concat()
}

/// A record that names its type.
pub fn record(type_name: &str, payload: &[u8]) -> Vec<u8> {
    let head = (payload.len() as u32 | 1 << 31).to_le_bytes();
    [&head[..], &[type_name.len() as u8], type_name.as_bytes(), payload].concat()
}

pub fn body(count: u64, records: &[u8]) -> Vec<u8> {
    let sizes = words(&[records.len() as u64 | count << 32, crc32fast::hash(records).into()]);
    [&sizes, records].concat()
}

pub fn append(number: u64, count: u64, records: &[u8]) -> Vec<u8> {
    packet(APPEND, &[words(&[number]), body(count, records)].concat())
}

pub struct Hand(pub TcpStream);

impl Hand {
    /// Makes a request, and returns its first reply.
    pub fn ask(site: &Site, request: Value) -> (Self, Value) {
        let mut hand = Self(TcpStream::connect(site.tcp_address()).unwrap());
        hand.0.set_read_timeout(Some(PATIENCE)).unwrap();
        let opening = packet(REQUEST, json!({ "request": request }).to_string().as_bytes());
        hand.send(&[b"ringbus\x01", &opening[..]].concat());
        let reply = serde_json::from_slice(&hand.expect(REPLY)).unwrap();
        (hand, reply)
    }

    pub fn publisher(site: &Site, producer: u64) -> (Self, Value) {
        Self::ask(site, json!({"do": "publish", "channel": "main", "producer": producer}))
    }

    pub fn reader(site: &Site, start: Value) -> (Self, Value) {
        let request = json!({
            "do": "read", "channel": "main", "selection": {}, "start": start, "heartbeat_ms": 600_000
        });
        Self::ask(site, request)
    }

    pub fn send(&mut self, bytes: &[u8]) {
        self.0.write_all(bytes).unwrap();
    }

    pub fn receive(&mut self) -> (u8, Vec<u8>) {
        let mut head = [0; 5];
        self.0.read_exact(&mut head).unwrap();
        let [length @ .., tag] = head;
        let mut content = vec![0; u32::from_le_bytes(length) as usize];
        self.0.read_exact(&mut content).unwrap();
        (tag, content)
    }

    /// The next packet's content. Heartbeats are passed over, unless one is what is expected.
    #[track_caller]
    pub fn expect(&mut self, wanted: u8) -> Vec<u8> {
        loop {
            let (tag, content) = self.receive();
            if tag == wanted {
                return content;
            }
            assert_eq!(tag, PROGRESS, "{}", String::from_utf8_lossy(&content));
        }
    }

    #[track_caller]
    pub fn expect_words(&mut self, tag: u8) -> [u64; 3] {
        let content = self.expect(tag);
        let words = content.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        Vec::from_iter(words).try_into().unwrap()
    }

    #[track_caller]
    pub fn expect_refusal(mut self, kind: &str, cause: &str) {
        let refusal: Value = serde_json::from_slice(&self.expect(REFUSAL)).unwrap();
        assert_eq!(refusal["kind"], kind, "{refusal}");
        assert_says(refusal["message"].as_str().unwrap(), &[cause]);
        self.expect_end();
    }

    #[track_caller]
    pub fn expect_end(mut self) {
        assert_eq!(self.0.read(&mut [0]).unwrap(), 0);
    }
}
