//! DataLink, by hand over sockets and with the clients from PyPI.

mod access;
pub mod by_hand;
mod framing;
mod info;
mod losses;
mod reading;
mod real_clients;
mod transports;
mod writing;

use std::net::SocketAddr;

use ringbus::{ClientInfo, Role};

use crate::harness::Site;
use by_hand::Client;

/// The first lines of a configuration, which tables may follow.
fn config(size: &str, channel: &str) -> String {
    format!("size = '{size}'\n[[datalink]]\naddress = '127.0.0.1:0'\nchannel = '{channel}'\n")
}

/// A site that speaks DataLink for its main channel, and a client of it.
fn start(size: &str) -> (Site, Client) {
    let site = Site::configured(&config(size, "main"));
    let client = Client::connect(&site);
    (site, client)
}

fn address(site: &Site) -> SocketAddr {
    site.realm().server().unwrap().datalink[0]
}

/// Its one reader, as `ringbus clients` shows it.
fn listed_reader(site: &Site) -> ClientInfo {
    let clients = site.channel().clients().unwrap();
    clients.into_iter().find(|client| client.role == Role::Reader).unwrap()
}
