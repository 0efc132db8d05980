//! Clients that misbehave on the server's socket, and a server that does not answer on it.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use nix::sys::signal::Signal::{SIGSTOP, SIGTERM};
use ringbus::{Batch, Error, ErrorKind, Selection, Start};
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

use crate::harness::{
    PATIENCE, Site, assert_refused, numbered, send_numbered, wait_for, wait_until,
};

fn request(json: &str) -> Vec<u8> {
    [&b"ringbus\x01"[..], &(json.len() as u32).to_le_bytes(), &[1], json.as_bytes()].concat()
}

fn send(site: &Site, bytes: &[u8]) -> UnixStream {
    let mut socket = UnixStream::connect(site.dir().join("ringbus.sock")).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.write_all(bytes).unwrap();
    socket
}

fn refusal(mut socket: UnixStream) -> ringbus::Result<()> {
    let mut head = [0; 5];
    socket.read_exact(&mut head).unwrap();
    let [length @ .., 3] = head else { panic!("{head:?} starts no refusal") };
    let content = socket.take(u32::from_le_bytes(length).into());
    Err(serde_json::from_reader::<_, Error>(content).unwrap())
}

fn assert_serves(site: &Site) {
    send_numbered(&mut site.publisher(), 1..=1);
    assert_eq!(site.read(Start::Oldest), numbered(1..=1));
}

#[test]
fn garbage_and_oversized_requests_get_a_refusal_that_names_the_cause() {
    use ErrorKind::{InvalidInput, Protocol, TooLarge, Unsupported};
    let site = Site::start("64KiB");
    let bad_regex = r#"{"request":{"do":"types","channel":"main","selection":{"match":"("}}}"#;
    for (bytes, kind, cause) in [
        (b"GET / HTTP/1.1\r\n\r\n".into(), Protocol, "not its protocol"),
        (b"ringbus\x09".into(), Unsupported, "version 9"),
        (b"ringbus\x01\0\0\0\0\xee".into(), Protocol, "238 is no known tag"),
        (b"ringbus\x01\0\0\0\0\x02".into(), Protocol, "in place of a request"),
        (b"ringbus\x01\xff\xff\xff\xff\x01".into(), TooLarge, "4294967295"),
        (request(""), Protocol, "malformed"),
        (request(r#"{"request":{"do":"dance"}}"#), Protocol, "dance"),
        (request(&"[".repeat(100_000)), Protocol, "malformed"),
        (request(bad_regex), InvalidInput, "invalid regex"),
    ] {
        assert_refused(refusal(send(&site, &bytes)), kind, &[cause]);
    }
    assert_serves(&site);
}

#[test]
fn stalled_requests_time_out_and_cost_others_nothing() {
    let mut site = Site::start("64KiB");
    let hello = request(r#"{"request":{"do":"hello"}}"#);
    let stalled = Vec::from_iter((0..hello.len()).map(|length| send(&site, &hello[..length])));
    assert_serves(&site);
    for socket in stalled {
        assert_refused(refusal(socket), ErrorKind::TimedOut, &["did not arrive"]);
    }
    let _stalled = send(&site, &hello[..3]);
    assert!(site.stop(SIGTERM).success());
}

#[test]
fn filtered_lists_of_types_that_nobody_reads_are_limited_and_hold_up_nothing_else() {
    let mut site = Site::start("4MiB");
    let mut batch = Batch::new();
    (0..5000).for_each(|n| batch.push(&format!("{n:040}"), b"").unwrap());
    site.publisher().send_batch(&batch).unwrap();
    let begin = || {
        let selection = Selection::all().filtered("absent IS NULL").unwrap();
        let mut list = site.channel().types(selection).unwrap();
        list.next().unwrap().map(|_| list)
    };
    let mut unread = Vec::from_iter((0..8).map(|_| begin().unwrap()));
    assert_refused(begin(), ErrorKind::LimitReached, &["8"]);
    send_numbered(&mut site.publisher(), 5001..=5001);
    unread.pop();
    assert_eq!(wait_for("a list to end", || begin().ok()).count(), 5000);
    assert!(site.stop(SIGTERM).success());
}

#[test]
fn descriptors_threads_and_memory_are_flat_after_10000_connects_and_abrupt_closes() {
    let site = Site::start("64KiB");
    let (count, memory_kib) = (|what| site.process().count(what), || site.process().memory_kib());
    let descriptors = count("fd");
    let openings = [
        vec![],
        b"ringbus\x01\xff\xff".into(),
        request(r#"{"request":{"do":"attach","channel":"main","role":"publisher"}}"#),
        request(r#"{"request":{"do":"attach","channel":"main","role":"reader"}}"#),
        request(r#"{"request":{"do":"types","channel":"main","selection":{}}}"#),
    ];
    let churn = |connects: usize| {
        for _ in 0..connects / (10 * openings.len()) {
            (0..10).flat_map(|_| &openings).for_each(|opening| drop(send(&site, opening)));
            site.reader(Start::Now);
        }
        wait_until("the server to close its ends", || count("fd") <= descriptors);
    };
    churn(2000);
    let warm_kib = memory_kib();
    churn(10_000);
    assert!(memory_kib() < warm_kib + 4096, "from {warm_kib} to {} KiB", memory_kib());
    assert!(count("task") <= 70, "its pool has 64 threads at most");
    assert_serves(&site);
}

#[test]
fn a_frozen_server_holds_up_no_attached_client_and_no_new_one_for_ever() {
    let site = Site::start("64KiB");
    let (channel, mut publisher) = (site.channel(), site.publisher());
    site.server.as_ref().unwrap().signal(SIGSTOP);
    send_numbered(&mut publisher, 1..=1000);

    // Callers that have given up stay in its queue, and when that is full, connecting blocks.
    let address = SocketAddrUnix::new(site.dir().join("ringbus.sock")).unwrap();
    let call = || {
        let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
        let socket =
            rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
        rustix::net::connect(socket, &address)
    };
    assert_eq!(std::iter::repeat_with(call).find_map(Result::err), Some(Errno::AGAIN));
    let asking = std::thread::spawn(move || channel.status());
    wait_until("the call to give up", || asking.is_finished());
    assert_refused(asking.join().unwrap(), ErrorKind::NoServer, &["did not answer"]);
}
