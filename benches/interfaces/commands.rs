//! The program, from its start to its exit. Its lines are 100 bytes long.

use std::cell::LazyCell;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use ringbus::{Start, SubscriberOptions};

use crate::load::{Load, SENDINGS};
use crate::measure::{rate, rate_of_part, seconds, seconds_of_part, timed};
use crate::site::Medium::{Disk, Memory};
use crate::site::{DEFAULT_SIZE, Scratch};
use crate::table::{Annotate, MESSAGES, Table, Unit};

/// Each format, and the rate that `tail` aims for in it.
const FORMATS: [(&str, Option<f64>); 4] =
    [("raw", Some(10e6)), ("text", None), ("jsonl", Some(3e6)), ("hex", None)];

pub fn rows(table: &mut Table, scratch: &Scratch) {
    publishing(table, scratch);
    printing(table, scratch);
    taking(table, scratch);
}

fn publishing(table: &mut Table, scratch: &Scratch) {
    let load = Load::new(2_000_000, 99);
    for (place, medium) in [("in memory", Memory), ("on disk", Disk)] {
        let site = LazyCell::new(|| scratch.site(medium, DEFAULT_SIZE));
        table.row(&format!("pub TYPE MESSAGE, {place}"), Unit::Seconds, || {
            seconds_of_part(|| site.storing(|| run(&mut site.command("pub note hello"), 1)).1)
                .at_most(3e-3)
        });
        for (name, arguments, encode, aim) in [
            ("lines", "pub note", as_lines as fn(&Load) -> Vec<u8>, 10e6),
            ("jsonl", "pub --format jsonl", as_jsonl, 3e6),
        ] {
            table.row(&format!("pub {name}, {place}"), MESSAGES, || {
                let input = site.path("input");
                let mut file = File::create(&input).unwrap();
                file.write_all(&encode(&load)).and_then(|()| file.sync_data()).unwrap();
                rate_of_part(|| {
                    let mut command = site.command(arguments);
                    site.storing(|| run(command.stdin(File::open(&input).unwrap()), load.count))
                })
                .at_least(aim)
            });
            table.row(&format!("pub {name} from a pipe, {place}"), MESSAGES, || {
                let input = encode(&load);
                rate_of_part(|| site.storing(|| fed(site.command(arguments), &input, load.count)))
                    .at_least(aim)
            });
        }
    }
    let site = LazyCell::new(|| scratch.site(Memory, DEFAULT_SIZE));
    for arguments in ["--version", "stat", "clients", "channel list"] {
        table.row(arguments, Unit::Seconds, || seconds(|| site.output(arguments)));
    }
}

fn printing(table: &mut Table, scratch: &Scratch) {
    let load = Load::new(1_000_000, 99);
    for (how, sending) in SENDINGS {
        let site = LazyCell::new(|| {
            let site = scratch.site(Memory, DEFAULT_SIZE);
            load.store(&site, sending);
            site
        });
        for (name, arguments) in [("tail", "tail --no-follow"), ("dump", "dump realm/main.ring")] {
            for (format, aim) in FORMATS {
                let command = || site.command(&format!("{arguments} --format {format}"));
                let aim = aim.filter(|_| name == "tail");
                table.row(&format!("{name} {format}, sent {how}"), MESSAGES, || {
                    piped(command(), load.count);
                    rate(|| run(&mut command(), load.count)).at_least(aim)
                });
                if aim.is_some() {
                    table.row(
                        &format!("{name} {format} into a pipe, sent {how}"),
                        MESSAGES,
                        || rate(|| piped(command(), load.count)).at_least(aim),
                    );
                }
            }
        }
    }
}

fn taking(table: &mut Table, scratch: &Scratch) {
    let load = Load::new(50_000, 99);
    let site = LazyCell::new(|| {
        let site = scratch.site(Disk, DEFAULT_SIZE);
        load.store(&site, Load::send);
        site
    });
    let formats = FORMATS.map(|(format, _)| (format!("--format {format}"), load.count));
    for (option, count) in formats.into_iter().chain([("--exec /bin/true".into(), 100)]) {
        table.row(&format!("take {option}"), MESSAGES, || {
            let (channel, options) =
                (site.channel(), SubscriberOptions::new().start(Start::Oldest));
            let mut command = site.command(&format!("take worker --count {count} {option}"));
            rate_of_part(|| {
                channel.add_subscriber("worker", &options).unwrap();
                let taken = timed(|| run(&mut command, count));
                assert_eq!(channel.subscribers().unwrap()[0].done, count);
                channel.remove_subscriber("worker").unwrap();
                taken
            })
        });
    }
}

/// Runs a command that handles `count` messages, and drops its output. A gap would fail it.
fn run(command: &mut Command, count: u64) -> u64 {
    let status = command.stdout(Stdio::null()).status().unwrap();
    assert!(status.success(), "{command:?}: {status}");
    count
}

/// Runs a command that is given `count` messages through a pipe.
fn fed(mut command: Command, input: &[u8], count: u64) -> u64 {
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    assert!(child.wait().unwrap().success());
    count
}

/// Runs a command, and checks that it prints the same number of lines for each of `count` messages.
fn piped(mut command: Command, count: u64) -> u64 {
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let (mut output, mut lines) =
        (BufReader::with_capacity(1 << 20, child.stdout.take().unwrap()), 0);
    while let chunk @ [_, ..] = output.fill_buf().unwrap() {
        lines += memchr::memchr_iter(b'\n', chunk).count() as u64;
        let length = chunk.len();
        output.consume(length);
    }
    assert!(child.wait().unwrap().success());
    assert!(lines > 0 && lines.is_multiple_of(count), "{lines} lines for {count} messages");
    count
}

fn as_lines(load: &Load) -> Vec<u8> {
    let mut lines = Vec::new();
    load.each(|_, payload, _| writeln!(lines, "{}", str::from_utf8(payload).unwrap()).unwrap());
    lines
}

pub fn as_jsonl(load: &Load) -> Vec<u8> {
    let mut lines = Vec::new();
    load.each(|type_name, payload, _| {
        let text = str::from_utf8(payload).unwrap();
        writeln!(lines, r#"{{"type":"{type_name}","text":"{text}"}}"#).unwrap();
    });
    lines
}
