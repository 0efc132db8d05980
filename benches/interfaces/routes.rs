//! Routes, from a send until the server counts the message as done. Their state is on disk.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use crate::load::Load;
use crate::measure::{rate, wait_for};
use crate::site::Medium::Disk;
use crate::site::{MIB, Scratch};
use crate::table::{MESSAGES, Table};

pub fn rows(table: &mut Table, scratch: &Scratch) {
    let command = || "command = ['/bin/cat']".to_owned();
    let webhook = || format!("webhook.url = 'http://{}/'", start_receiver());
    for (name, destination, count) in
        [("command", command as fn() -> String, 200), ("webhook", webhook, 1000)]
    {
        for (manner, settings) in
            [("by default", ""), ("in order", "workers = 1"), ("in batches of 100", "batch = 100")]
        {
            table.row(&format!("{name}, {manner}"), MESSAGES, || {
                let route = format!("[routes.out]\n{}\n{settings}", destination());
                let site = scratch.site_with(Disk, 16 * MIB, &route);
                let (channel, mut publisher) = (site.channel(), site.publisher());
                let (load, mut sent) = (Load::new(count, 100), 0);
                rate(|| {
                    sent += load.send(&mut publisher);
                    wait_for(Duration::from_millis(5), || {
                        channel.subscribers().unwrap().pop().filter(|route| route.done == sent)
                    });
                    count
                })
            });
        }
    }
}

/// Starts a web server that accepts every request, for as long as the benchmark runs.
fn start_receiver() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for stream in listener.incoming() {
            thread::spawn(|| accept_requests(stream?));
        }
    });
    address
}

fn accept_requests(stream: TcpStream) -> io::Result<()> {
    let (mut input, mut line, mut body_bytes) = (BufReader::new(&stream), String::new(), 0);
    while input.read_line(&mut line)? > 0 {
        line.make_ascii_lowercase();
        if let Some(length) = line.strip_prefix("content-length:") {
            body_bytes = length.trim().parse().unwrap();
        } else if line == "\r\n" {
            io::copy(&mut input.by_ref().take(body_bytes), &mut io::sink())?;
            (&stream).write_all(b"HTTP/1.1 204 No Content\r\n\r\n")?;
        }
        line.clear();
    }
    Ok(())
}
