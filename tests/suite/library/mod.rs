//! The client library, against a real server.

use ringbus::{Selection, Start};

use crate::harness::{Seen, Site, drain};

#[test]
fn a_message_comes_back_as_it_was_sent() {
    let site = Site::start("1MiB");
    site.channel().publisher().unwrap().send("a", b"one").unwrap();
    let mut reader = site.channel().reader(Selection::all(), Start::Oldest).unwrap();
    assert_eq!(drain(&mut reader), [Seen::Message(1, "a".into(), b"one".into())]);
}
