//! A healthy client's latency among clients that idle, trickle or never read.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use ringbus::{Event, Selection, Start};
use serde_json::{Value, json};

use crate::measure::{PATIENCE, seconds};
use crate::site::Medium::Memory;
use crate::site::{DEFAULT_SIZE, Scratch, Site};
use crate::table::{Annotate, Figure, Table, Unit};

const CROWD: usize = 5000;
/// Each slow sender sends a byte this often, which keeps it from being dropped.
const TRICKLE: Duration = Duration::from_secs(2);
/// More than the kernel takes for a reader that does not read.
const BACKLOG_MESSAGES: usize = 8192;

#[derive(Clone, Copy, PartialEq)]
enum Client {
    Idle,
    SlowSender,
    NeverReads,
}

pub fn rows(table: &mut Table, scratch: &Scratch) {
    use Client::{Idle, NeverReads, SlowSender};

    for (name, kinds) in [
        ("idle connections", &[Idle][..]),
        ("slow senders", &[SlowSender]),
        ("readers that never read", &[NeverReads]),
        ("of all three kinds", &[Idle, SlowSender, NeverReads]),
    ] {
        let name = format!("send and read over TCP, among {CROWD} {name}");
        table.row(&name, Unit::Plain("× alone"), || {
            slowing(&scratch.site(Memory, DEFAULT_SIZE), kinds)
        });
    }
}

fn slowing(site: &Site, kinds: &[Client]) -> Figure {
    let mut direct = site.publisher();
    for _ in 0..BACKLOG_MESSAGES {
        direct.send("backlog", &[0; 1000]).unwrap();
    }
    let (channel, address) = (site.tcp_channel(), site.info().listening[0]);
    let mut publisher = channel.publisher().unwrap();
    let mut reader = channel.reader(Selection::all(), Start::Now).unwrap();
    let mut latency = || {
        seconds(|| {
            publisher.send("note", &[0; 100]).unwrap();
            assert!(matches!(reader.next(PATIENCE).unwrap(), Event::Message(_)));
        })
    };
    let alone = latency();
    let crowd = Vec::from_iter(
        kinds
            .iter()
            .cycle()
            .zip(0..CROWD)
            .map(|(&kind, number)| (kind, connect(address, kind, number))),
    );
    let crowded = thread::scope(|scope| {
        let (_measuring, done) = mpsc::channel::<()>();
        let slow = crowd.iter().filter(|(kind, _)| *kind == Client::SlowSender);
        scope.spawn(move || {
            let senders = Vec::from_iter(slow.map(|(_, socket)| socket));
            for hundredth in senders.chunks(senders.len() / 100 + 1).cycle() {
                hundredth.iter().copied().for_each(|mut socket| socket.write_all(&[0]).unwrap());
                if done.recv_timeout(TRICKLE / 100) != Err(RecvTimeoutError::Timeout) {
                    break;
                }
            }
        });
        // Until the kernel has taken all that it will for the last readers.
        thread::sleep(TRICKLE);
        latency()
    });
    let connected = channel.clients().unwrap().len();
    assert!(connected > CROWD, "only {connected} are left");
    let [alone_text, crowded_text] = [alone, crowded].map(|it| Unit::Seconds.show(it));
    (crowded / alone).at_most(2.0).note(format!("{crowded_text}, and {alone_text} alone"))
}

fn connect(address: SocketAddr, kind: Client, number: usize) -> TcpStream {
    let request = match kind {
        Client::NeverReads => {
            json!({"do": "read", "channel": "main", "selection": {}, "start": "oldest"})
        }
        _ => json!({"do": "publish", "channel": "main", "producer": number}),
    };
    let mut socket = ask(address, request);
    if kind == Client::SlowSender {
        // The start of an Append of 1 MiB.
        socket.write_all(&[&head(4, 1 << 20)[..], &[0; 60_000]].concat()).unwrap();
    }
    socket
}

/// Makes a request, and waits for the start of the reply.
fn ask(address: SocketAddr, request: Value) -> TcpStream {
    let opening = json!({ "request": request }).to_string();
    let mut socket = TcpStream::connect(address).unwrap();
    socket
        .write_all(&[b"ringbus\x01", &head(1, opening.len())[..], opening.as_bytes()].concat())
        .unwrap();
    let mut reply = [0; 5];
    socket.read_exact(&mut reply).unwrap();
    assert_eq!(reply[4], 2, "it was refused");
    socket
}

fn head(tag: u8, content_bytes: usize) -> Vec<u8> {
    [&(content_bytes as u32).to_le_bytes()[..], &[tag]].concat()
}
