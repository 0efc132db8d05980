//! `pub --server` through an outage.

use std::io::{self, Write};
use std::process::Stdio;

use crate::harness::{Flow, Process, Proxy, Site, assert_says, wait_until};

#[test]
fn pub_names_the_lines_whose_fate_is_not_known() {
    let site = Site::start("64KiB");
    let proxy = Proxy::to(&site);
    let mut command = site.command(&["pub", "a", &format!("--server={}", proxy.address)]);
    let mut program = Process::spawn(command.stdin(Stdio::piped()).stderr(Stdio::piped()));
    wait_until("it to be let in", || site.channel().status().unwrap().publishers == 1);
    let mut input = program.0.stdin.take().unwrap();
    input.write_all(b"one\n").unwrap();
    wait_until("the first line", || site.summary().messages == 1);
    proxy.set(Flow::Pass, Flow::Swallow);
    input.write_all(b"two\nthree\n").unwrap();
    assert_eq!(program.wait().code(), Some(1));
    let report = io::read_to_string(program.0.stderr.take().unwrap()).unwrap();
    assert_says(&report, &["may be stored; all before them are, and none after"]);
}
