//! One realm: its directory, its server of the moment, and the proxies that lead to that.

use std::fs::{self, File};
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use ringbus::{ChannelOptions, JoinOptions, Seq, Start, SubscriberOptions, WhenFull};

use super::gauges::Gauges;
use super::process::Process;
use super::proxy::Proxy;
use super::{PATIENCE, Settings};
use crate::parties::{Part, selection};
use crate::plan::{CHANNELS, SIZES, SUBSCRIBER, Way};

/// A longer log is set aside at the next start, in place of the one before.
const LOG_BYTES: u64 = 4 << 20;

/// By default glibc keeps freed blocks for each thread. That store has a limit, but takes so long to
/// fill that it looks like a leak, and would hide one. `GLIBC_TUNABLES`, even if empty, overrides this.
const PLAIN_HEAP: &str = "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1";

pub struct Realm {
    pub directory: PathBuf,
    pub server: Process,
    /// Whether this server has answered.
    pub is_ready: bool,
    /// Whether its rings may still be sealed by a clean stop.
    pub is_sealed: bool,
    pub tcp: Proxy,
    pub datalink: Proxy,
    pub gauges: Gauges,
    part: Part,
}

impl Realm {
    pub fn start(directory: PathBuf, settings: &Settings) -> Self {
        // An address of its own, so that no stranger gets the port of a server that has died.
        let host =
            IpAddr::from([127, fastrand::u8(1..255), fastrand::u8(..), fastrand::u8(1..255)]);
        let arguments = vec![
            "serve".to_owned(),
            format!("--dir={}", directory.display()),
            format!("--size={}", SIZES[0]),
            format!("--listen={host}:0"),
            format!("--datalink={host}:0"),
        ];
        let part = Part::Server(settings.program.clone(), arguments);
        Self {
            server: serve(&part, directory.with_extension("log")),
            is_ready: false,
            is_sealed: false,
            tcp: Proxy::start(host),
            datalink: Proxy::start(host),
            gauges: Gauges::new(settings.length),
            directory,
            part,
        }
    }

    pub fn restart(&mut self) {
        self.withdraw();
        self.server = serve(&self.part, self.directory.with_extension("log"));
    }

    /// For a server that is about to end.
    pub fn withdraw(&mut self) {
        self.is_ready = false;
        self.tcp.lead_to(None);
        self.datalink.lead_to(None);
    }

    /// Asks a new server for its ports.
    pub fn greet(&mut self) {
        if let Ok(info) = self.connect().and_then(|realm| realm.server()) {
            self.tcp.lead_to(Some(info.listening[0]));
            self.datalink.lead_to(Some(info.datalink[0]));
            self.is_ready = true;
        }
    }

    pub fn connect(&self) -> ringbus::Result<ringbus::Realm> {
        ringbus::Connector::new().silence(PATIENCE).connect(&self.directory)
    }

    pub fn target(&self, way: Way) -> String {
        match way {
            Way::Direct => self.directory.display().to_string(),
            Way::Tcp => self.tcp.address.to_string(),
            Way::DataLink => self.datalink.address.to_string(),
        }
    }
}

fn serve(part: &Part, log: PathBuf) -> Process {
    if log.metadata().is_ok_and(|log| log.len() > LOG_BYTES) {
        fs::rename(&log, log.with_extension("old")).unwrap();
    }
    let log = File::options().create(true).append(true).open(log).unwrap();
    let heap = std::env::var_os("GLIBC_TUNABLES").unwrap_or(PLAIN_HEAP.into());
    Process::spawn(part.command().env("GLIBC_TUNABLES", heap).stderr(log))
}

/// Makes the plan's channels and subscribers. The first realm runs the joins, pushing and pulling.
pub fn furnish(realms: &[Realm]) -> ringbus::Result<()> {
    let start = Start::At(Seq::FIRST);
    let end = |channel: usize| match (CHANNELS[channel].realm, CHANNELS[channel].name) {
        (0, name) => name.to_owned(),
        (realm, name) => format!("ringbus://{}/{name}", realms[realm].tcp.address),
    };
    for (number, channel) in CHANNELS.iter().enumerate() {
        let (realm, rules) = (realms[channel.realm].connect()?, channel.rules);
        if channel.name != ringbus::MAIN_CHANNEL {
            let when_full = if rules.waits { WhenFull::Wait } else { WhenFull::Overwrite };
            let options = ChannelOptions::default().with_size(SIZES[0]).with_when_full(when_full);
            realm.create_channel(channel.name, options)?;
        }
        if let Some(kinds) = rules.subscriber {
            let options = SubscriberOptions::new().selection(&selection(kinds)).start(start);
            let options = options.ack_wait(Duration::from_millis(700)).max_tries(1000);
            let options = options.backoff(Duration::from_millis(1));
            realm.channel(channel.name)?.add_subscriber(SUBSCRIBER, &options)?;
        }
        if let Some((source, kinds)) = rules.source {
            let options = JoinOptions::new().selection(&selection(kinds)).start(start);
            realms[0].connect()?.add_join(&end(source), &end(number), &options)?;
        }
    }
    Ok(())
}
