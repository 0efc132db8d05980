//! Each message arrives once and in order, or a gap says otherwise, whatever fails.

use std::fs;

use nix::sys::signal::Signal;
use ringbus::{ErrorKind, JoinOptions, JoinState, Start};
use serde_json::{Value, json};

use super::{Nats, arrivals, join, join_once, numbers, send, through};
use crate::harness::{Seen, Site, assert_refused, assert_says, take, wait_for, wait_until};

fn ledger(site: &Site) -> Option<std::path::PathBuf> {
    let mut paths = fs::read_dir(site.dir()).unwrap().map(|entry| entry.unwrap().path());
    paths.find(|path| path.extension().is_some_and(|extension| extension == "nats"))
}

#[test]
fn an_outage_shows_and_costs_nothing() {
    let mut nats = Nats::start("");
    let end = nats.end("quakes");
    let [near, far] = through(&end);
    for round in 0..2 {
        send(&near, "n", round * 200..round * 200 + 100);
        arrivals(&far, round as usize * 200 + 100);
        nats.kill();
        send(&near, "n", round * 200 + 100..round * 200 + 200);
        for site in [&near, &far] {
            join_once(site, |join| {
                let cause = join.last_error.as_deref().unwrap_or("");
                join.state == JoinState::Retrying && cause.contains("no NATS server answers")
            });
        }
        let refused = near.realm().add_join(&end, "main", &JoinOptions::new());
        assert_refused(refused, ErrorKind::NoServer, &[&end]);
        nats.restart();
    }
    assert_eq!(arrivals(&far, 400), numbers(0..400));
    assert_eq!(nats.client().state("messages"), 400);
    join_once(&far, |join| join.lag == Some(0) && join.counts.carried == 400);
}

#[test]
fn a_crash_beyond_the_duplicate_window_repeats_nothing() {
    let nats = Nats::start("");
    let client = nats.client();
    client.configure("CREATE", json!({ "duplicate_window": 100_000_000 }));
    let [mut near, far] = through(&nats.end("quakes"));
    send(&near, "n", 0..1);
    arrivals(&far, 1);
    let path = ledger(&near).unwrap();
    let early = fs::read(&path).unwrap();
    send(&near, "n", 1..3000);
    arrivals(&far, 3000);
    near.stop(Signal::SIGKILL);
    fs::write(&path, early).unwrap();
    // Once a later id has left the window, all of the join's have.
    wait_until("the window to pass", || {
        client.publish("quakes", &[("Nats-Msg-Id", "probe")], b"probe");
        client.state("messages") == 3002
    });

    near.serve(&[]);
    send(&near, "n", 3000..3001);
    assert_eq!(arrivals(&far, 3003)[3000..], ["probe", "probe", "3000"]);
    assert_eq!(client.state("messages"), 3003);
    join_once(&near, |join| join.counts.carried == 3001);
    near.realm().remove_join("main", &nats.end("quakes")).unwrap();
    assert_eq!(ledger(&near), None);
}

#[test]
fn what_the_stream_acknowledged_and_then_lost_is_sent_again() {
    // With enough messages of others, the stream is as long as before.
    for others in [0, 30] {
        let mut nats = Nats::start("");
        let end = nats.end("quakes");
        let [near, far] = [(); 2].map(|()| Site::start("1MiB"));
        join(&near, "main", &end);
        send(&near, "n", 0..10);
        join_once(&near, |join| join.counts.carried == 10);
        nats.restart_with_copy("jetstream", "synced");
        send(&near, "n", 10..20);
        join_once(&near, |join| join.counts.carried == 20);
        near.realm().pause_join("main", &end, true).unwrap();
        nats.restart_with_copy("synced", "jetstream");
        let client = nats.client();
        assert_eq!(client.state("last_seq"), 10);
        (0..others).for_each(|_| client.publish("quakes", &[], b"other"));

        near.realm().pause_join("main", &end, false).unwrap();
        send(&near, "n", 20..21);
        join(&far, &end, "main");
        let wanted = [numbers(0..10), vec!["other".into(); others], numbers(10..21)].concat();
        assert_eq!(arrivals(&far, wanted.len()), wanted);
        assert_eq!(client.state("messages"), wanted.len() as u64);
    }
}

#[test]
fn a_message_that_failed_stays_ahead_of_later_ones_that_were_stored() {
    let nats = Nats::start("");
    let (client, end, large) = (nats.client(), nats.end("quakes"), "x".repeat(90_000));
    client.configure("CREATE", json!({ "max_bytes": 100_000, "discard": "new" }));
    let [near, far, late] = [(); 3].map(|()| Site::start("16MiB"));
    // The stream has room for all but the large one.
    send(&near, "n", 0..100);
    near.publisher().send("large", large.as_bytes()).unwrap();
    send(&near, "n", 100..110);
    join(&far, &end, "main");
    join(&near, "main", &end);
    wait_until("later messages to be stored", || client.state("messages") == 110);
    assert_says(
        &join_once(&near, |join| join.last_error.is_some()).last_error.unwrap(),
        &["maximum bytes"],
    );
    // This one never sees the last message that was in order.
    let among_strays = JoinOptions::new().start(Start::At(ringbus::Seq::new(103)));
    late.realm().add_join(&end, "main", &among_strays).unwrap();

    client.configure("UPDATE", json!({ "discard": "new" }));
    let rest = [vec![large], numbers(100..110)].concat();
    assert!(arrivals(&far, 111) == [numbers(0..100), rest.clone()].concat());
    assert!(arrivals(&late, 11) == rest);
    join_once(&near, |join| join.counts.carried == 111);
}

#[test]
fn what_the_source_overwrote_or_the_stream_discarded_is_a_gap() {
    let nats = Nats::start("");
    let (client, end) = (nats.client(), nats.end("quakes"));
    let (near, far) = (Site::start("64KiB"), Site::start("1MiB"));
    join(&near, "main", &end);
    join(&far, &end, "main");
    near.realm().pause_join("main", &end, true).unwrap();
    send(&near, "n", 0..3000);
    near.realm().pause_join("main", &end, false).unwrap();
    let counts = join_once(&near, |join| join.counts.carried + join.counts.lost == 3000).counts;
    let held = counts.carried as usize + 1;
    let gap = format!("gap of {}", counts.lost);
    assert_eq!(arrivals(&far, held), [vec![gap], numbers(counts.lost..3000)].concat());

    far.realm().pause_join(&end, "main", true).unwrap();
    send(&near, "n", 0..10);
    client.get(held as u64 + 10);
    let name = client.info()["config"]["name"].as_str().unwrap().to_owned();
    client.api(&format!("STREAM.PURGE.{name}"), json!({ "keep": 3 }));
    client.api(&format!("STREAM.MSG.DELETE.{name}"), json!({ "seq": held + 9 }));
    far.realm().pause_join(&end, "main", false).unwrap();
    assert_eq!(arrivals(&far, held + 4)[held..], ["gap of 7", "7", "gap of 1", "9"]);
}

#[test]
fn a_stream_that_is_made_again_is_not_resumed() {
    let nats = Nats::start("");
    let client = nats.client();
    client.configure("CREATE", json!({}));
    let [mut near, far] = through(&nats.end("quakes"));
    send(&near, "n", 0..1);
    arrivals(&far, 1);
    join_once(&near, |join| join.counts.carried == 1);
    // Else the join might make the stream itself.
    near.stop(Signal::SIGTERM);
    client.api("STREAM.DELETE.S", Value::Null);
    client.configure("CREATE", json!({}));
    near.serve(&[]);
    send(&near, "n", 1..4);

    wait_until("the new stream to fill", || {
        client.get(client.state("last_seq").max(1)).payload == b"3"
    });
    join_once(&far, |join| join.last_error.as_ref().is_some_and(|it| it.contains("add it again")));
    assert_eq!(far.summary().messages, 1);
}

#[test]
fn two_realms_exchange_messages_while_the_cluster_loses_its_leader() {
    const EACH: u64 = 20_000;
    let mut nodes = Nats::cluster();
    let end =
        format!("nats://{}/quakes", nodes.each_ref().map(|it| it.address.to_string()).join(","));
    let sites = [(); 2].map(|()| Site::start("16MiB"));
    // A stream can be made once all nodes have met.
    let client = nodes[0].client();
    client.configure("CREATE", json!({ "subjects": ["probe"], "num_replicas": 3 }));
    client.api("STREAM.DELETE.S", Value::Null);
    for site in &sites {
        let options = JoinOptions::new().start(Start::Oldest).hops(1);
        wait_for("the join to be added", || site.realm().add_join(&end, "main", &options).ok());
    }
    let info = client.info();
    assert_eq!(info["config"]["num_replicas"], 3);
    let leader = wait_for("a leader", || {
        let name = client.info()["cluster"]["leader"].as_str()?.to_owned();
        nodes.iter().position(|node| name == node.address.to_string().replace(['.', ':'], "-"))
    });

    let send_both = |numbers: std::ops::Range<u64>| {
        sites
            .iter()
            .zip(["east", "west"])
            .for_each(|(site, name)| send(site, name, numbers.clone()));
    };
    send_both(0..EACH - 100);
    sites.iter().for_each(|site| join(site, "main", &end));
    wait_until("messages to flow both ways", || {
        sites.iter().all(|it| it.summary().messages > EACH)
    });
    nodes[leader].kill();
    send_both(EACH - 100..EACH);

    for site in &sites {
        let all = take(&mut site.reader(Start::Oldest), 2 * EACH as usize);
        for name in ["east", "west"] {
            let payloads = all.iter().filter_map(|seen| match seen {
                Seen::Message(_, type_name, payload) => (type_name == name).then_some(payload),
                Seen::Gap(gap) => panic!("{gap}: {}", site.log()),
            });
            assert!(payloads.eq(numbers(0..EACH).iter().map(String::as_bytes)), "{}", site.log());
        }
        assert_eq!(site.summary().messages, 2 * EACH);
    }
}
