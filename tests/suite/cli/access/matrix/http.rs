//! HTTP, in clear and over TLS.

use std::collections::BTreeSet;

use super::Shows::{Nothing, Private};
use super::*;

/// Method, route, query, and the channel that stands for `{name}`.
const ROWS: [(&str, &str, &str, &str, Holders, Shows); 16] = [
    ("GET", "/metrics", "", "", ALL, Private),
    ("GET", "/api/channels", "", "", ALL, Nothing),
    ("GET", "/api/joins", "", "", ALL, Private),
    ("GET", "/api/mounts", "", "", IN_EVERY_CHANNEL, Nothing),
    ("GET", "/api/channels/{name}", "", "main", IN_MAIN, Nothing),
    ("GET", "/api/channels/{name}/types", "", "main", READ_SOME, Private),
    ("GET", "/api/channels/{name}/types", "", "dead-letters", READ_LETTERS, Private),
    ("GET", "/api/channels/{name}/clients", "", "main", READ_ALL, Private),
    ("GET", "/api/channels/{name}/readers", "", "main", READ_ALL, Private),
    ("GET", "/api/channels/{name}/subscribers", "", "main", READ_ALL, Private),
    ("GET", "/api/channels/{name}/messages", "?follow=false", "main", READ_SOME, Private),
    ("GET", "/api/channels/{name}/messages/1", "", "main", READ_ALL, Private),
    ("GET", "/api/channels/{name}/messages/2", "", "main", READ_SOME, Nothing),
    ("POST", "/api/channels/{name}/messages", "?type=pick", "main", PUBLISH_SOME, Nothing),
    ("POST", "/api/channels/{name}/messages", "?type=other", "main", PUBLISH_ALL, Nothing),
    ("POST", "/api/channels/{name}/messages", "?type=pick", "dead-letters", WRITE_LETTERS, Nothing),
];

fn attempt(realm: &Guarded, way: Way, holder: &str, request: &str) -> String {
    let token = token_of(holder).map(|token| format!("authorization: Bearer {token}\r\n"));
    let head = format!(
        "{request} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-length: 0\r\n{}\r\n",
        token.unwrap_or_default()
    );
    let mut stream = realm.connect(way, realm.server.http[0]);
    stream.write_all(head.as_bytes()).unwrap();
    std::io::read_to_string(stream).unwrap()
}

#[test]
fn each_path_needs_its_right() {
    let realm = Guarded::start();
    for way in [Way::Tcp, Way::Tls] {
        for (method, route, query, channel, allowed, shows) in ROWS {
            let request = format!("{method} {}{query}", route.replace("{name}", channel));
            for holder in everyone() {
                let (answer, is_allowed) =
                    (attempt(&realm, way, holder, &request), is_among(holder, allowed));
                let expected = match is_allowed {
                    true => ["HTTP/1.1 200", ""],
                    false if STRANGERS.contains(&holder) => {
                        ["HTTP/1.1 401", "authenticate: Bearer"]
                    }
                    false => ["HTTP/1.1 403", "access denied"],
                };
                let is_as_expected = expected.iter().all(|part| answer.contains(part));
                assert!(is_as_expected, "{request}, as {holder}: {answer}");
                check_answer(&request, holder, is_allowed, shows, &answer);
            }
        }
    }
    realm.site.assert_log_has_no_token();
}

/// A router cannot list its routes, so they are taken from its source. `/health` needs no right.
#[test]
fn no_route_lacks_a_row() {
    let source = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/server/http/mod.rs"));
    let routes = source.split(".route(").skip(1).map(|rest| rest.split('"').nth(1).unwrap());
    let rows = ROWS.map(|(_, route, ..)| route.replace(char::is_numeric, "{seq}"));
    let rows = rows.iter().map(String::as_str).chain(["/health"]);
    assert_eq!(BTreeSet::from_iter(rows), BTreeSet::from_iter(routes));
}
