//! Requests that are too large, too slow, or no requests at all.

use super::web::{MESSAGES, Web, rest};
use crate::harness::{Site, assert_says};

#[test]
fn what_is_too_large_is_refused_and_the_refusal_arrives() {
    let web = Web::start("32MiB");
    web.post("?type=t", vec![0; (1 << 20) + 1]).refused(413, &["1048576"]);
    let post = format!("POST {MESSAGES}?type=t HTTP/1.1\r\n");
    let chunk = format!("10000\r\n{}\r\n", "x".repeat(0x10000));
    for (request, status) in [
        (format!("POST {MESSAGES} HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n"), " 413 "),
        (format!("{post}Transfer-Encoding: chunked\r\n\r\n{}", chunk.repeat(20)), " 413 "),
        (format!("{post}Padding: {}\r\n\r\n", "x".repeat(70_000)), " 431 "),
        ("\0\0\0 not HTTP\r\n\r\n".to_owned(), " 400 "),
    ] {
        assert_says(&rest(web.connect(request)), &[status]);
    }
    assert_eq!(web.summary().messages, 0);
}

#[test]
fn stalled_and_idle_clients_hold_up_nobody_and_are_dropped_but_a_quiet_stream_is_not() {
    let web = Web::configured(Site::new(), "size = '1MiB'\nworkers = 1");
    let events = web.tail("?match=late&count=1", &[]);
    let [silent, in_head, idle, in_body] = [
        "",
        "GET /health HTTP/1.1\r\nHost: loc",
        "GET /health HTTP/1.1\r\n\r\n",
        &format!("POST {MESSAGES}?type=t HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf"),
    ]
    .map(|start| web.connect(start));
    assert_eq!(web.post("?type=t", "").ok()["seq"], 1);
    assert_eq!([rest(silent), rest(in_head)], ["", ""]);
    assert_says(&rest(idle), &["200 OK"]);
    assert_says(&rest(in_body), &[" 408 ", "paused"]);
    web.post("?type=late", "").ok();
    assert_eq!(events.seqs(), [2]);
}
