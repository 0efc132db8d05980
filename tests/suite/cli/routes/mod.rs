//! Routes, against real commands and real HTTP and SMTP servers.

mod command;
mod config;
mod email;
mod life;
mod webhook;

use std::fs::{self, File};
use std::process::Command;

use ringbus::{Batch, DEAD_LETTER_CHANNEL, Event, Metadata, Selection, Start, SubscriberInfo};
use serde_json::Value;

use crate::harness::{PATIENCE, Process, Site, wait_for, wait_until};

/// The start of a file with one route, `out`, which tries each message twice in quick succession.
const ROUTE: &str = "size = '8MiB'\n[routes.out]\nmax_tries = 2\nbackoff = '1ms'\n";

/// A server that `peers.py` runs.
struct Peer {
    port: u64,
    file: std::path::PathBuf,
    _process: Process,
}

impl Peer {
    fn start(site: &Site, arguments: &[&str]) -> Self {
        let file = site.path(arguments[..2].join("-"));
        let mut command = Command::new("/usr/bin/python3");
        command.args(["-c", include_str!("peers.py")]).args(arguments).current_dir(site.path(""));
        command.stderr(File::create(site.path("peer.log")).unwrap());
        let mut process = Process::spawn(command.stdout(File::create(&file).unwrap()));
        let port = wait_for("the peer to listen", || {
            assert_eq!(process.0.try_wait().unwrap(), None, "{}", site.text("peer.log"));
            fs::read_to_string(&file).unwrap().strip_suffix('\n')?.parse().ok()
        });
        Self { port, file, _process: process }
    }

    fn received(&self) -> Vec<Value> {
        let text = fs::read_to_string(&self.file).unwrap();
        text.lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn bodies(&self) -> Vec<Vec<u8>> {
        let body = |it: Value| serde_json::from_value(it["body"].clone()).unwrap();
        self.received().into_iter().map(body).collect()
    }

    fn connections(&self) -> usize {
        let peers = self.received().into_iter().map(|it| it["peer"].as_u64());
        std::collections::HashSet::<_>::from_iter(peers).len()
    }
}

fn header_names(received: &Value) -> String {
    let mut names = Vec::from_iter(received["headers"].as_object().unwrap().keys().cloned());
    names.sort();
    names.join(" ")
}

impl Site {
    /// What a file holds, which is nothing if it does not exist.
    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Publishes these payloads all at once.
    fn send_all(&self, payloads: &[&str]) {
        let mut batch = Batch::new();
        payloads.iter().for_each(|payload| batch.push("t", payload.as_bytes()).unwrap());
        self.publisher().send_batch(&batch).unwrap();
    }

    fn send_with(&self, type_name: &str, payload: &[u8], properties: &[(&str, &str)]) {
        let mut metadata = Metadata::new();
        for (name, value) in properties {
            metadata.set(name, *value).unwrap();
        }
        self.publisher().send_with(type_name, payload, &metadata).unwrap();
    }

    fn route(&self, name: &str) -> SubscriberInfo {
        self.channel().subscribers().unwrap().into_iter().find(|it| it.name == name).unwrap()
    }

    #[track_caller]
    fn await_settled(&self, name: &str, done: u64, failed: u64) {
        let counts = || Some(self.route(name)).map(|it| (it.done, it.failed)).unwrap();
        wait_until("all to be settled", || counts().0 + counts().1 >= done + failed);
        assert_eq!(counts(), (done, failed), "{}", self.log());
    }

    /// The first dead letters, sorted, each as `PAYLOAD REASON: DETAIL`.
    fn letters(&self, count: usize) -> Vec<String> {
        let channel = wait_for("a dead letter", || self.realm().channel(DEAD_LETTER_CHANNEL).ok());
        let mut reader = channel.reader(Selection::all(), Start::Oldest).unwrap();
        let mut letters = Vec::from_iter((0..count).map(|_| {
            let Event::Message(letter) = reader.next(PATIENCE).unwrap() else {
                panic!("none came")
            };
            let [reason, detail] = ["dead_reason", "dead_detail"].map(|name| {
                serde_json::json!(letter.properties().get(name)).as_str().unwrap().to_owned()
            });
            format!("{} {reason}: {detail}", String::from_utf8_lossy(letter.payload()))
        }));
        letters.sort();
        letters
    }

    /// Waits until the process whose number is in this file has ended.
    fn await_death(&self, file: &str) {
        let path = format!("/proc/{}/stat", self.text(file).trim().parse::<u32>().unwrap());
        wait_until("a process to end", || {
            fs::read_to_string(&path).ok().is_none_or(|stat| stat.contains(") Z "))
        });
    }
}
