//! The options that reach a server over TCP.

use ringbus::{Selection, Start};

use crate::cli::configured::{LOOPBACK, SECRET, rule, token};
use crate::cli::{Ran, payloads, run};
use crate::harness::{Site, assert_says};

#[test]
fn a_flag_beats_the_other_ones_variable() {
    let (remote, local) = (Site::configured(LOOPBACK), Site::start("1MiB"));
    let address = remote.address();
    let publish = |arguments: &[&str], directory: &str| {
        let mut command = local.command(&["pub", "t"]);
        command.args(arguments).env("RINGBUS_SERVER", &address).env("RINGBUS_DIR", directory);
        Ran::new(command, b"")
    };
    publish(&["variable"], "").ok();
    publish(&["url", "--server", &format!("RINGBUS://localhost:{}/", remote.port())], "realm").ok();
    std::os::unix::fs::symlink("realm", local.path("like:7400")).unwrap();
    publish(&["directory", "--dir", "like:7400"], "").ok();
    publish(&["x"], "realm").ends(2, "both RINGBUS_DIR and RINGBUS_SERVER");
    publish(&["x", "--dir", "realm", "--server", &address], "").ends(2, "not both");
    publish(&["x", "--server", "realm"], "").ends(2, "expected HOST:PORT");
    let ran =
        publish(&["x", "--server", &format!("{SECRET}@{address}")], "").ends(2, "no user or token");
    assert!(!ran.stderr.contains(SECRET));
    run(&local, &["serve", "--server", &address]).ends(2, "--listen");
    assert_eq!(
        [&remote, &local].map(|site| payloads(site, &[])),
        ["variable\nurl\n", "directory\n"]
    );
}

#[test]
fn a_token_file_is_read_as_people_save_it_and_beats_the_variable() {
    let site = Site::configured(&format!("{LOOPBACK}{}", rule("a", "rights = ['read']")));
    let stat = |content: &[u8]| {
        site.write("token", content);
        site.run_as("unknown", &["stat", "--server", &site.address(), "--token-file", "token"])
    };
    for form in ["$", "$\n", "\u{feff}$\r\n\r\n", "\n  $\t\n"] {
        stat(form.replace('$', &token("a")).as_bytes()).ok();
    }
    stat(b"\n").ends(2, "empty");
    stat(format!("# mine\n{}", token("a")).as_bytes()).ends(2, "one line");
}

#[test]
fn stat_shows_the_listeners_and_clients_their_addresses() {
    let mut site = Site::new();
    site.serve(&["--size=1MiB", "--listen=localhost:0", "--listen=127.0.0.2:0"]);
    let channel = ringbus::connect(site.address()).unwrap().channel("main").unwrap();
    let _clients = (channel.reader(Selection::all(), Start::Now).unwrap(), site.publisher());
    assert_says(run(&site, &["stat"]).ok().text(), &[&site.address(), " 127.0.0.2:"]);
    assert_says(run(&site, &["clients"]).ok().text(), &[" local ", " 127.0.0.1:"]);
}
