//! A DataLink client that sends whatever a test tells it to.

use std::io::{BufReader, Read, Write};
use std::net::TcpStream;

use crate::harness::{PATIENCE, Site, assert_says};

pub struct Client(BufReader<TcpStream>);

#[derive(Debug, PartialEq)]
pub struct Frame {
    pub header: String,
    pub payload: Vec<u8>,
}

impl Frame {
    pub fn read(from: &mut impl Read) -> Self {
        let mut take = |bytes: usize| {
            let mut buffer = vec![0; bytes];
            from.read_exact(&mut buffer).map(|()| buffer).expect("a whole frame")
        };
        let head = take(3);
        assert_eq!(&head[..2], b"DL");
        let header = String::from_utf8(take(head[2].into())).unwrap();
        let size = match header.split(' ').next().unwrap() {
            "ID" | "ENDSTREAM" => 0,
            _ => header.rsplit(' ').next().unwrap().parse().unwrap(),
        };
        Self { payload: take(size), header }
    }

    pub fn field(&self, index: usize) -> &str {
        self.header.split(' ').nth(index).unwrap()
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.payload).unwrap()
    }

    /// The value of an `OK`.
    #[track_caller]
    pub fn ok(&self) -> u64 {
        assert_eq!((self.field(0), self.text()), ("OK", ""), "{}", self.header);
        self.field(1).parse().unwrap()
    }

    #[track_caller]
    pub fn refused(&self, reason: &str) {
        assert!(self.header.starts_with("ERROR 0 "), "{}", self.header);
        assert!(self.payload.len() < 255 && self.payload.is_ascii());
        assert_says(self.text(), &[reason]);
    }

    /// The id of a `PACKET`.
    #[track_caller]
    pub fn id(&self) -> u64 {
        assert_eq!(self.field(0), "PACKET", "{}", self.text());
        self.field(2).parse().unwrap()
    }
}

pub fn frame(header: &str, payload: &[u8]) -> Vec<u8> {
    [b"DL", &[header.len() as u8][..], header.as_bytes(), payload].concat()
}

pub fn write_frame(stream: &str, flags: &str, payload: &[u8]) -> Vec<u8> {
    frame(&format!("WRITE {stream} 10 20 {flags} {}", payload.len()), payload)
}

impl Client {
    pub fn connect(site: &Site) -> Self {
        let socket = TcpStream::connect(super::address(site)).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_nodelay(true).unwrap();
        Self(BufReader::new(socket))
    }

    pub fn socket(&self) -> &TcpStream {
        self.0.get_ref()
    }

    pub fn send(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.get_mut().write_all(bytes).unwrap();
        self
    }

    pub fn receive(&mut self) -> Frame {
        Frame::read(&mut self.0)
    }

    pub fn ask(&mut self, header: &str) -> Frame {
        self.send(&frame(header, b"")).receive()
    }

    /// Sends a command with a size and this payload.
    pub fn ask_with(&mut self, command: &str, payload: &str) -> Frame {
        self.send(&frame(&format!("{command} {}", payload.len()), payload.as_bytes())).receive()
    }

    /// Writes a packet for each stream, and returns the last one's id.
    #[track_caller]
    pub fn write(&mut self, streams: &[&str]) -> u64 {
        let write = |stream: &&str| self.send(&write_frame(stream, "A", b"data")).receive().ok();
        streams.iter().map(write).max().unwrap()
    }

    pub fn stream(&mut self) -> &mut Self {
        self.send(&frame("STREAM", b""))
    }

    /// Streams from a place where nothing waits, and returns once the server has begun to.
    #[track_caller]
    pub fn stream_live(&mut self) -> &mut Self {
        assert_eq!(self.stream().ask("ID").field(0), "ID");
        self
    }

    /// The ids of the next packets.
    #[track_caller]
    pub fn ids<const COUNT: usize>(&mut self) -> [u64; COUNT] {
        std::array::from_fn(|_| self.receive().id())
    }

    #[track_caller]
    pub fn assert_closed(&mut self) {
        assert_eq!(self.0.read(&mut [0]).unwrap(), 0);
    }

    #[track_caller]
    pub fn assert_closed_for(&mut self, reason: &str) {
        self.receive().refused(reason);
        self.assert_closed();
    }
}
