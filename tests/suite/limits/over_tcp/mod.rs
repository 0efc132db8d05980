//! Limits on connections, and on what many of them take together.

mod crowds;
mod packets;
mod stalls;

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use crate::harness::{PATIENCE, Site};

const MESSAGES: &str = "/api/channels/main/messages";

/// A connection that has sent these bytes, or as many as the server would take.
fn send(address: SocketAddr, bytes: &[u8]) -> TcpStream {
    let mut socket = TcpStream::connect(address).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let _ = socket.write_all(bytes);
    socket
}

fn http(site: &Site, request: &str) -> TcpStream {
    send(site.realm().server().unwrap().http[0], request.as_bytes())
}

fn status(mut socket: TcpStream) -> u16 {
    let mut start = [0; "HTTP/1.1 200".len()];
    socket.read_exact(&mut start).unwrap();
    str::from_utf8(&start[9..]).unwrap().parse().unwrap()
}
