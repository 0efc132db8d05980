//! A site whose server speaks HTTP, and a client for it.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::ops::{Deref, DerefMut};

use serde_json::Value;
use ureq::http::{HeaderMap, Request, Response};
use ureq::{Agent, Body, BodyReader};

use crate::harness::{PATIENCE, Site, assert_says, own_loopback_address};

pub const MAIN: &str = "/api/channels/main";
pub const MESSAGES: &str = "/api/channels/main/messages";

pub type Headers<'a> = &'a [(&'a str, &'a str)];

pub struct Web {
    site: Site,
    pub address: SocketAddr,
    agent: Agent,
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

/// A stream of server-sent events.
pub struct Events(BufReader<BodyReader<'static>>);

/// One that only tells of progress has no name and no data.
#[derive(Debug, Default, PartialEq)]
pub struct Event {
    pub name: String,
    pub id: String,
    pub data: Value,
}

impl Web {
    pub fn start(size: &str) -> Self {
        Self::configured(Site::new(), &format!("size = '{size}'"))
    }

    pub fn configured(mut site: Site, settings: &str) -> Self {
        fs::write(site.path("ringbus.toml"), settings).unwrap();
        site.serve(&["--config=ringbus.toml", &format!("--http={}", own_loopback_address())]);
        let address = site.realm().server().unwrap().http[0];
        let config = Agent::config_builder().http_status_as_error(false).proxy(None);
        Self { site, address, agent: config.timeout_global(Some(PATIENCE)).build().into() }
    }

    pub fn get(&self, path: &str) -> Answer {
        self.ask("GET", path, &[], b"")
    }

    /// `query` follows the path of the main channel's messages.
    pub fn post(&self, query: &str, body: impl AsRef<[u8]>) -> Answer {
        self.ask("POST", &format!("{MESSAGES}{query}"), &[], body.as_ref())
    }

    pub fn ask(&self, method: &str, path: &str, headers: Headers<'_>, body: &[u8]) -> Answer {
        let (head, body) = self.send(method, path, headers, body).into_parts();
        let text = std::io::read_to_string(body.into_reader()).unwrap();
        Answer { status: head.status.as_u16(), headers: head.headers, text }
    }

    #[track_caller]
    pub fn tail(&self, query: &str, headers: Headers<'_>) -> Events {
        let response = self.send("GET", &format!("{MESSAGES}{query}"), headers, b"");
        assert_eq!(response.status(), 200);
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Events(BufReader::new(response.into_body().into_reader()))
    }

    /// A connection on which these bytes have been sent.
    pub fn connect(&self, bytes: impl AsRef<[u8]>) -> TcpStream {
        let mut socket = TcpStream::connect(self.address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.write_all(bytes.as_ref()).unwrap();
        socket
    }

    /// The lines of JSON that the program prints.
    pub fn printed(&self, arguments: &[&str]) -> Vec<Value> {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        output.stdout.lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect()
    }

    pub fn stored(&self) -> Vec<Value> {
        self.printed(&["tail", "--no-follow", "--format=jsonl"])
    }

    fn send(&self, method: &str, path: &str, headers: Headers<'_>, body: &[u8]) -> Response<Body> {
        let request =
            Request::builder().method(method).uri(format!("http://{}{path}", self.address));
        let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
        // A kept connection could be closed for idleness just as it is used again.
        let request = request.header("connection", "close");
        match method {
            "POST" => self.agent.run(request.body(body).unwrap()),
            _ => self.agent.run(request.body(()).unwrap()),
        }
        .unwrap()
    }
}

impl Deref for Web {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl DerefMut for Web {
    fn deref_mut(&mut self) -> &mut Site {
        &mut self.site
    }
}

impl Answer {
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        self.json()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.headers["content-type"], "application/json");
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn refused(&self, status: u16, words: &[&str]) {
        assert_eq!(self.status, status, "{}", self.text);
        assert_says(self.json()["error"].as_str().unwrap(), words);
    }
}

impl Events {
    /// The events that a page would be told of.
    pub fn named(&mut self) -> impl Iterator<Item = Event> {
        self.filter(|event| !event.name.is_empty())
    }

    /// The numbers of all messages until the stream ends.
    pub fn seqs(self) -> Vec<u64> {
        self.filter_map(|event| event.data["seq"].as_u64()).collect()
    }
}

impl Iterator for Events {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        let mut event = Event::default();
        for line in self.0.by_ref().lines().map(Result::unwrap) {
            match line.split_once(": ") {
                Some(("event", name)) => event.name = name.to_owned(),
                Some(("id", id)) => event.id = id.to_owned(),
                Some(("data", data)) => event.data = serde_json::from_str(data).unwrap(),
                Some(("retry", _)) => {}
                None if line.is_empty() => return Some(event),
                _ => panic!("a stray line: {line:?}"),
            }
        }
        assert_eq!(event, Event::default(), "the stream ends within an event");
        None
    }
}

/// All that comes until the server closes the connection.
pub fn rest(socket: TcpStream) -> String {
    std::io::read_to_string(socket).unwrap()
}

/// One key of each object in an array.
pub fn column(array: &Value, key: &str) -> Value {
    array.as_array().unwrap().iter().map(|object| object[key].clone()).collect()
}
