//! The HTTP listener, with one client that keeps its connection.

use std::cell::LazyCell;
use std::io::Read;

use memchr::memmem::find_iter;
use ringbus::SubscriberOptions;
use ureq::Agent;

use crate::commands::as_jsonl;
use crate::library::with_bytes;
use crate::load::Load;
use crate::measure::{PATIENCE, rate_of_part, seconds, timed};
use crate::site::Medium::Memory;
use crate::site::{DEFAULT_SIZE, MIB, Scratch, new_readers};
use crate::table::{MESSAGES, Table, Unit};

const MESSAGES_PATH: &str = "/api/channels/main/messages";

pub fn rows(table: &mut Table, scratch: &Scratch) {
    let site = LazyCell::new(|| scratch.site(Memory, DEFAULT_SIZE));
    let origin = LazyCell::new(|| format!("http://{}", site.info().http[0]));
    let agent =
        Agent::config_builder().proxy(None).timeout_recv_body(Some(PATIENCE)).build().new_agent();
    let post = |query: &str, body: &[u8]| {
        let reply = agent.post(format!("{}{MESSAGES_PATH}{query}", *origin)).send(body);
        reply.unwrap().into_body().read_to_vec().unwrap();
    };
    let get = |path: &str, body: &mut Vec<u8>| {
        body.clear();
        let reply = agent.get(format!("{}{path}", *origin)).call().unwrap();
        reply.into_body().into_reader().read_to_end(body).unwrap()
    };
    let mut body = Vec::new();

    for (shape, load) in [("100 B", Load::new(500, 100)), ("1 MiB", Load::new(20, MIB as usize))] {
        table.row(&format!("POST {shape}"), MESSAGES, || {
            let send = || load.each(|_, payload, _| post("?type=note", payload));
            with_bytes(rate_of_part(|| site.storing(send)), &load)
        });
    }
    table.row("POST 10,000 lines of JSON", MESSAGES, || {
        let load = Load::new(10_000, 100);
        let lines = as_jsonl(&load);
        rate_of_part(|| {
            site.storing(|| {
                post("", &lines);
                load.count
            })
        })
    });
    for (shape, load) in [("100 B", Load::new(300_000, 100)), ("0 B to 1 MiB", Load::mixed())] {
        table.row(&format!("event stream, catch up on {shape}"), MESSAGES, || {
            let path = format!("{MESSAGES_PATH}?follow=false&from={}", site.summary().next_seq);
            load.store(&site, Load::send);
            let rate = rate_of_part(|| {
                let (_, took) = timed(|| get(&path, &mut body));
                assert_eq!(find_iter(&body, br#""seq":"#).count() as u64, load.count);
                (load.count, took)
            });
            with_bytes(rate, &load)
        });
    }

    for path in ["/health", "/api/channels/main", "/metrics"] {
        table.row(&format!("GET {path}"), Unit::Seconds, || seconds(|| get(path, &mut body)));
    }
    table.row("GET /metrics, 1,000 readers", Unit::Seconds, || {
        let _readers = new_readers(&site.channel(), 1000);
        seconds(|| get("/metrics", &mut body))
    });
    table.row("GET /metrics, 10 subscribers a million behind", Unit::Seconds, || {
        for index in 0..10 {
            site.channel().add_subscriber(&format!("s{index}"), &SubscriberOptions::new()).unwrap();
        }
        Load::new(1_000_000, 100).store(&site, Load::send);
        seconds(|| get("/metrics", &mut body))
    });
}
