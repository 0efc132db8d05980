//! A real `nats-server`, and a plain client of it.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::Command;

use async_nats::{Client, HeaderMap};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::harness::{Process, wait_for, wait_until};

pub struct Nats {
    pub address: SocketAddr,
    process: Option<Process>,
    scratch: TempDir,
}

/// On a host of its own, so that the port stays free while its server is down.
fn free_address() -> SocketAddr {
    let host = Ipv4Addr::new(127, fastrand::u8(1..255), fastrand::u8(..), fastrand::u8(1..255));
    TcpListener::bind((host, 0)).unwrap().local_addr().unwrap()
}

impl Nats {
    pub fn start(settings: &str) -> Self {
        Self::start_with(|_| settings.to_owned())
    }

    pub fn start_with(settings: impl FnOnce(SocketAddr) -> String) -> Self {
        let (address, scratch) = (free_address(), tempfile::tempdir().unwrap());
        let common = format!(
            "listen: '{address}'\nserver_name: '{}'\njetstream {{ store_dir: '.', max_file: 8GB }}\n",
            address.to_string().replace(['.', ':'], "-")
        );
        fs::write(scratch.path().join("nats.conf"), common + &settings(address)).unwrap();
        let mut nats = Self { address, process: None, scratch };
        nats.restart();
        nats
    }

    pub fn cluster() -> [Self; 3] {
        let peers = [(); 3].map(|()| free_address());
        let routes = peers.map(|peer| format!("'nats://{peer}'")).join(", ");
        peers.map(|peer| {
            Self::start(&format!("cluster {{ name: test, listen: '{peer}', routes: [{routes}] }}"))
        })
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn restart(&mut self) {
        self.kill();
        let mut command = Command::new("nats-server");
        // Debian keeps it where an ordinary user's path does not look.
        command.env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin");
        command.args(["--config", "nats.conf", "--log", "log"]).current_dir(&self.scratch);
        let mut process = Process(command.spawn().expect("tools/test installs nats-server"));
        wait_until("NATS to listen", || {
            let log = || fs::read_to_string(self.scratch.path().join("log"));
            assert_eq!(process.0.try_wait().unwrap(), None, "{:?}", log());
            TcpStream::connect(self.address).is_ok()
        });
        self.process = Some(process);
    }

    /// Restarts it, with a copy of one of its directories in place of another.
    pub fn restart_with_copy(&mut self, from: &str, to: &str) {
        self.kill();
        let _ = fs::remove_dir_all(self.scratch.path().join(to));
        let copied = Command::new("cp").args(["-a", from, to]).current_dir(&self.scratch).status();
        assert!(copied.unwrap().success());
        self.restart();
    }

    pub fn end(&self, subject: &str) -> String {
        format!("nats://{}/{subject}", self.address)
    }

    pub fn client(&self) -> Plain {
        let runtime = Runtime::new().unwrap();
        let connect = || runtime.block_on(async_nats::connect(self.address.to_string())).ok();
        Plain { client: wait_for("NATS to answer", connect), runtime }
    }
}

pub struct Plain {
    client: Client,
    runtime: Runtime,
}

/// A message as a plain client sees it.
#[derive(Debug)]
pub struct Raw {
    pub subject: String,
    pub headers: String,
    pub payload: Vec<u8>,
}

impl Plain {
    fn try_request(&self, subject: &str, headers: &[(&str, &str)], body: &[u8]) -> Option<Value> {
        let mut map = HeaderMap::new();
        headers.iter().for_each(|(name, value)| map.append(*name, *value));
        let request =
            self.client.request_with_headers(subject.to_owned(), map, body.to_vec().into());
        let limited =
            async { tokio::time::timeout(std::time::Duration::from_secs(2), request).await };
        let answer: Value =
            serde_json::from_slice(&self.runtime.block_on(limited).ok()?.ok()?.payload).ok()?;
        answer.get("error").is_none().then_some(answer)
    }

    /// Calls JetStream, again and again until it agrees.
    pub fn api(&self, api: &str, request: Value) -> Value {
        let body = if request.is_null() { String::new() } else { request.to_string() };
        wait_for(api, || self.try_request(&format!("$JS.API.{api}"), &[], body.as_bytes()))
    }

    pub fn publish(&self, subject: &str, headers: &[(&str, &str)], payload: &[u8]) {
        let mut map = HeaderMap::new();
        headers.iter().for_each(|(name, value)| map.append(*name, *value));
        let request =
            self.client.request_with_headers(subject.to_owned(), map, payload.to_vec().into());
        let answer = self.runtime.block_on(request).unwrap();
        assert!(!String::from_utf8_lossy(&answer.payload).contains("error"), "{answer:?}");
    }

    /// Creates or updates the stream `S`, for all of `quakes` unless the settings say otherwise.
    pub fn configure(&self, verb: &str, mut settings: Value) {
        settings["name"] = "S".into();
        settings
            .as_object_mut()
            .unwrap()
            .entry("subjects")
            .or_insert(json!(["quakes", "quakes.>"]));
        self.api(&format!("STREAM.{verb}.S"), settings);
    }

    /// About the only stream.
    pub fn info(&self) -> Value {
        let only =
            || self.api("STREAM.NAMES", Value::Null)["streams"][0].as_str().map(str::to_owned);
        self.api(&format!("STREAM.INFO.{}", wait_for("a stream", only)), Value::Null)
    }

    pub fn state(&self, key: &str) -> u64 {
        self.info()["state"][key].as_u64().unwrap()
    }

    /// Waits for this message of the only stream.
    pub fn get(&self, seq: u64) -> Raw {
        let api = format!("STREAM.MSG.GET.{}", self.info()["config"]["name"].as_str().unwrap());
        let message = &self.api(&api, json!({ "seq": seq }))["message"];
        let bytes = |key| BASE64_STANDARD.decode(message[key].as_str().unwrap_or("")).unwrap();
        Raw {
            subject: message["subject"].as_str().unwrap().to_owned(),
            headers: String::from_utf8(bytes("hdrs")).unwrap(),
            payload: bytes("data"),
        }
    }
}
