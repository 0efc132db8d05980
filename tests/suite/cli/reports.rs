//! `ringbus stat`, `types` and `clients`.

use std::fs;

use ringbus::{Selection, Start};
use serde_json::json;

use super::{feed, run};
use crate::harness::{Site, wait_until};

#[test]
fn stat_shows_the_extent_and_plain_ill_health_with_exit_code_0() {
    let site = Site::start("1MiB");
    feed(&site, &["pub", "t"], "a\nb\n").ok();
    let status = run(&site, &["stat", "--json"]).ok().json().remove(0);
    assert_eq!(
        json!([status["healthy"], status["messages"], status["size"]]),
        json!([true, 2, 1 << 20])
    );
    assert!(run(&site, &["stat"]).ok().text().contains("\nmessages        2\n"));

    fs::remove_file(site.ring_path()).unwrap();
    wait_until("the server to notice", || !site.channel().status().unwrap().healthy);
    let shown = run(&site, &["stat"]).ok();
    assert!(shown.text().contains("UNHEALTHY: ") && shown.text().contains("deleted"));
}

#[test]
fn types_are_counted_selected_and_aligned() {
    let site = Site::start("1MiB");
    feed(&site, &["pub", "pick.地震"], "abc\n".repeat(12)).ok();
    run(&site, &["pub", "pick.A", "x"]).ok();
    run(&site, &["pub", "wave", "x"]).ok();

    let table = run(&site, &["types", "^pick"]).ok();
    let starts = [
        "TYPE       COUNT  BYTES  OLDEST",
        "pick.A         1      1  2",
        "pick.地震     12     36  2",
    ];
    assert_eq!(table.text().lines().count(), starts.len());
    for (line, start) in table.text().lines().zip(starts) {
        assert!(line.starts_with(start), "{}", table.text());
    }
    let [only] = &run(&site, &["types", "--reject", "pick", "--json"]).ok().json()[..] else {
        panic!("expected one type");
    };
    assert_eq!(json!([only["type"], only["count"], only["newest_seq"]]), json!(["wave", 1, 14]));
}

#[test]
fn a_long_list_of_types_is_complete() {
    let site = Site::start("1MiB");
    let names: Vec<_> = (0..5000).map(|number| format!("type.{number:04}")).collect();
    let mut publisher = site.channel().publisher().unwrap();
    for name in &names {
        publisher.send(name, b"").unwrap();
    }
    let table = run(&site, &["types"]).ok();
    assert!(table.text().lines().skip(1).map(|line| &line[..9]).eq(&names));
    assert_eq!(run(&site, &["types", "--json"]).ok().json().len(), names.len());
}

#[test]
fn clients_shows_who_pattern_and_lag() {
    let site = Site::start("1MiB");
    let selection = Selection::matching(r"^pick\.").unwrap();
    let _reader = site.channel().reader(selection, Start::Now).unwrap();
    let mut publisher = site.channel().publisher().unwrap();
    for _ in 0..7 {
        publisher.send("t", b"").unwrap();
    }
    let clients = run(&site, &["clients", "--json"]).ok().json();
    let facts = clients.iter().map(|c| json!([c["role"], c["pid"], c["selection"], c["lag"]]));
    let pid = std::process::id();
    assert_eq!(
        facts.collect::<Vec<_>>(),
        [json!(["publisher", pid, "", null]), json!(["reader", pid, r"^pick\.", 7])]
    );
    assert!(run(&site, &["clients"]).ok().text().ends_with("  0    7     0  ^pick\\.\n"));
}
