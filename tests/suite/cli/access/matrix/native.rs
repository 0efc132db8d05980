//! The server's own protocol: on the Unix socket, over TCP and TLS, and through a mount.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::*;
use crate::over_tcp::by_hand::{CONFIRM, FRAME, REFUSAL, REPLY, REQUEST, append, packet, record};

struct Row {
    request: Value,
    /// What is sent once the request has been granted. Its answer is waited for.
    then: Option<Vec<u8>>,
    allowed: Holders,
    /// `ok`, or the kind of refusal that those get who have the right.
    outcome: &'static str,
    shows: Shows,
}

impl Row {
    fn new(allowed: Holders, request: Value) -> Self {
        Self { request, then: None, allowed, outcome: "ok", shows: Shows::Nothing }
    }

    fn then(self, bytes: Vec<u8>) -> Self {
        Self { then: Some(bytes), ..self }
    }

    fn fails(self, outcome: &'static str) -> Self {
        Self { outcome, ..self }
    }

    fn private(self) -> Self {
        Self { shows: Shows::Private, ..self }
    }
}

fn on(channel: &str, kind: &str, mut fields: Value) -> Value {
    (fields["do"], fields["channel"]) = (kind.into(), channel.into());
    fields
}

fn report(direction: &str, selection: &str, join: u64) -> Value {
    let info = json!({
        "source": "main", "destination": "main", "direction": direction, "selection": selection,
        "state": "running", "carried": 0, "duplicates": 0, "lost": 0,
    });
    json!({"do": "joins", "about": {"action": "report", "join": join, "info": info, "is_removed": false}})
}

pub fn report_private_join(realm: &Guarded) {
    let row = Row::new(ALL, report("incoming", PRIVATE, 1));
    assert_eq!(attempt(realm, Way::Tcp, "admin", &row).0, "ok");
}

/// No row changes what another one finds.
fn rows() -> Vec<Row> {
    let main = |allowed, kind, fields| Row::new(allowed, on("main", kind, fields));
    let subscribers = |allowed, about| main(allowed, "subscribers", json!({"about": about}));
    let joins = |allowed, about| Row::new(allowed, json!({"do": "joins", "about": about}));
    let work = |allowed, name: &str, ask: Value| {
        main(allowed, "work", json!({"subscriber": name}))
            .then(packet(REQUEST, ask.to_string().as_bytes()))
    };
    let publish = |allowed, channel, type_name| {
        Row::new(allowed, on(channel, "publish", json!({"producer": 0}))).then(append(
            1,
            1,
            &record(type_name, b""),
        ))
    };
    let read = |allowed, channel| {
        let fields = json!({"selection": {}, "start": "oldest", "limit": 1});
        Row::new(allowed, on(channel, "read", fields)).then(Vec::new()).private()
    };
    let ends = |action: &str, destination: &str| json!({"action": action, "source": "main", "destination": destination, "paused": true});
    vec![
        Row::new(ALL, json!({"do": "hello"})),
        Row::new(ALL, json!({"do": "channels"})),
        main(IN_MAIN, "find", json!({})),
        main(IN_MAIN, "status", json!({})),
        main(IN_MAIN, "epochs", json!({})),
        main(READ_SOME, "attach", json!({"role": "reader"})),
        main(PUBLISH_SOME, "attach", json!({"role": "publisher"})),
        read(READ_SOME, "main"),
        read(READ_LETTERS, "dead-letters"),
        main(READ_SOME, "types", json!({"selection": {}})).private(),
        main(READ_SOME, "types", json!({"selection": {"filter": "x IS NULL"}})).private(),
        main(READ_ALL, "clients", json!({})).private(),
        publish(PUBLISH_SOME, "main", "pick"),
        publish(PUBLISH_ALL, "main", "other"),
        publish(WRITE_LETTERS, "dead-letters", "pick"),
        main(JOIN, "import", json!({"join": 7, "epochs": [[1, 1]]})),
        main(ADMIN, "create", json!({})).fails("already-exists"),
        main(ADMIN, "resize", json!({"size": 1 << 20})),
        main(ADMIN, "delete", json!({})).fails("invalid-input"),
        subscribers(READ_ALL, json!({"action": "list"})).private(),
        subscribers(READ_ALL, json!({"action": "status", "name": "jobs", "seq": 1})),
        subscribers(ADMIN, json!({"action": "add", "name": "jobs"})).fails("already-exists"),
        subscribers(ADMIN, json!({"action": "change", "name": "none", "options": {}}))
            .fails("not-found"),
        subscribers(ADMIN, json!({"action": "remove", "name": "none"})).fails("not-found"),
        subscribers(ADMIN, json!({"action": "requeue", "name": "jobs"})),
        work(READ_ALL, "jobs", json!({"ask": "browse", "most": 1, "after": 0})).private(),
        work(READ_ALL, "jobs", json!({"ask": "await", "most_ms": 0})),
        work(READ_ALL, "jobs", json!({"ask": "leave"})),
        work(TAKE, "idle", json!({"ask": "take", "most": 1})),
        work(TAKE, "idle", json!({"ask": "settle", "seqs": [[1, 1]], "verdict": "ack"})),
        joins(ALL, json!({"action": "list"})).private(),
        joins(ADMIN, ends("add", "main")).fails("invalid-input"),
        joins("admin", ends("add", "/none/main")).fails("not-found"),
        joins(ADMIN, ends("pause", "/self/main")).fails("not-found"),
        joins(ADMIN, ends("remove", "/self/main")).fails("not-found"),
        joins("admin", ends("remove", "side")).fails("not-found"),
        joins("admin", ends("remove", "ringbus://localhost:1/main")).fails("not-found"),
        Row::new(READ_SOME, report("outgoing", "", 2)),
        Row::new(JOIN, report("incoming", "", 2)),
        joins(IN_EVERY_CHANNEL, json!({"action": "mounts"})),
        joins("admin", json!({"action": "mount", "name": "a/b", "address": ""}))
            .fails("invalid-input"),
        joins("admin", json!({"action": "unmount", "name": "none"})).fails("not-found"),
    ]
}

/// `ok` or the kind of refusal, and all that the server has said.
fn attempt(realm: &Guarded, way: Way, holder: &str, row: &Row) -> (String, String) {
    let (mut request, mut said) = (row.request.clone(), String::new());
    if let Some(producer) = request.get_mut("producer") {
        *producer = fastrand::u64(..).into();
    }
    let opening = json!({"token": token_of(holder), "request": request}).to_string();
    let opening = [b"ringbus\x01", &packet(REQUEST, opening.as_bytes())[..]].concat();
    let mut stream = realm.connect(way, realm.server.listening[0]);
    for bytes in [&opening].into_iter().chain(&row.then) {
        stream.write_all(bytes).unwrap();
        loop {
            let mut head = [0; 5];
            stream.read_exact(&mut head).unwrap();
            let [length @ .., tag] = head;
            let mut content = vec![0; u32::from_le_bytes(length) as usize];
            stream.read_exact(&mut content).unwrap();
            said += &String::from_utf8_lossy(&content);
            let json = || serde_json::from_slice::<Value>(&content).unwrap();
            match tag {
                REFUSAL => return (json()["kind"].as_str().unwrap().to_owned(), said),
                REPLY if json()["last"] != false => break,
                CONFIRM | FRAME => break,
                _ => {}
            }
        }
    }
    ("ok".to_owned(), said)
}

fn check(realm: &Guarded, way: Way, row: &Row, allows: impl Fn(&str) -> bool) {
    let then = String::from_utf8_lossy(row.then.as_deref().unwrap_or_default());
    let what = format!("{} {then:?} over {way:?}", row.request);
    for holder in everyone() {
        let (outcome, said) = attempt(realm, way, holder, row);
        let expected = if allows(holder) { row.outcome } else { "denied" };
        assert_eq!(outcome, expected, "{what}, as {holder}: {said}");
        check_answer(&what, holder, allows(holder), row.shows, &said);
        if row.request["do"] == "attach" && allows(holder) {
            assert_eq!(said, "false", "{holder} may map");
        }
    }
}

#[test]
fn each_request_needs_its_right_on_every_transport() {
    let realm = Guarded::start();
    for way in [Way::Unix, Way::Tcp, Way::Tls] {
        rows().iter().for_each(|row| check(&realm, way, row, |it| is_among(it, row.allowed)));
    }
    realm.site.assert_log_has_no_token();
}

#[test]
fn through_a_mount_each_request_needs_its_right_for_all_types() {
    let realm = Guarded::start();
    for mut row in rows().into_iter().filter(|row| row.request["channel"] == "main") {
        row.request["channel"] = "/self/main".into();
        let allowed = match row.request["do"].as_str().unwrap() {
            "attach" => IN_MAIN,
            "work" => TAKE,
            _ => row.allowed,
        };
        let needs_all_types = allowed != IN_MAIN;
        check(&realm, Way::Tcp, &row, |holder| {
            is_among(holder, allowed) && !(needs_all_types && holder.ends_with("-pick"))
        });
    }
}

/// The server lists the kinds that it knows when it refuses one that it does not.
#[test]
fn no_kind_of_request_lacks_a_row() {
    let (realm, rows) = (Guarded::start(), rows());
    let unknown = json!({"about": {"action": "?"}});
    let work = Row::new(ALL, on("main", "work", json!({"subscriber": "jobs"})));
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let action = |kind: &str, row: &Row| {
        text(&row.request["about"]["action"]).filter(|_| row.request["do"] == kind)
    };
    let ask = |row: &Row| {
        text(&serde_json::from_slice::<Value>(row.then.as_ref()?.get(5..)?).ok()?["ask"])
    };
    let compare = |probe: Row, kind_of: &dyn Fn(&Row) -> Option<String>| {
        let said = attempt(&realm, Way::Tcp, "admin", &probe).1;
        let known = said.split_once("expected one of").expect(&said).1.split('`');
        let known = BTreeSet::from_iter(known.skip(1).step_by(2).map(str::to_owned));
        assert_eq!(BTreeSet::from_iter(rows.iter().filter_map(kind_of)), known);
    };
    compare(Row::new(ALL, json!({"do": "?"})), &|row| text(&row.request["do"]));
    compare(work.then(packet(REQUEST, br#"{"ask":"?"}"#)), &ask);
    for kind in ["subscribers", "joins"] {
        compare(Row::new(ALL, on("main", kind, unknown.clone())), &|row| action(kind, row));
    }
}
