//! Which ports open, and what may cross a network.

use std::fs;
use std::io::Read;
use std::net::TcpListener;
use std::process::Command;

use crate::cli::configured::{LOOPBACK, TLS, rule};
use crate::cli::run;
use crate::harness::{Site, parent_channel};

/// An address beyond loopback, which exists only in the test's own network.
const FAR: &str = "192.0.2.1";

/// Runs the calling test again in a network of its own, and says whether this is that run.
fn is_in_own_network() -> bool {
    if parent_channel().is_none() {
        let parent = Site::start("64KiB");
        assert!(parent.rerun(&["unshare", "--map-root-user", "--net"]).wait().success());
        return false;
    }
    for arguments in [&["link", "set", "lo", "up"][..], &["address", "add", FAR, "dev", "lo"]] {
        assert!(Command::new("ip").args(arguments).status().unwrap().success());
    }
    true
}

#[test]
fn no_port_opens_unless_it_is_asked_for() {
    if is_in_own_network() {
        let sockets = || {
            let tables = ["tcp", "tcp6", "udp", "udp6"]
                .map(|it| fs::read_to_string(format!("/proc/net/{it}")));
            tables.iter().flatten().map(|table| table.lines().count() - 1).sum::<usize>()
        };
        let _quiet = (
            Site::start("1MiB"),
            Site::configured(&format!("size = '1MiB'\n{}", rule("a", "rights = ['read']"))),
        );
        assert_eq!(sockets(), 0);
        let _asked = Site::configured(LOOPBACK);
        assert_eq!(sockets(), 1);
    }
}

#[test]
fn a_listener_beyond_loopback_needs_rules() {
    let site = Site::new();
    for address in ["0.0.0.0:0", "[::]:0"] {
        run(&site, &["serve", "--listen=localhost:0", "--listen", address])
            .ends(2, "without access rules");
    }
    assert!(!site.dir().exists());
}

#[test]
fn a_token_goes_in_clear_beyond_loopback_only_if_that_is_allowed() {
    if is_in_own_network() {
        let by_address = "[[access]]\naddress = '192.0.2.0/24'\nrights = ['read']\n";
        let rules = rule("a", "rights = ['publish']") + by_address;
        let site = Site::configured(&format!("size = '1MiB'\nlisten = ['0.0.0.0:7400']\n{rules}"));
        let stand_in = TcpListener::bind((FAR, 7401)).unwrap();
        site.run_as("a", &["stat", "--server", &format!("{FAR}:7401")]).ends(1, "in clear");
        assert_eq!(stand_in.accept().unwrap().0.read(&mut [0]).unwrap(), 0);

        let server = format!("--server={FAR}:7400");
        site.run_as("a", &["pub", "t", "x", &server, "--allow-clear-token"]).ok();
        assert_eq!(
            run(&site, &["tail", "--no-follow", "--format=raw", &server]).ok().text(),
            "x\n"
        );
        run(&site, &["stat", "--server=127.0.0.1:7400"]).ends(1, "no rights without a token");
        site.assert_log_has_no_token();
    }
}

#[test]
fn with_tls_configured_a_client_beyond_loopback_must_use_it() {
    if is_in_own_network() {
        let mut site = Site::new();
        site.certify(FAR);
        let rules = rule("a", "rights = ['read']");
        site.serve_file(&[], &format!("size = '1MiB'\nlisten = ['0.0.0.0:7400']\n{TLS}{rules}"));
        let server = format!("--server={FAR}:7400");
        site.run_as("a", &["stat", &server, "--allow-clear-token"]).ends(1, "needs TLS");
        site.run_as("a", &["stat", &server, "--tls-ca=ca.pem"]).ok();
        site.run_as("a", &["stat", "--server=127.0.0.1:7400"]).ok();
        site.assert_log_has_no_token();
    }
}
