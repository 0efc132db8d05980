//! Settings, tokens, certificates, bookmarks and lines of JSON, as editors and shells save them.

use std::fs;

use ringbus::server::Config;
use ringbus::{BookmarkFile, ErrorKind, Start, Token};

use super::configured::{TLS, token};
use super::{feed, run};
use crate::harness::{Seen, Site, assert_refused};

const JSONL: &[&str] = &["pub", "--format=jsonl"];

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

/// The same text as each kind of program saves it.
pub fn forms(text: &str) -> [Vec<u8>; 6] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        text.trim_end().into(),
        format!("\n \n{}", text.replace('\n', " \t\n\n")).into(),
        text.lines().flat_map(|line| ["    ", line, "\n"]).collect::<String>().into(),
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
        windows.into(),
    ]
}

#[test]
fn small_files_mean_the_same_in_every_form() {
    let site = Site::start("64KiB");
    site.certify("localhost");
    let bookmark = site.publisher().send("t", b"").unwrap();
    site.write("mark", format!("{bookmark}\n"));
    site.write("token", token("é") + "\n");
    let rule = "[[access]]\ntoken_file = 'token'\nrights = ['READ']\ntypes = 'séisme'\n";
    site.write("ringbus.toml", format!("directory = 'data'\n{TLS}{rule}"));
    let expected = Config::load(site.path("ringbus.toml")).unwrap().access;
    let files = ["mark", "token", "ringbus.toml", "server.pem", "server.key"]
        .map(|name| (name, forms(&fs::read_to_string(site.path(name)).unwrap())));
    for form in 0..files[0].1.len() {
        files.iter().for_each(|(name, forms)| site.write(name, &forms[form]));
        let config = Config::load(site.path("ringbus.toml")).unwrap();
        assert_eq!((config.check(), config.access), (Ok(()), expected.clone()), "{form}");
        assert_eq!(BookmarkFile::new(site.path("mark")).load(), Ok(Some(bookmark)), "{form}");
    }
}

#[test]
fn certificates_that_were_joined_end_to_end_all_count() {
    let (mut site, other) = (Site::new(), Site::new());
    site.certify("localhost");
    other.certify("localhost");
    site.serve_file(&[], &format!("size = '64KiB'\nlisten = ['127.0.0.1:0']\n{TLS}"));
    let [ours, theirs] = [&site, &other].map(|it| fs::read_to_string(it.path("ca.pem")).unwrap());
    let server = format!("--server=localhost:{}", site.port());
    for joined in [format!("{}{ours}", theirs.trim()), format!("\u{feff}{theirs}\u{feff}{ours}")] {
        site.write("both.pem", joined);
        run(&site, &["stat", &server, "--tls-ca=both.pem"]).ok();
    }
}

#[test]
fn a_form_that_cannot_be_read_is_refused_with_the_cause() {
    let site = Site::start("64KiB");
    for (content, cause) in [
        (b"\n\ncaf\xe9".to_vec(), "line 3 is not Unicode"),
        (b"\xff\xfea\0\0\xd8b\0".to_vec(), "line 1 is not Unicode"),
        (utf16("word", u16::to_le_bytes), "no byte-order mark"),
    ] {
        site.write("file", content);
        let (path, words) = (site.path("file"), &["/file", cause, "UTF-8"]);
        assert_refused(Token::read(&path), ErrorKind::InvalidInput, words);
        assert_refused(Config::load(&path), ErrorKind::InvalidInput, words);
        assert_refused(BookmarkFile::new(path).load(), ErrorKind::InvalidInput, words);
    }
    let line = "{\"type\":\"t\",\"text\":\"?\"}\n";
    feed(&site, JSONL, utf16(line, u16::to_be_bytes)).ends(1, "needs a byte-order mark");
    feed(&site, JSONL, line.repeat(2).replace('\n', "\r")).ends(1, "end in CR alone");
    feed(&site, JSONL, format!("[{line}]")).ends(1, "not in an array");
    let mut halved = utf16(&format!("\u{feff}{line}{line}"), u16::to_le_bytes);
    let mark = halved.iter().rposition(|byte| *byte == b'?').unwrap();
    halved[mark + 1] = 0xd8;
    feed(&site, JSONL, halved).ends(1, "line 2: not UTF-8").ends(1, "only line 1 was stored");
}

#[test]
fn lines_of_json_mean_the_same_in_every_form_and_payloads_are_left_alone() {
    let site = Site::start("4MiB");
    // In UTF-16 the first has the byte of a line end, and the second straddles reads.
    let text = format!("\u{10a}\u{feff}{}", "🌍x".repeat(5000));
    let lines = format!(
        "{{\"type\":\"a\",\"text\":\"{text}\\r\\n\"}}\n{{\"type\":\"b\",\"base64\":\"//4=\"}}\n"
    );
    let mut expected = Vec::new();
    for form in forms(&lines) {
        feed(&site, JSONL, &form).ok();
        feed(&site, &["pub", "whole", "--file=-"], &form).ok();
        expected.extend([format!("{text}\r\n").into(), vec![0xff, 0xfe], form]);
    }
    feed(&site, &["pub", "line"], b"\xff\xfea\0\r\n").ok();
    expected.push(b"\xff\xfea\0\r".to_vec());
    let stored = site.read(Start::Oldest).into_iter().map(|seen| match seen {
        Seen::Message(_, _, payload) => payload,
        Seen::Gap(gap) => panic!("missed {gap}"),
    });
    assert!(stored.eq(expected));
}
