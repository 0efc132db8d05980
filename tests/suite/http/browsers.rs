//! What a browser sends for a foreign page is refused, and what it sends for ours is not.

use std::fs;

use super::web::{Answer, Headers, MESSAGES, Web, rest};
use crate::harness::{Site, assert_says};

fn read_and_publish(web: &Web, headers: Headers<'_>) -> [Answer; 2] {
    [("GET", "?follow=false"), ("POST", "?type=t")]
        .map(|(method, query)| web.ask(method, &format!("{MESSAGES}{query}"), headers, b"x"))
}

#[test]
fn a_name_that_a_stranger_could_point_at_us_is_refused_with_the_remedy() {
    let web = Web::configured(Site::new(), "size = '64KiB'\nhttp_hosts = ['Ring.example.org']");
    for name in ["rebound.example", "localhost.example", "127.0.0.1.example", "a.ring.example.org"]
    {
        let (host, origin) = (&format!("{name}:80"), &format!("http://{name}"));
        for answer in read_and_publish(&web, &[("host", host), ("origin", origin)]) {
            answer.refused(403, &[&format!("--http-host {name}")]);
        }
    }
    assert_eq!(web.summary().messages, 0);
    let machine = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    for host in ["LOCALHOST:1", "192.0.2.7", "[::1]:80", "ring.example.org.:8443", machine.trim()] {
        assert_eq!(
            read_and_publish(&web, &[("host", host)]).map(|it| it.status),
            [200; 2],
            "{host}"
        );
    }
    assert_says(&rest(web.connect("GET /health HTTP/1.0\r\n\r\n")), &["200 OK"]);
}

#[test]
fn a_foreign_page_can_neither_read_nor_publish() {
    let web = Web::start("64KiB");
    let host = ("host", "localhost:8080");
    for header in [
        ("origin", "https://foreign.example"),
        ("origin", "null"),
        ("origin", "http://localhost:3000"),
        ("origin", "http://localhost"),
        ("origin", "http://localhost:8080.foreign.example"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
    ] {
        for answer in read_and_publish(&web, &[host, header]) {
            answer.refused(403, &["foreign"]);
        }
        assert_eq!(web.ask("OPTIONS", MESSAGES, &[host, header], b"").status, 403);
    }
    assert_eq!(web.summary().messages, 0);
}

#[test]
fn our_own_page_and_the_address_bar_get_through() {
    let web = Web::start("64KiB");
    for headers in [
        [("host", "localhost:8080"), ("origin", "http://localhost:8080")],
        [("host", "localhost:443"), ("origin", "https://localhost")],
        [("host", "[::1]"), ("origin", "http://[::1]")],
        [("sec-fetch-site", "same-origin"), ("sec-fetch-dest", "empty")],
        [("sec-fetch-site", "none"), ("sec-fetch-dest", "document")],
    ] {
        assert_eq!(read_and_publish(&web, &headers).map(|it| it.status), [200; 2], "{headers:?}");
    }
}

#[test]
fn a_foreign_page_may_link_to_the_front_page_and_not_frame_it() {
    let web = Web::start("64KiB");
    let load = |path, kind| {
        web.ask("GET", path, &[("sec-fetch-site", "cross-site"), ("sec-fetch-dest", kind)], b"")
            .status
    };
    assert_eq!(load("/", "document"), web.get("/").status);
    assert_eq!([load("/", "iframe"), load("/", "script"), load(MESSAGES, "document")], [403; 3]);
}

#[test]
fn no_response_may_be_lent_to_another_page() {
    let web = Web::start("64KiB");
    for path in ["/", "/health", "/metrics", "/nowhere", &format!("{MESSAGES}?follow=false")] {
        let headers = web.get(path).headers;
        assert_eq!(headers["x-content-type-options"], "nosniff");
        assert_eq!(headers["cross-origin-resource-policy"], "same-origin");
        assert!(headers.keys().all(|name| !name.as_str().starts_with("access-control")));
    }
}

#[test]
fn a_host_that_is_no_plain_name_is_wrong_usage() {
    let site = Site::new();
    for name in ["http://ring.example", "ring.example:80", "*.example", ""] {
        let output = site.command(&["serve", "--check", "--http-host", name]).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert_says(&String::from_utf8_lossy(&output.stderr), &["invalid HTTP host", name]);
    }
}
