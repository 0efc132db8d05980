//! Creating, listing, resizing and deleting channels while their server runs.

mod crashes;
mod limits;
mod names;
mod resize;

use std::fs;
use std::path::Path;

use ringbus::server::{Config, Rule, Server};
use ringbus::{Channel, ChannelOptions, Realm, Selection, Start};

use crate::harness::{Seen, Site, drain};

const KIB: u64 = 1 << 10;

fn realm(site: &Site) -> Realm {
    ringbus::connect(site.dir()).unwrap()
}

#[track_caller]
fn create(realm: &Realm, name: &str) -> Channel {
    realm.create_channel(name, ChannelOptions::default().with_size(64 * KIB)).unwrap()
}

fn names(realm: &Realm) -> Vec<String> {
    realm.channels().unwrap().into_iter().map(|status| status.channel).collect()
}

fn read(channel: &Channel, start: Start) -> Vec<Seen> {
    drain(&mut channel.reader(Selection::all(), start).unwrap())
}

/// A server in this process, and the address at which it takes TCP connections.
fn listening(site: &Site, size: u64, access: Vec<Rule>) -> (Server, String) {
    let mut config = Config::new(site.dir());
    (config.size, config.access) = (Some(size), access);
    config.listen = vec!["127.0.0.1:0".parse().unwrap()];
    let server = Server::start(config).unwrap();
    let address = server.info().listening[0].to_string();
    (server, address)
}

/// The channels' files in the realm's directory.
fn files(site: &Site) -> Vec<String> {
    let entries = fs::read_dir(site.dir()).unwrap();
    let mut files: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    files.retain(|file| !["ringbus.sock", "server.pid"].contains(&file.as_str()));
    files.sort();
    files
}

/// Whether this process keeps a file of the site's on the disk that has no name any more.
fn holds_unnamed_file(site: &Site, pid: u32) -> bool {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).unwrap();
    let is_unnamed =
        |file: &Path| file.starts_with(site.dir()) && file.to_string_lossy().ends_with("(deleted)");
    descriptors.flatten().flat_map(|it| fs::read_link(it.path())).any(|file| is_unnamed(&file))
}

/// Runs the program, and returns its exit code and all that it printed.
fn run(site: &Site, arguments: &[&str]) -> (i32, String) {
    let output = site.command(arguments).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), printed)
}
