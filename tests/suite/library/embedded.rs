//! A server that runs inside another program.

use std::time::Duration;

use ringbus::server::{Config, Server};
use ringbus::{ErrorKind, Start};

use crate::harness::{Site, assert_refused, numbered, send_numbered};

fn config(site: &Site) -> Config {
    let mut config = Config::new(site.dir());
    config.size = Some(64 << 10);
    config
}

#[test]
fn an_async_program_can_start_and_stop_a_server() {
    let site = Site::new();
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let server = Server::start(config(&site)).unwrap();
        assert_refused(Server::start(config(&site)), ErrorKind::InUse, &["already has a server"]);
        send_numbered(&mut site.publisher(), 1..=3);
        server.stop().unwrap();
        let _server = Server::start(config(&site)).unwrap();
        assert_eq!(site.read(Start::Oldest), numbered(1..=3));
    });
}

#[test]
fn invalid_settings_are_refused_before_anything_is_created() {
    let site = Site::new();
    let [mut small, mut large, mut hasty] = [(); 3].map(|()| config(&site));
    small.size = Some((64 << 10) - 1);
    large.size = Some((1 << 40) + 1);
    hasty.flush_interval = Duration::ZERO;
    for (config, cause) in [(small, "64 KiB"), (large, "1 TiB"), (hasty, "flush interval")] {
        assert_refused(Server::start(config), ErrorKind::InvalidInput, &[cause]);
    }
    assert!(!site.dir().exists());
}
