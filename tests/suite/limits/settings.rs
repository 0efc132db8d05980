//! Limits on what the program reads: its settings, its files and its input.

use super::{capped, padded, run_capped};
use crate::harness::{Site, assert_says};

/// What a limit applies to, its last value, the first past it, and what the refusal says.
type Row<'a> = (&'a dyn Fn(usize) -> String, usize, usize, &'a str);

#[track_caller]
fn walk(site: &Site, arguments: &[&str], rows: &[Row<'_>]) {
    for &(text, last, past, cause) in rows {
        let ran = run_capped(site, arguments, &text(last));
        assert!(ran.status.success(), "{cause}: {}", String::from_utf8_lossy(&ran.stderr));
        let ran = run_capped(site, arguments, &text(past));
        assert!(matches!(ran.status.code(), Some(1 | 2)), "{cause}: {}", ran.status);
        assert_says(&String::from_utf8_lossy(&ran.stderr), &[cause]);
    }
}

#[test]
fn each_setting_takes_its_last_value_and_not_the_next() {
    let route = |keys: String| format!("[routes.out]\ncommand = 'true'\n{keys}");
    let token = |bytes| format!("[[access]]\ntoken = '{}'\nrights = ['read']", "x".repeat(bytes));
    let routes = |count| (0..count).map(|n| format!("routes.r{n}.command = 'true'\n")).collect();
    let channels = |count| (1..count).map(|n| format!("[channels.c{n}]\n")).collect();
    let mail = |count| {
        let to = Vec::from_iter((0..count).map(|n| format!("r{n}@example.org")));
        format!(
            "routes.out.email = {{ host = 'localhost', security = 'plain', from = 'a@example.org', to = {to:?} }}"
        )
    };
    let host = |bytes| format!("http_hosts = ['{}']", &"abcdefghi.".repeat(30)[..bytes]);
    let rows: &[Row<'_>] = &[
        (&|n| format!("size = '{n}'"), 64 << 10, (64 << 10) - 1, "64"),
        (&|n| format!("size = '{n}'"), 1 << 40, (1 << 40) + 1, "TiB"),
        (&|n| format!("flush_interval = '{n}ms'"), 1, 0, "from 1 ms"),
        (&|n| format!("flush_interval = '{n}ms'"), 60_000, 60_001, "to 1 minute"),
        (&|n| format!("workers = {n}"), 1, 0, "from 1"),
        (&|n| format!("workers = {n}"), 256, 257, "to 256"),
        (&|n| format!("route_workers = {n}"), 256, 257, "to 256"),
        (&|n| route(format!("workers = {n}")), 256, 257, "to 256"),
        (&|n| route(format!("batch = {n}")), 10_000, 10_001, "to 10000"),
        (&|n| route(format!("batch_wait = '{n}s'")), 3600, 3601, "an hour"),
        (&|n| route(format!("timeout = '{n}s'")), 86_400, 86_401, "a day"),
        (&routes, 256, 257, "the limit is 256"),
        (&channels, 4096, 4097, "the limit is 4096"),
        (&mail, 100, 101, "to 100"),
        (&token, 16, 15, "at least 16"),
        (&token, 1024, 1025, "1024 bytes"),
        (&host, 253, 254, "invalid HTTP host"),
        (&|n| padded("#", n), 4 << 20, (4 << 20) + 1, "4 MiB"),
    ];
    walk(&Site::new(), &["serve", "--check", "--config=input"], rows);
}

#[test]
fn buffer_memory_is_from_16_mib_to_1_tib() {
    let site = Site::new();
    for (bytes, is_valid) in
        [(16u64 << 20, true), ((16 << 20) - 1, false), (1 << 40, true), ((1 << 40) + 1, false)]
    {
        let ran = run_capped(&site, &["serve", "--check", &format!("--buffer-memory={bytes}")], "");
        let is_refused = String::from_utf8_lossy(&ran.stderr).contains("from 16 MiB to 1 TiB");
        assert_eq!((ran.status.success(), is_refused), (is_valid, !is_valid));
    }
}

#[test]
fn a_json_line_takes_8_mib_and_a_bookmark_file_4_kib() {
    let site = capped("1MiB");
    let line = |bytes| padded(r#"{"type":"a","text":""}"#, bytes) + "\n";
    walk(&site, &["pub", "--format=jsonl"], &[(&line, 8 << 20, (8 << 20) + 1, "8388608")]);
    let bookmark = site.publisher().send("a", b"").unwrap();
    assert_eq!(bookmark.seq().get(), 2);
    let file = |bytes| padded(&bookmark.to_string(), bytes);
    let tail = ["tail", "--no-follow", "--bookmark-file=input"];
    walk(&site, &tail, &[(&file, 4096, 4097, "too long")]);
}
