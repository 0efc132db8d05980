//! `ringbus join` and `ringbus mount`, and how joined messages are printed.

use std::fs;

use serde_json::{Value, json};

use super::{feed, numbered_lines, payloads, run};
use crate::harness::{Site, assert_says, wait_for, wait_until};

pub const TOKEN: &str = "a-secret-of-the-far-realm";

/// A realm that listens, and gives all rights to [`TOKEN`] alone. Returns it with its address.
pub fn far_realm() -> (Site, String) {
    let mut site = Site::new();
    let rule = format!("[[access]]\ntoken = '{TOKEN}'\nrights = ['read', 'publish', 'admin']\n");
    fs::write(site.path("far.toml"), rule).unwrap();
    site.serve(&["--size=1MiB", "--config=far.toml", "--listen", &own_address()]);
    let address = site.realm().server().unwrap().listening[0].to_string();
    (site, address)
}

/// Where no other test can take the port while a server is down.
fn own_address() -> String {
    format!("127.{}.{}.1:0", fastrand::u8(1..255), fastrand::u8(..))
}

fn near_realm() -> Site {
    let site = Site::start("1MiB");
    fs::write(site.path("token"), format!("{TOKEN}\r\n")).unwrap();
    site
}

/// Runs a command whose arguments have no blanks.
fn typed(site: &Site, line: &str) -> super::Ran {
    run(site, &Vec::from_iter(line.split(' ')))
}

pub fn listed(site: &Site) -> Vec<Value> {
    typed(site, "join list --json").ok().json()
}

#[track_caller]
pub fn wait_for_payloads(site: &Site, expected: &str) {
    wait_until(expected, || payloads(site, &[]) == expected);
}

#[test]
fn a_join_pushes_what_it_selects_and_is_paused_resumed_and_removed() {
    let (near, (far, address)) = (near_realm(), far_realm());
    let ends = format!("main ringbus://{address}/main");
    for message in ["pick a --prop=n=1", "pick b", "pick.test c --prop=n=1", "wave d --prop=n=1"] {
        typed(&near, &format!("pub {message}")).ok();
    }
    let add = format!("join add {ends} ^pick --reject=test --filter=n=1 --hops=2 --from=oldest");
    typed(&near, &add).ends(1, "token");
    let add = format!("{add} --destination-token-file=token");
    typed(&near, &add).ok();
    typed(&near, &add).ends(1, "exists already");
    wait_for_payloads(&far, "a\n");

    let info = wait_for("the count", || listed(&near).pop().filter(|it| it["carried"] == 1));
    let facts = ["direction", "state", "hops", "lost", "last_error"].map(|key| &info[key]);
    assert_eq!(json!(facts), json!(["outgoing", "running", 2, 0, null]));
    let info = wait_for("the far end to list it", || listed(&far).pop());
    assert_eq!(info["direction"], "incoming");

    typed(&near, &format!("join pause {ends}")).ok();
    typed(&near, "pub pick e --prop=n=1").ok();
    assert_says(typed(&near, "join list").ok().text(), &["LAG", "\nmain", "paused", "^pick"]);
    assert_eq!(payloads(&far, &[]), "a\n");
    typed(&near, &format!("join resume {ends}")).ok();
    wait_for_payloads(&far, "a\ne\n");
    typed(&near, &format!("join remove {ends}")).ok();
    typed(&near, &format!("join remove {ends}")).ends(1, "main");
    assert!(listed(&near).is_empty());
}

#[test]
fn a_pulled_message_shows_its_origin_which_pub_ignores() {
    let (near, (far, address)) = (near_realm(), far_realm());
    typed(&far, "pub t before").ok();
    typed(&near, &format!("join add ringbus://{address}/main main --source-token-file=token")).ok();
    typed(&far, "pub t a").ok();
    typed(&far, "pub t b").ok();
    wait_for_payloads(&near, "a\nb\n");

    let originals = typed(&far, "tail --no-follow --format=jsonl --from=2").ok().json();
    let copies = typed(&near, "tail --no-follow --format=jsonl").ok();
    let ring = far.summary().ring_id.to_string();
    for (copy, original) in copies.json().iter().zip(&originals) {
        let origin = json!({"ring": ring, "seq": original["seq"], "time": original["time"]});
        assert_eq!((&copy["origin"], original.get("origin")), (&origin, None));
    }
    let brief = format!(" t <{}#3> b\n", &ring[..8]);
    assert_says(typed(&near, "tail --no-follow").ok().text(), &[&brief]);

    feed(&near, &["pub", "--format=jsonl"], &copies.stdout).ok();
    let again = typed(&near, "tail --no-follow --format=jsonl --from=4").ok().json();
    assert_eq!((&again[0]["text"], again[0].get("origin")), (&json!("b"), None));
}

#[test]
fn what_the_source_lost_is_a_gap_in_every_format() {
    let site = Site::start("1MiB");
    typed(&site, "channel create small --size=64KiB").ok();
    typed(&site, "join add small main").ok();
    typed(&site, "join pause small main").ok();
    feed(&site, &["pub", "t", "--channel=small"], numbered_lines(1..=2000)).ok();
    let source = site.realm().channel("small").unwrap().status().unwrap().ring.unwrap();
    let (ring, lost) = (source.ring_id.to_string(), 2000 - source.messages);
    typed(&site, "join resume small main").ok();
    wait_until("the join to catch up", || listed(&site)[0]["carried"] == source.messages);

    let printed = typed(&site, "tail --no-follow --format=jsonl").ends(3, "");
    let source = json!({"ring": ring, "first": 1, "last": lost});
    let gap = json!({"first": 1, "last": 1, "count": lost, "reason": "upstream", "source": source});
    assert_eq!(printed.json()[0], json!({ "gap": gap }));
    let report =
        format!("{lost} messages lost upstream, before a join (1 to {lost} of ring {ring})");
    for format in ["text", "raw", "hex"] {
        typed(&site, &format!("tail --no-follow --format={format}")).ends(3, &report);
    }
    feed(&site, &["pub", "--format=jsonl"], &printed.stdout).ends(3, &report);
}

#[test]
fn a_mounted_channel_works_in_every_command() {
    let (near, (far, address)) = (near_realm(), far_realm());
    typed(&near, "stat --channel=/eur/rates").ends(1, "mount add eur");
    typed(&near, &format!("mount add eur {address} --remote-token-file=token")).ok();
    typed(&near, "channel create /eur/rates --size=1MiB").ok();
    typed(&near, "channel resize /eur/rates --size=2MiB").ok();
    assert_eq!(far.realm().channel("rates").unwrap().status().unwrap().ring.unwrap().size, 2 << 20);
    let mounts = typed(&near, "mount list --json").ok().json();
    assert_eq!(mounts, [json!({"name": "eur", "address": address})]);
    assert_says(typed(&near, "mount list").ok().text(), &["\neur", &address]);

    for (command, shown) in [
        ("subscriber add s", ""),
        ("pub usd 1.1", ""),
        ("pub gbp 0.9 --sync", ""),
        ("tail --no-follow --format=raw", "1.1\n0.9\n"),
        ("stat", "rates"),
        ("types", "gbp"),
        ("clients", "ROLE"),
        ("take s --count=1 --format=raw", "1.1\n"),
        ("take s --count=1 --exec=cat", ""),
        ("subscriber status s 2", "done"),
        ("subscriber change s --max-tries=2", ""),
        ("subscriber list", "\ns "),
        ("subscriber requeue s", "0"),
        ("subscriber remove s", ""),
    ] {
        let ran = typed(&near, &format!("{command} --channel=/eur/rates")).ok();
        assert_says(ran.text(), &[shown]);
    }

    typed(&near, "join add /eur/rates main --from=oldest").ok();
    wait_for_payloads(&near, "1.1\n0.9\n");
    typed(&near, "mount remove eur").ends(1, "uses mount");
    typed(&near, "join remove /eur/rates main").ok();
    typed(&near, "channel delete /eur/rates").ok();
    assert!(far.realm().channel("rates").is_err());
    typed(&near, "mount remove eur").ok();
    assert!(typed(&near, "mount list --json").ok().json().is_empty());
}

#[test]
fn a_wrong_join_or_mount_is_refused_and_no_secret_is_repeated() {
    let site = near_realm();
    for (command, code, report) in [
        ("join add main main", 2, "itself"),
        ("join add main ftp://localhost:1/x", 2, "expected NAME"),
        ("join add main other (", 2, "("),
        ("join add main other --filter=n=", 2, "filter"),
        ("join add main other --hops=0", 2, "--hops"),
        ("join add main other", 1, "other"),
        ("join add main other --source-token-file=token", 2, "no credentials"),
        ("join add main other --source-user=me", 2, "--source-password-file"),
        ("join add main ringbus://hunter2@localhost:1/x", 2, "no user or token"),
        ("join add main me:hunter2@localhost:1/x", 2, "no user or token"),
        ("join add main localhost:1/x", 2, "ringbus://HOST:PORT/NAME"),
        ("mount add eur ringbus://hunter2@localhost:1", 2, "no user or token"),
        ("mount add eur /a/directory", 2, "HOST:PORT"),
    ] {
        assert!(!typed(&site, command).ends(code, report).stderr.contains("hunter2"));
    }
    assert!(listed(&site).is_empty());
}

#[test]
fn a_file_that_the_server_reads_is_named_in_full() {
    let (near, (_far, address)) = (near_realm(), far_realm());
    let added = typed(&near, &format!("mount add eur {address} --remote-tls-ca=missing.pem"));
    assert_says(&added.stderr, &[near.path("missing.pem").to_str().unwrap()]);
}

#[test]
fn a_listed_join_shows_why_it_fails_and_cannot_drive_a_terminal() {
    let (near, (mut far, address)) = (near_realm(), far_realm());
    far.stop(nix::sys::signal::Signal::SIGTERM);
    run(&near, &["join", "add", "main", &format!("ringbus://{address}/main"), "\x1b]0;x"]).ok();
    let error = wait_for("an error", || listed(&near)[0]["last_error"].as_str().map(str::to_owned));
    let table = typed(&near, "join list").ok();
    assert_says(table.text(), &["retrying", &error, "\\x1b]0;x"]);
    assert!(!table.stdout.contains(&0x1b));
}
